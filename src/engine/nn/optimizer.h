// An optimizer's settings: the state that it keeps, its rate at each step and its operations.
#pragma once

#include <functional>
#include <vector>

#include "nn/update_formulas.h"

namespace minnow {

// A learning rate that depends on the number of updates made.
using Schedule = std::function<double(double updates)>;

Schedule make_schedule(const Config& config);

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

  // In the order of their offsets.
  using Weights = std::vector<const Weight*>;

  // Clips and checks the gradients that have been left in their region.
  void plan_checks(Tape& tape, const Weights& weights) const;
  // Updates the weights, and applies their constraints. Returns the number of operations that
  // read the step's rates.
  std::size_t plan_update(Tape& tape, const Weights& weights) const;

 private:
  void set_rates(double momentum, double decay);
  [[nodiscard]] std::vector<op::Update> updates_of(const Weights& weights) const;
  void plan_formula(Tape& tape, const Weights& weights) const;

  UpdateFormula formula_;  // in place of a rule of op::Update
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
