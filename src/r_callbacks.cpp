#include "r_callbacks.h"

#include <algorithm>

namespace minnow::r {
namespace {

// In the order of Event.
constexpr const char* kEventNames[] = {
    "train_begin",         "train_end",         "epoch_begin",   "epoch_end",
    "train_batch_begin",   "train_batch_end",   "test_begin",    "test_end",
    "test_batch_begin",    "test_batch_end",    "predict_begin", "predict_end",
    "predict_batch_begin", "predict_batch_end", "train_tick",    "other_tick"};
static_assert(std::size(kEventNames) == static_cast<std::size_t>(Event::other_tick) + 1);

const char* name_of(Event event) { return kEventNames[static_cast<std::size_t>(event)]; }

// `notify(event, index, logs, stopping)` may return a list with new `logs`, and `stop`.
class FunctionCallback final : public Callback {
 public:
  explicit FunctionCallback(SEXP spec)
      : events_(Rcpp::as<std::vector<std::string>>(field(spec, "events"))),
        notify_(field(spec, "notify")) {}

  [[nodiscard]] bool wants(Event event) const override {
    return std::find(events_.begin(), events_.end(), name_of(event)) != events_.end();
  }

  void notify(const Moment& moment) override {
    const Rcpp::RObject reply = notify_(name_of(moment.event), static_cast<double>(moment.index),
                                        from_logs(moment.logs), moment.stop);
    if (SEXP logs = field(reply, "logs"); !Rf_isNull(logs)) moment.logs = to_logs(logs);
    if (Rf_asLogical(field(reply, "stop")) == 1) moment.stop = true;
  }

 private:
  std::vector<std::string> events_;
  Rcpp::Function notify_;
};

class InterruptCheck final : public Callback {
 public:
  [[nodiscard]] bool wants(Event event) const override {
    return event == Event::train_tick || event == Event::other_tick;
  }

  void notify(const Moment& /*moment*/) override { check_interrupt(); }
};

MonitorState to_monitor_state(SEXP saved, const Network& network) {
  const Config numbers = to_config(field(saved, "numbers"));
  MonitorState state{Rf_asReal(field(field(saved, "numbers"), "best")),
                     numbers.integer("best_epoch"),
                     numbers.integer("wait"),
                     numbers.integer("cooldown"),
                     {}};
  SEXP weights = field(saved, "weights");
  if (Rf_xlength(weights) == 0) return state;
  if (Rf_xlength(weights) != length(network.weights())) reject("The backup is of another model.");
  for (const Weight& weight : network.weights()) {
    const float* values = to_floats(VECTOR_ELT(weights, length(state.best_weights)), weight.count);
    state.best_weights.emplace_back(values, values + weight.count);
  }
  return state;
}

}  // namespace

std::unique_ptr<Callback> to_callback(SEXP spec, const Network& network) {
  SEXP settings = field(spec, "monitor");
  if (Rf_isNull(settings)) return std::make_unique<FunctionCallback>(spec);
  const Rcpp::Function say(field(spec, "say"));
  std::unique_ptr<Monitor> monitor =
      make_monitor(to_config(settings), [say](const std::string& line) { say(line); });
  if (SEXP saved = field(spec, "saved"); !Rf_isNull(saved)) {
    monitor->state = to_monitor_state(saved, network);
  }
  return monitor;
}

std::unique_ptr<Callback> make_interrupt_check() { return std::make_unique<InterruptCheck>(); }

Rcpp::List from_monitor_state(const MonitorState& state) {
  Rcpp::List weights(length(state.best_weights));
  for (R_xlen_t i = 0; i < weights.size(); ++i) {
    const std::vector<float>& values = state.best_weights.data()[i];
    const Rcpp::RawVector bytes = new_floats(length(values));
    std::copy(values.begin(), values.end(), floats_in(bytes));
    weights[i] = bytes;
  }
  const Logs numbers{{"best", state.best},
                     {"best_epoch", state.best_epoch},
                     {"wait", state.wait},
                     {"cooldown", state.cooldown}};
  return Rcpp::List::create(Rcpp::Named("numbers") = from_logs(numbers),
                            Rcpp::Named("weights") = weights);
}

}  // namespace minnow::r
