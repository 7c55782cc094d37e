// Joins inputs along one axis.
#include <algorithm>

#include "nn/layer.h"
#include "nn/masks.h"

namespace minnow {
namespace {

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

  Tensor apply(Tape& tape, const Call& call) const override {
    Tensor y = tape.tensor(call.output);
    const auto axis = static_cast<std::ptrdiff_t>(find_axis(axis_, call.output));
    const Index stride = element_count({call.output.begin() + axis, call.output.end()});
    const Index rows = tape.count(y) / stride;
    std::vector<Floats> sources;
    std::vector<Index> widths;
    Index offset = 0;
    for (const Tensor& x : call.inputs) {
      const Index width = tape.count(x) / rows;
      tape.emit(op::CopyBlock{x.data, y.data + offset, rows, width, width, stride});
      sources.push_back(x.data);
      widths.push_back(width);
      offset += width;
    }
    tape.on_backward(y.data, sources, [=, &tape](Floats dy) {
      for (std::size_t i = 0; i < sources.size(); dy = dy + widths[i++]) {
        tape.contribute(sources[i], rows * widths[i], [&](Floats dx) {
          tape.emit(op::CopyBlock{dy, dx, rows, widths[i], stride, widths[i]});
        });
      }
    });
    return y;
  }

  // The masks of sequences that are put end to end are joined in the same way.
  Floats mask(Tape& tape, const Call& call, const Tensor& /*output*/) const override {
    const auto axis = find_axis(axis_, call.output);
    if (axis + 1 == call.output.size()) return union_of_masks(tape, call.inputs);
    const auto is_masked = [](const Tensor& x) { return static_cast<bool>(x.mask); };
    if (std::none_of(call.inputs.begin(), call.inputs.end(), is_masked)) return {};
    Call masks = call;
    masks.output.back() = 1;
    for (Tensor& x : masks.inputs) {
      x.shape.back() = 1;
      x.data = x.mask ? x.mask : tape.filled(tape.count(x), 1);
    }
    return apply(tape, masks).data;
  }

 private:
  Index axis_;
};

[[maybe_unused]] const bool kConcatenateRegistered = register_layer<Concatenate>("concatenate");

}  // namespace
}  // namespace minnow
