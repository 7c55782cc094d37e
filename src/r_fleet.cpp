// A fleet: many trials on one device, for one call of fit_many() or a search.
#include "core/threads.h"
#include "r_callbacks.h"
#include "r_devices.h"
#include "r_training.h"
#include "train/fleet.h"

using namespace minnow;
using namespace minnow::r;
using Rcpp::Named;

namespace {

// The fleet's threads use the others, so it must go first.
struct OpenFleet {
  TableCache tables;
  LiveHistories live_histories;
  std::unique_ptr<Fleet> fleet;
};

OpenFleet& fleet_of(SEXP handle) { return *Rcpp::XPtr<OpenFleet>(handle).checked_get(); }

Rcpp::List from_trial(const Trial& trial) {
  Rcpp::RObject state;
  Rcpp::RObject progress;
  Rcpp::RObject error;
  if (trial.state) {
    state = read_state(*trial.model, [&trial](const Weight& weight, Region region, float* values) {
      trial.state->read(weight, region, values);
    });
    progress = from_progress(trial.state->progress);
  }
  if (trial.error) {
    error = Rcpp::List::create(Named("kind") = kind_name(trial.error->kind()),
                               Named("message") = Rcpp::String(trial.error->what(), CE_UTF8));
  }
  Rcpp::List monitor_states;
  for (const MonitorState& one : trial.monitor_states) {
    monitor_states.push_back(from_monitor_state(one));
  }
  return Rcpp::List::create(
      Named("epochs") = static_cast<double>(trial.history.size()),
      Named("has_ended") = trial.has_ended, Named("paused") = trial.has_paused,
      Named("monitor_states") = monitor_states, Named("number") = static_cast<double>(trial.number),
      Named("state") = state, Named("progress") = progress,
      Named("timing") = from_timing(trial.timing), Named("metrics") = from_history(trial.history),
      Named("held_out") = from_logs(trial.held_out_metrics), Named("said") = trial.said,
      Named("part_rows") = static_cast<double>(trial.part_rows), Named("error") = error);
}

Rcpp::List from_trials(const Trials& trials) {
  Rcpp::List results(length(trials));
  for (R_xlen_t i = 0; i < results.size(); ++i) results[i] = from_trial(*trials.data()[i]);
  return results;
}

}  // namespace

// A fleet that `takes_turns` with those of other GPUs runs one round each time it is collected.
// [[Rcpp::export(rng = false)]]
SEXP engine_fleet_open(SEXP device, double trials, bool warms_up, bool takes_turns = false) {
  return guarded([&] {
    const auto threads =
        static_cast<int>(std::min<Index>(to_index(field(device, "threads")), kMaxThreads));
    const auto make_device = [device, warms_up, takes_turns](int each) {
      std::unique_ptr<Device> made = to_device(device, each);
      if (warms_up) made->warm_up();
      // A GPU that has been lost shows it here, before it is given trials that another could run.
      if (takes_turns) made->wait();
      return made;
    };
    auto fleet = to_index(field(device, "ordinal")) < 0
                     ? make_thread_fleet(make_device, threads, static_cast<Index>(trials))
                     : make_wave_fleet(make_device(threads), threads,
                                       takes_turns ? std::chrono::milliseconds(0) : kTickInterval);
    return Rcpp::XPtr<OpenFleet>(new OpenFleet{{}, {}, std::move(fleet)});
  });
}

// [[Rcpp::export(rng = false)]]
void engine_fleet_close(SEXP handle) { Rcpp::XPtr<OpenFleet>(handle).release(); }

// [[Rcpp::export(rng = false)]]
bool engine_fleet_wants_more(SEXP handle) { return fleet_of(handle).fleet->wants_more(); }

// [[Rcpp::export(rng = false)]]
void engine_fleet_add(SEXP handle, SEXP given) {
  guarded([&] {
    OpenFleet& open = fleet_of(handle);
    auto trial = std::make_unique<Trial>();
    SEXP spec = field(given, "spec");
    trial->number = to_index(field(given, "number"));
    trial->model = std::make_shared<const Model>(to_model(spec));
    const auto rows_of = [&](const char* name) -> std::optional<Rows> {
      SEXP source = field(field(given, "sources"), name);
      if (Rf_isNull(source)) return {};
      return open.tables.to_rows(source, static_cast<Key>(to_index(field(spec, "seed"))),
                                 trial->model->name);
    };
    trial->training = rows_of("training").value();
    trial->validation = rows_of("validation");
    trial->held_out = rows_of("held_out");
    trial->options = to_fit_options(field(given, "settings"));
    add_callbacks(*trial, field(given, "listeners"));
    trial->may_split = Rf_asLogical(field(given, "may_split")) != 0;
    trial->wants_state = Rf_asLogical(field(given, "wants_state")) == 1;
    if (Rf_asLogical(field(given, "is_watched")) == 1) trial->live_histories = &open.live_histories;
    Snapshot& state = trial->state.emplace();
    state.progress = to_progress(field(given, "progress"));
    write_state(*trial->model, field(given, "weights"), field(given, "slots"),
                [&state](const Weight& weight, Region region, const float* values) {
                  state.write(weight, region, values);
                });
    open.fleet->add(std::move(trial));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_fleet_collect(SEXP handle, bool more_to_come) {
  return guarded([&] { return from_trials(fleet_of(handle).fleet->collect(more_to_come)); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_fleet_stop(SEXP handle) {
  return guarded([&] { return from_trials(fleet_of(handle).fleet->stop()); });
}

// [[Rcpp::export(rng = false)]]
double engine_fleet_progress(SEXP handle) { return fleet_of(handle).fleet->progress(); }

// The metrics so far of some watched trials that are running.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_fleet_histories(SEXP handle) {
  Rcpp::List histories;
  for (const auto& posted : fleet_of(handle).live_histories.read()) {
    histories.push_back(from_history(posted.second));
  }
  return histories;
}

// A seed for set.seed(), which depends on these three numbers alone.
// [[Rcpp::export(rng = false)]]
int engine_trial_seed(double seed, double candidate, double fold) {
  const Key key = random_bits(static_cast<Key>(seed), static_cast<std::uint64_t>(candidate));
  return static_cast<int>(random_bits(key, static_cast<std::uint64_t>(fold)) >> 33U);
}
