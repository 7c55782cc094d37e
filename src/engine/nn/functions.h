// Differentiable steps that several layers are made of.
#pragma once

#include "core/config.h"
#include "nn/tape.h"

namespace minnow {

// The setting `activation`: an element-wise function, or softmax along the last axis.
class ActivationFunction {
 public:
  explicit ActivationFunction(const Config& config, const char* key = "activation");

  Tensor apply(Tape& tape, const Tensor& x) const;
  // Rejects a function that a recurrent cell can't have.
  [[nodiscard]] Activation for_cell() const;

 private:
  bool softmax_;
  Activation activation_ = Activation::linear;
};

// A setting with one value or `count` of them, as `count` constants.
void require_recyclable(const Config& config, const std::string& name, Index count);
Floats recycled(Tape& tape, const std::vector<double>& given, Index count);

Tensor add_tensors(Tape& tape, const Tensor& a, const Tensor& b);

// x * scale + shift along the last axis. Either may be null.
Tensor scale_and_shift(Tape& tape, const Tensor& x, Floats scale, Floats shift);

// Standardizes the last axis by moments that are not learned, as op::StandardizeColumns does.
struct FixedMoments {
  Floats mean, variance;
  Index columns;
  float epsilon;
  float floor = 0;
  bool invert = false;
};
Tensor standardize(Tape& tape, const Tensor& x, const FixedMoments& moments);

Tensor pool(Tape& tape, const Tensor& x, Window window, op::Summary summary, const Shape& output);

}  // namespace minnow
