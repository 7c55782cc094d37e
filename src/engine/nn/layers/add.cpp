// The sum of inputs of one shape.
#include "nn/functions.h"
#include "nn/layer.h"
#include "nn/masks.h"

namespace minnow {
namespace {

class Add final : public Layer {
 public:
  explicit Add(const Config& /*config*/) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    for (const Shape& shape : inputs) {
      if (shape == inputs[0]) continue;
      reject("can't add samples of the shapes " + to_string(inputs[0]) + " and " +
             to_string(shape) + ".\nGive the inputs one shape, or use `layer_concatenate()`.");
    }
    return {inputs[0]};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    Tensor sum = call.inputs[0];
    for (std::size_t i = 1; i < call.inputs.size(); ++i)
      sum = add_tensors(tape, sum, call.inputs[i]);
    return sum;
  }

  Floats mask(Tape& tape, const Call& call, const Tensor& /*output*/) const override {
    return union_of_masks(tape, call.inputs);
  }
};

[[maybe_unused]] const bool kAddRegistered = register_layer<Add>("add");

}  // namespace
}  // namespace minnow
