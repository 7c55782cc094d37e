// An optimizer's settings: the state that it keeps, its rate at each step and its operations.
#pragma once

#include <string>
#include <vector>

#include "nn/network.h"
#include "nn/schedule.h"

namespace minnow {

// One number of state for each trained element.
struct Slot {
  int number;        // as UpdateSettings lists them
  std::string name;  // under which it is stored
  float start;
};

// How far training has come.
struct Progress {
  std::uint64_t steps = 0;    // of the model, which key its random numbers
  std::uint64_t updates = 0;  // since it was compiled
  double learning_rate = 0;   // unless there is a schedule
};

class Optimizer {
 public:
  explicit Optimizer(const Config& config);

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] double learning_rate(const Progress& progress) const;
  [[nodiscard]] Step step(const Progress& progress) const;

  // Follows tape.backward().
  void plan(Tape& tape, const Network& network) const;

 private:
  void set_rates(double momentum, double decay);

  UpdateSettings settings_;
  double momentum_ = 0;
  double decay_ = 0;
  std::vector<Slot> slots_;
  Schedule schedule_;
  float clip_norm_;
  float clip_value_;
  float global_clip_norm_;
  double rate_decay_;  // keras 2's `decay`
};

}  // namespace minnow
