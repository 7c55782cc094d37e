// One model's fit among many: all that goes in and comes out, in the host's memory.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "data/table_source.h"
#include "train/monitors.h"
#include "train/snapshot.h"
#include "train/trainer.h"

namespace minnow {

// The metrics so far of a few running trials, which any thread may post or read.
class LiveHistories {
 public:
  using Histories = std::map<Index, std::vector<Logs>>;  // by trial number

  // As many curves as a person can follow.
  static constexpr Index kMostTrials = 8;

  void post(Index trial, const std::vector<Logs>& history) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (length(histories_) == kMostTrials && histories_.count(trial) == 0) return;
    std::vector<Logs>& posted = histories_[trial];
    posted.insert(posted.end(), history.begin() + length(posted), history.end());
  }

  void remove(Index trial) {
    const std::lock_guard<std::mutex> lock(mutex_);
    histories_.erase(trial);
  }

  [[nodiscard]] Histories read() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    return histories_;
  }

 private:
  mutable std::mutex mutex_;
  Histories histories_;
};

struct Rows {
  Tables tables;
  TableOptions options;
};

class TrialRun;

// A callback that runs on the thread that calls the fleet, while its trial waits.
struct CallerCallback {
  Index place;  // among all of the trial's callbacks, with the monitors in the other places
  std::vector<Event> events;
  // Returns false to end the trial where it is. What it throws comes out of Fleet::collect(), and
  // must not be a std::exception.
  std::function<bool(const TrialRun& run, const Moment& moment)> notify;
};

struct Trial {
  Index number = 0;
  std::shared_ptr<const Model> model;
  Rows training;
  std::optional<Rows> validation, held_out;
  FitOptions options;
  std::vector<Config> monitors;
  // If not empty, one for each monitor to start from. With a `pause_epoch`, as they ended.
  std::vector<MonitorState> monitor_states;
  std::vector<CallerCallback> caller_callbacks;  // in the order of their places
  bool wants_state = true;
  bool may_split = true;  // its batches, if it does not fit otherwise
  LiveHistories* live_histories = nullptr;
  // At first the model as it starts. At the end, if it is wanted, its last whole step, or its
  // last whole epoch if the device was lost. Otherwise nothing.
  std::optional<Snapshot> state;

  std::vector<Logs> history;
  Logs held_out_metrics;
  bool has_ended = false;  // and was not cut short
  bool has_paused = false;
  Timing timing;
  std::vector<std::string> said;  // by the monitors
  Index part_rows = 0;            // if a batch had to be split
  std::optional<Error> error;
};

using Trials = std::vector<std::unique_ptr<Trial>>;

}  // namespace minnow
