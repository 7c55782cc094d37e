// The largest or the mean of each channel: within a sliding window, or over all of a sample.
#include "nn/layer.h"
#include "nn/windows.h"

namespace minnow {
namespace {

// A float holds the number of the tap that won.
Window countable(const Window& window, op::Summary summary) {
  if (summary == op::Summary::largest && window.down.size * window.across.size > 1 << 24) {
    reject("can't find the largest of more than 2^24 pixels.\nPool in two stages.");
  }
  return window;
}

template <op::Summary kSummary>
class PoolingLayer final : public Layer {
 public:
  explicit PoolingLayer(const Config& config) : steppings_(steppings_of(config, "pool_size")) {
    if (config.has("dilation_rate")) reject("can't have a `dilation_rate`.");
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, length(steppings_));
    return {output_shape(countable(window_over(input, steppings_), kSummary), input, input.back())};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    return pool(tape, x, window_over(x.shape, steppings_), kSummary, call.output);
  }

 private:
  std::vector<Stepping> steppings_;
};

template <op::Summary kSummary, Index kAxes>
class GlobalPooling final : public Layer {
 public:
  explicit GlobalPooling(const Config& config) : keeps_axes_(config.flag("keepdims")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, kAxes);
    const Shape kept = output_shape(countable(whole(input), kSummary), input, input.back());
    return {keeps_axes_ ? kept : Shape{input.back()}};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    return pool(tape, x, whole(x.shape), kSummary, call.output);
  }

 private:
  static Window whole(const Shape& input) {
    const Index pixels = element_count(input) / input.back();
    return window_of({Stepping{pixels}.over(pixels)}, input.back());
  }

  bool keeps_axes_;
};

[[maybe_unused]] const bool kPoolingRegistered =
    register_layer<PoolingLayer<op::Summary::largest>>("max_pooling2d") &&
    register_layer<PoolingLayer<op::Summary::mean>>("average_pooling2d") &&
    register_layer<GlobalPooling<op::Summary::largest, 2>>("global_max_pooling2d") &&
    register_layer<GlobalPooling<op::Summary::mean, 2>>("global_average_pooling2d");

}  // namespace
}  // namespace minnow
