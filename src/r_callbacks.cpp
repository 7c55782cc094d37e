#include "r_callbacks.h"

#include <algorithm>

#include "train/trial_run.h"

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

std::vector<Event> events_of(SEXP spec) {
  std::vector<Event> events;
  for (const auto& name : Rcpp::as<std::vector<std::string>>(field(spec, "events"))) {
    const auto* found = std::find(std::begin(kEventNames), std::end(kEventNames), name);
    events.push_back(static_cast<Event>(found - std::begin(kEventNames)));
  }
  return events;
}

// `notify(event, index, logs, stopping)` may return a list with new `logs`, and `stop`.
template <class... First>
Rcpp::RObject tell(const Rcpp::Function& notify, const Moment& moment, const First&... first) {
  Rcpp::RObject reply = notify(first..., name_of(moment.event), static_cast<double>(moment.index),
                               from_logs(moment.logs), moment.stop);
  if (SEXP logs = field(reply, "logs"); !Rf_isNull(logs)) moment.logs = to_logs(logs);
  if (Rf_asLogical(field(reply, "stop")) == 1) moment.stop = true;
  return reply;
}

class FunctionCallback final : public Callback {
 public:
  explicit FunctionCallback(SEXP spec) : events_(events_of(spec)), notify_(field(spec, "notify")) {}

  [[nodiscard]] bool wants(Event event) const override {
    return std::find(events_.begin(), events_.end(), event) != events_.end();
  }

  void notify(const Moment& moment) override { tell(notify_, moment); }

 private:
  std::vector<Event> events_;
  Rcpp::Function notify_;
};

// A trial for as long as it waits for one callback. R may keep the handle, which is then empty.
class WaitingTrial final : public Session {
 public:
  WaitingTrial(const TrialRun& run, Executor& executor) : run_(run), executor_(executor) {}
  ~WaitingTrial() override { R_ClearExternalPtr(handle); }

  Executor& executor() override { return executor_; }
  [[nodiscard]] const Trainer* trainer() const override { return run_.trainer(); }
  [[nodiscard]] const Callback& callback(std::size_t index) const override {
    return run_.callback(index);
  }

  Rcpp::XPtr<Session> handle{this, /*set_delete_finalizer=*/false};

 private:
  const TrialRun& run_;
  Executor& executor_;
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

void add_callbacks(Trial& trial, SEXP specs) {
  for (Index place = 0; place < Rf_xlength(specs); ++place) {
    SEXP spec = VECTOR_ELT(specs, place);
    if (SEXP settings = field(spec, "monitor"); !Rf_isNull(settings)) {
      SEXP saved = field(spec, "saved");
      trial.monitors.push_back(to_config(settings));
      trial.monitor_states.push_back(
          Rf_isNull(saved) ? MonitorState{} : to_monitor_state(saved, trial.model->network));
      continue;
    }
    const Rcpp::Function notify(field(spec, "notify"));
    const auto relay = [notify](const TrialRun& run, const Moment& moment) {
      const WaitingTrial waiting(run, moment.executor);
      return Rf_asLogical(field(tell(notify, moment, waiting.handle), "abandon")) != 1;
    };
    trial.caller_callbacks.push_back({place, events_of(spec), relay});
  }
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
