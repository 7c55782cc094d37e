// The learned scale (gamma) and shift (beta) that end batch and layer normalisation.
#pragma once

#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {

// Its weights come first among the layer's.
class Affine {
 public:
  explicit Affine(const Config& config)
      : config_(config), scales_(config.flag("scale")), shifts_(config.flag("center")) {}

  [[nodiscard]] Signature signature(const Shape& shape) const {
    require_last_axis(config_.integer("axis"), shape);
    Signature signature{shape};
    if (scales_) signature.weights.push_back(weight_of(config_, "gamma", {shape.back()}));
    if (shifts_) signature.weights.push_back(weight_of(config_, "beta", {shape.back()}));
    return signature;
  }

  [[nodiscard]] Floats gamma(const Call& call) const {
    return scales_ ? call.weights[0] : Floats{};
  }
  [[nodiscard]] Floats beta(const Call& call) const {
    return shifts_ ? call.weights[scales_ ? 1 : 0] : Floats{};
  }

  Tensor apply(Tape& tape, const Tensor& x, const Call& call) const {
    return scale_and_shift(tape, x, gamma(call), beta(call));
  }

 private:
  Config config_;
  bool scales_;
  bool shifts_;
};

}  // namespace minnow
