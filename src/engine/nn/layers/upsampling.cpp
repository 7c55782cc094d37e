// Enlarges an image by whole factors.
#include "nn/layer.h"
#include "nn/warps.h"
#include "nn/windows.h"

namespace minnow {
namespace {

class UpSampling final : public Layer {
 public:
  explicit UpSampling(const Config& config)
      : factors_(config.integers("size")),
        bilinear_(config.choice<bool>("interpolation", {{"nearest", false}, {"bilinear", true}})) {
    if (factors_.size() != 2) reject("needs a `size` for each of two axes.");
    element_count(factors_);
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, 2);
    return {{input[0] * factors_[0], input[1] * factors_[1], input[2]}};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    if (!bilinear_) return repeat(tape, x, call.output);
    // The centres of pixels keep their places.
    const float down = 1 / static_cast<float>(factors_[0]);
    const float across = 1 / static_cast<float>(factors_[1]);
    const Floats map = tape.constant({down, 0, (down - 1) / 2, 0, across, (across - 1) / 2});
    return warp(tape, x, {}, map, 0, call.output);
  }

 private:
  // Repeating each pixel and summing each block are one another's gradients.
  Tensor repeat(Tape& tape, const Tensor& x, const Shape& output) const {
    Window window = window_over(output, {{factors_[0], factors_[0]}, {factors_[1], factors_[1]}});
    window.images = tape.rows();
    Tensor y = tape.tensor(output);
    tape.emit(op::Unpooling{window, op::Summary::sum, x.data, y.data});
    tape.on_backward(y.data, {x.data}, [=, &tape](Floats dy) {
      tape.contribute(x.data, tape.count(x), [&](Floats dx) {
        tape.emit(op::Pooling{window, op::Summary::sum, dy, dx});
      });
    });
    return y;
  }

  Shape factors_;
  bool bilinear_;
};

[[maybe_unused]] const bool kUpSamplingRegistered = register_layer<UpSampling>("up_sampling2d");

}  // namespace
}  // namespace minnow
