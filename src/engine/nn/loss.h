// Losses: what each row of a prediction costs, given its target. Most serve as metrics too.
#pragma once

#include "core/config.h"
#include "nn/tape.h"

namespace minnow {

// One output of the model beside what it should have been.
struct Comparison {
  Tensor predicted;
  Floats target;
  Floats weights;  // of each sample, or if the output has a mask, of each row; may be null

  // An output with several axes has a row for each place along all but the last.
  [[nodiscard]] Index rows_per_sample() const {
    return element_count(predicted.shape) / predicted.columns();
  }
  [[nodiscard]] Index rows_per_weight() const { return predicted.mask ? 1 : rows_per_sample(); }
};

class Loss {
 public:
  explicit Loss(const Config& config);

  // Whether a target is a class number for each row, and not a value for each element.
  [[nodiscard]] bool sparse() const { return form_ == Form::sparse; }

  // Returns the loss of each row. With a `gradient_scale`, also adds that multiple of their
  // weighted sum to the tape's gradients.
  Floats plan(Tape& tape, const Comparison& comparison, float gradient_scale = 0) const;

 private:
  enum class Form { elementwise, categorical, sparse };

  Form form_ = Form::elementwise;
  Discrepancy discrepancy_ = Discrepancy::squared;
  float parameter_ = 0;
  bool from_logits_;
};

}  // namespace minnow
