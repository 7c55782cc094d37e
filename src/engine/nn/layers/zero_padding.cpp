// Rows and columns of zeros around an image.
#include <algorithm>

#include "nn/functions.h"
#include "nn/layer.h"
#include "nn/windows.h"

namespace minnow {
namespace {

// It is the sum over windows of one pixel, some of which lie in the padding.
class ZeroPadding final : public Layer {
 public:
  explicit ZeroPadding(const Config& config) : margins_(config.integers("padding")) {
    const auto is_sound = [](Index margin) { return margin >= 0 && margin <= kMaxElements; };
    if (margins_.size() != 4 || !std::all_of(margins_.begin(), margins_.end(), is_sound)) {
      reject("needs a `padding` of 0 or more for the top, bottom, left and right.");
    }
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, 2);
    return {output_shape(window_for(input), input, input.back())};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    return pool(tape, x, window_for(x.shape), op::Summary::sum, call.output);
  }

 private:
  [[nodiscard]] Window window_for(const Shape& input) const {
    const auto slide = [&](std::size_t axis) {
      const Index before = margins_[2 * axis];
      return Stepping{}.placed(input[axis], before + input[axis] + margins_[2 * axis + 1], before);
    };
    return window_of({slide(0), slide(1)}, input.back());
  }

  Shape margins_;
};

[[maybe_unused]] const bool kZeroPaddingRegistered = register_layer<ZeroPadding>("zero_padding2d");

}  // namespace
}  // namespace minnow
