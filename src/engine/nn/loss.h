// Losses: what each row of a prediction costs, given its target. Most serve as metrics too.
#pragma once

#include "nn/functions.h"

namespace minnow {

// One output of the model beside what it should have been. An output with several axes has a row
// for each place along all but the last.
struct Comparison {
  Tensor predicted;
  Tensor target;        // a sparse one has a last axis of 1
  Tensor weights = {};  // optional: one for each sample or for each row, with as many axes
};

// Adds `scale` times the weighted sum of `values` to totals[0], and the weights to totals[1].
void accumulate(const Tensor& values, const Tensor& weights, Doubles totals, double scale = 1,
                FaultPtr fault = {});

class Loss {
 public:
  explicit Loss(const Config& config);

  // Whether a target is a class number for each row, and not a value for each element.
  [[nodiscard]] bool sparse() const { return sparse_; }

  // Of one sample, for an output with this shape.
  [[nodiscard]] Shape target_shape(const Shape& output) const;

  struct Result {
    Tensor values;  // of each row, with a last axis of 1
    Seed seed;      // of the gradient of `scale` times their weighted sum
  };
  [[nodiscard]] Result plan(const Comparison& comparison, double scale = 1) const;

 private:
  // The loss of each element, which a row averages, from the prediction, the target and a setting.
  using Formula = Tensor (*)(const Tensor& predicted, const Tensor& target, float setting);

  [[nodiscard]] Result softmax_cross_entropy(const Tensor& logits, const Comparison& comparison,
                                             double scale) const;

  std::optional<Program> program_;  // of the target and the prediction, in place of a formula
  Shape target_shape_;              // if it is not the usual one. An axis of 0 is the output's.
  Formula formula_ = nullptr;
  float setting_ = 0;
  bool sparse_;
  bool from_logits_;
};

}  // namespace minnow
