// The scores so far of a few running trials, which any thread may post or read.
#pragma once

#include <map>
#include <mutex>

#include "train/callback.h"

namespace minnow {

class Scoreboard {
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

}  // namespace minnow
