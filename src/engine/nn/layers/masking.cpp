// Masks each step whose features all have one value, and sets them to zero.
#include "nn/broadcast.h"
#include "nn/layer.h"
#include "nn/masks.h"

namespace minnow {
namespace {

class Masking final : public MaskingLayer {
 public:
  explicit Masking(const Config& config) : value_(config.real("mask_value")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    const Floats kept = find_mask(tape, x.data, tape.lines(x), x.columns(), value_);
    Tensor y = by_step(tape, op::Combine::multiply, x, kept);
    y.mask = kept;
    return y;
  }

 private:
  float value_;
};

[[maybe_unused]] const bool kMaskingRegistered = register_layer<Masking>("masking");

}  // namespace
}  // namespace minnow
