// The optimizers that have no kernel, written on tensors.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nn/network.h"

namespace minnow {

// One number of state for each trained element.
struct Slot {
  int number;        // of its region
  std::string name;  // under which it is stored
  float start;
};

// One weight's update, as a formula sees it.
struct WeightUpdate {
  const Weight& owner;
  Tensor weight;  // after its decay
  Tensor gradient;
  Tensor rate;
  Tensor count;  // of updates, this one included

  // A slot of a smaller `shape` takes the start of the weight's place.
  [[nodiscard]] Tensor slot(int number, const Shape& shape) const;
  [[nodiscard]] Tensor slot(int number) const { return slot(number, weight.shape()); }
  // Overwrites a slot, unless training has diverged.
  void store(int number, const Tensor& value) const;
};

struct UpdateFormula {
  std::vector<Slot> slots;
  // Stores the new slots, and returns the new weight.
  std::function<Tensor(const WeightUpdate&)> apply;
};

// Its `apply` is empty for any other kind of optimizer.
UpdateFormula find_update_formula(const Config& config);

}  // namespace minnow
