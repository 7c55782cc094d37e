#include "nn/windows.h"

#include <algorithm>

namespace minnow {

WindowAxis WindowSettings::over(Index input) const {
  if (padding == Padding::valid) {
    if (input < reach()) {
      reject("has a window that spans " + std::to_string(reach()) + " along an axis of only " +
             std::to_string(input) +
             ".\nUse larger inputs, fewer layers that shrink them, or `padding = \"same\"`.");
    }
    return placed(input, (input - reach()) / stride + 1, 0);
  }
  const Index output = ceil_div(input, stride);
  const Index missing = std::max<Index>((output - 1) * stride + reach() - input, 0);
  return placed(input, output, padding == Padding::causal ? reach() - 1 : missing / 2);
}

WindowAxis WindowSettings::placed(Index input, Index output, Index before) const {
  element_count({input + before});
  element_count({output});
  element_count({(output - 1) * stride + reach()});
  return {narrow(input),  narrow(output),   narrow(size),
          narrow(stride), narrow(dilation), narrow(before)};
}

std::vector<WindowSettings> window_settings(const Config& config, const std::string& size_key) {
  using Padding = WindowSettings::Padding;
  const Shape sizes = config.integers(size_key);
  const Shape strides = config.integers("strides");
  const Shape dilations =
      config.has("dilation_rate") ? config.integers("dilation_rate") : Shape(sizes.size(), 1);
  if (sizes.empty() || sizes.size() > 2 || strides.size() != sizes.size() ||
      dilations.size() != sizes.size()) {
    reject("needs a size, a stride and a dilation for each of its one or two axes.");
  }
  const auto padding = config.choice<Padding>(
      "padding", {{"valid", Padding::valid}, {"same", Padding::same}, {"causal", Padding::causal}});
  std::vector<WindowSettings> settings;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    element_count({sizes[axis], strides[axis], dilations[axis]});
    settings.push_back({sizes[axis], strides[axis], dilations[axis], padding});
  }
  return settings;
}

Window window_of(const std::vector<WindowAxis>& axes, Index channels) {
  const WindowAxis down = axes.size() > 1 ? axes[0] : WindowAxis{};
  element_count({down.padded(), axes.back().padded(), channels});
  return {1, down, axes.back(), narrow(channels)};
}

Window window_over(const Shape& input, const std::vector<WindowSettings>& settings) {
  std::vector<WindowAxis> axes(settings.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis] = settings[axis].over(input[axis]);
  }
  return window_of(axes, input.back());
}

Shape output_shape(const Window& window, const Shape& like, Index channels) {
  if (like.size() == 2) return {window.across.output, channels};
  return {window.down.output, window.across.output, channels};
}

}  // namespace minnow
