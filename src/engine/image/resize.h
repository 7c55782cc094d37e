// Brings a decoded image to the size of a model's input.
#pragma once

#include "core/config.h"
#include "image/raster.h"

namespace minnow::image {

struct Resizing {
  enum class Filter { nearest, area, bilinear, bicubic, lanczos3 };
  enum class Aspect { stretch, crop, pad };

  explicit Resizing(const Config& config);

  ImageSize size;  // with no height, an image keeps its own
  Filter filter;
  Aspect aspect;
  // Whether the filter widens as the image shrinks. Pillow's does, and TensorFlow's does not.
  bool smooths;
};

// `raster` has the channels that are wanted.
AnyRaster resize(AnyRaster raster, const Resizing& resizing);

}  // namespace minnow::image
