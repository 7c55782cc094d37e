// From a layer's settings to the window that it slides.
#pragma once

#include "core/config.h"
#include "core/window.h"

namespace minnow {

// One axis of a window, as Keras's arguments give it.
struct WindowSettings {
  enum class Padding { valid, same, causal };

  Index size = 1, stride = 1, dilation = 1;
  Padding padding = Padding::valid;

  [[nodiscard]] Index reach() const { return (size - 1) * dilation + 1; }
  [[nodiscard]] WindowAxis over(Index input) const;
  // Rejects what is too long to count.
  [[nodiscard]] WindowAxis placed(Index input, Index output, Index before) const;
};

// From the settings `size_key`, `strides`, `padding` and perhaps `dilation_rate`: one for a
// sequence, and two for an image.
std::vector<WindowSettings> window_settings(const Config& config, const std::string& size_key);

// For one image or sequence. Rejects one that is too large with its padding.
Window window_of(const std::vector<WindowAxis>& axes, Index channels);
Window window_over(const Shape& input, const std::vector<WindowSettings>& settings);

// Of the window's outputs, with as many axes as `like`.
Shape output_shape(const Window& window, const Shape& like, Index channels);

}  // namespace minnow
