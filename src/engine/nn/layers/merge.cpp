// The layers that join several inputs.
#include <algorithm>

#include "nn/functions.h"

namespace minnow {
namespace {

// A step is kept if any of the inputs keeps it.
Tensor union_of_masks(const std::vector<Masked>& inputs) {
  Tensor mask = inputs[0].mask;
  for (const Masked& input : inputs) {
    if (!input.mask) return {};
    if (!input.mask.is(mask)) mask = maximum(mask, input.mask);
  }
  return mask;
}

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

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    Tensor total = call.x();
    for (std::size_t i = 1; i < call.inputs.size(); ++i) total = total + call.inputs[i].tensor;
    return {{total, union_of_masks(call.inputs)}};
  }
};

class Concatenate final : public Layer {
 public:
  explicit Concatenate(const Config& config) : axis_(config.integer("axis")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const std::size_t axis = find_axis(axis_, inputs[0]);
    Shape output = inputs[0];
    output[axis] = 0;
    for (const Shape& shape : inputs) {
      Shape expected = inputs[0];
      if (shape.size() == expected.size()) expected[axis] = shape[axis];
      if (shape != expected) {
        reject("can't join samples of the shapes " + to_string(inputs[0]) + " and " +
               to_string(shape) + ".\nThe shapes may differ only along `axis`.");
      }
      output[axis] += shape[axis];
    }
    return {output};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const auto axis = static_cast<Index>(find_axis(axis_, sample_of(call.output)) + 1);
    std::vector<Tensor> parts;
    for (const Masked& input : call.inputs) parts.push_back(input.tensor);
    const bool joins_steps = axis + 1 < length(call.output);
    return {{concatenate(parts, axis),
             joins_steps ? joined_masks(call, axis) : union_of_masks(call.inputs)}};
  }

 private:
  // The masks of sequences that are put end to end are joined in the same way.
  static Tensor joined_masks(const Call& call, Index axis) {
    const auto is_masked = [](const Masked& input) { return static_cast<bool>(input.mask); };
    if (std::none_of(call.inputs.begin(), call.inputs.end(), is_masked)) return {};
    std::vector<Tensor> masks;
    for (const auto& [x, mask] : call.inputs) {
      masks.push_back(mask ? mask : call.tape.full(with_columns(x.shape(), 1), 1));
    }
    return concatenate(masks, axis);
  }

  Index axis_;
};

[[maybe_unused]] const bool kMergeRegistered =
    register_layer<Add>("add") && register_layer<Concatenate>("concatenate");

}  // namespace
}  // namespace minnow
