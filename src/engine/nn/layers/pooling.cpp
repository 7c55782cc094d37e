// The largest or the mean of each channel: within a sliding window, or over all of a sample.
#include <cfloat>

#include "nn/functions.h"
#include "nn/windows.h"

namespace minnow {
namespace {

// A float holds the number of the tap that won.
Window countable(const Window& window, op::PoolMode mode) {
  if (mode == op::PoolMode::max && window.down.size * window.across.size > 1 << 24) {
    reject("can't find the largest of more than 2^24 pixels.\nPool in two stages.");
  }
  return window;
}

// Masked steps count for nothing. A window that has no others gives zeros, and is masked.
Masked pool_kept_steps(const Call& call, const Window& window, op::PoolMode mode) {
  const auto& [x, mask] = call.inputs[0];
  if (!mask) return {pool(x, window, mode, call.output)};
  Window over_mask = window;
  over_mask.channels = 1;
  const Tensor counts = pool(mask, over_mask, op::PoolMode::sum, with_columns(call.output, 1));
  const Tensor kept = heaviside(counts);
  if (mode == op::PoolMode::max) {
    return {where(kept, pool(where(mask, x, -FLT_MAX), window, mode, call.output), 0), kept};
  }
  return {divide_no_nan(pool(x * mask, window, op::PoolMode::sum, call.output), counts), kept};
}

template <op::PoolMode kMode>
class PoolingLayer final : public Layer {
 public:
  explicit PoolingLayer(const Config& config) : settings_(window_settings(config, "pool_size")) {
    if (config.has("dilation_rate")) reject("can't have a `dilation_rate`.");
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, length(settings_));
    return {output_shape(countable(window_over(input, settings_), kMode), input, input.back())};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {pool_kept_steps(call, window_over(sample_of(call.x().shape()), settings_), kMode)};
  }

 private:
  std::vector<WindowSettings> settings_;
};

template <op::PoolMode kMode, Index kAxes>
class GlobalPooling final : public Layer {
 public:
  explicit GlobalPooling(const Config& config) : keeps_axes_(config.flag("keepdims")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, kAxes);
    const Shape kept = output_shape(countable(whole(input), kMode), input, input.back());
    return {keeps_axes_ ? kept : Shape{input.back()}};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {{pool_kept_steps(call, whole(sample_of(call.x().shape())), kMode).tensor}};
  }

  [[nodiscard]] bool consumes_mask() const override { return true; }

 private:
  static Window whole(const Shape& input) {
    const Index pixels = element_count(input) / input.back();
    return window_of({WindowSettings{pixels}.over(pixels)}, input.back());
  }

  bool keeps_axes_;
};

[[maybe_unused]] const bool kPoolingRegistered =
    register_layer<PoolingLayer<op::PoolMode::max>>("max_pooling1d") &&
    register_layer<PoolingLayer<op::PoolMode::average>>("average_pooling1d") &&
    register_layer<GlobalPooling<op::PoolMode::max, 1>>("global_max_pooling1d") &&
    register_layer<GlobalPooling<op::PoolMode::average, 1>>("global_average_pooling1d") &&
    register_layer<PoolingLayer<op::PoolMode::max>>("max_pooling2d") &&
    register_layer<PoolingLayer<op::PoolMode::average>>("average_pooling2d") &&
    register_layer<GlobalPooling<op::PoolMode::max, 2>>("global_max_pooling2d") &&
    register_layer<GlobalPooling<op::PoolMode::average, 2>>("global_average_pooling2d");

}  // namespace
}  // namespace minnow
