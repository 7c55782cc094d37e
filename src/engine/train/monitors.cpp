#include "train/monitors.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <utility>

namespace minnow {
namespace {

using Say = std::function<void(const std::string&)>;

class MetricMonitor : public Monitor {
 public:
  MetricMonitor(const Config& config, Say say)
      : patience_(config.integer("patience")),
        name_(config.text("monitor")),
        sign_(config.flag("maximize") ? 1 : -1),
        min_delta_(std::abs(config.number("min_delta"))),
        say_(config.flag("verbose") ? std::move(say) : Say{}) {}

 protected:
  // Absent in an epoch that was not validated.
  [[nodiscard]] std::optional<double> metric(const Logs& logs) const {
    for (const auto& [name, value] : logs) {
      if (name == name_) return value;
    }
    return {};
  }

  [[nodiscard]] bool beats(double value, double other) const {
    return sign_ * (value - other) > min_delta_;
  }

  // Whether `value` is the new best.
  bool record(double value, Index epoch) {
    if (state.best_epoch < 0 ? std::isnan(value) : !beats(value, state.best)) return false;
    state.best = value;
    state.best_epoch = epoch;
    return true;
  }

  [[nodiscard]] bool out_of_patience() const { return state.wait >= patience_; }

  void say(Index epoch, const std::string& words) const {
    if (say_) say_("Epoch " + std::to_string(epoch + 1) + ": " + words);
  }

 private:
  Index patience_;
  std::string name_;
  double sign_;
  double min_delta_;
  Say say_;
};

class EarlyStopping final : public MetricMonitor {
 public:
  EarlyStopping(const Config& config, Say say)
      : MetricMonitor(config, std::move(say)),
        first_epoch_(config.integer("start_from_epoch")),
        restores_(config.flag("restore_best_weights")) {
    if (config.has("baseline")) baseline_ = config.number("baseline");
  }

  [[nodiscard]] bool wants(Event event) const override {
    return event == Event::epoch_end || event == Event::train_end;
  }

  void notify(const Moment& moment) override {
    if (moment.event == Event::train_end) return restore(moment.executor);
    const std::optional<double> value = metric(moment.logs);
    if (!value || moment.index < first_epoch_) return;
    ++state.wait;
    if (record(*value, moment.index)) {
      if (restores_) keep(moment.executor);
      if (!baseline_ || beats(*value, *baseline_)) state.wait = 0;
    } else if (out_of_patience() && moment.index > 0) {
      moment.stop = true;
      say(moment.index, "early stopping");
    }
  }

 private:
  void keep(Executor& executor) {
    const std::vector<Weight>& weights = executor.model().network.weights();
    state.best_weights.resize(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      state.best_weights[i].resize(static_cast<std::size_t>(weights[i].count));
      executor.read(weights[i], Region::weights, state.best_weights[i].data());
    }
  }

  void restore(Executor& executor) {
    if (!restores_ || state.best_weights.empty()) return;
    const std::vector<Weight>& weights = executor.model().network.weights();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      executor.write(weights[i], Region::weights, state.best_weights[i].data());
    }
    say(state.best_epoch, "its weights were the best, and are restored");
  }

  Index first_epoch_;
  bool restores_;
  std::optional<double> baseline_;
};

class ReduceOnPlateau final : public MetricMonitor {
 public:
  ReduceOnPlateau(const Config& config, Say say)
      : MetricMonitor(config, std::move(say)),
        factor_(config.number("factor")),
        floor_(config.number("min_lr")),
        cooldown_(config.integer("cooldown")) {}

  [[nodiscard]] bool wants(Event event) const override { return event == Event::epoch_end; }

  void notify(const Moment& moment) override {
    double& rate = moment.executor.progress().learning_rate;
    const auto is_rate = [](const auto& entry) { return entry.first == "learning_rate"; };
    if (std::none_of(moment.logs.begin(), moment.logs.end(), is_rate)) {
      moment.logs.emplace_back("learning_rate", rate);
    }
    const std::optional<double> value = metric(moment.logs);
    if (!value) return;
    if (state.cooldown > 0) {
      --state.cooldown;
      state.wait = 0;
    }
    if (record(*value, moment.index)) {
      state.wait = 0;
      return;
    }
    if (state.cooldown > 0) return;
    ++state.wait;
    if (!out_of_patience() || rate <= floor_) return;
    rate = std::max(rate * factor_, floor_);
    state.cooldown = cooldown_;
    state.wait = 0;
    std::ostringstream words;
    words << "reducing the learning rate to " << rate;
    say(moment.index, words.str());
  }

 private:
  double factor_;
  double floor_;
  Index cooldown_;
};

}  // namespace

std::unique_ptr<Monitor> make_monitor(const Config& config, Say say) {
  if (config.choice<bool>("kind", {{"early_stopping", true}, {"reduce_lr_on_plateau", false}})) {
    return std::make_unique<EarlyStopping>(config, std::move(say));
  }
  return std::make_unique<ReduceOnPlateau>(config, std::move(say));
}

}  // namespace minnow
