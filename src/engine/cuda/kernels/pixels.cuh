// Places within batches of images.
#pragma once

#include "cuda/kernels/batched.cuh"

namespace minnow::cuda::grid {

// An element of a batch of images.
struct Spot {
  Index image;
  int row, column, channel;

  MINNOW_INLINE Spot(Index i, int height, int width, int channels) {
    const Index pixel = i / channels;
    image = pixel / (height * width);
    const auto within = static_cast<int>(pixel - image * (height * width));
    row = within / width;
    column = within % width;
    channel = static_cast<int>(i - pixel * channels);
  }
};

MINNOW_INLINE Index input_pixel(const Window& w, Index image, int row, int column) {
  return (image * w.down.input + row) * w.across.input + column;
}

MINNOW_INLINE Index output_pixel(const Window& w, Index image, int row, int column) {
  return (image * w.down.output + row) * w.across.output + column;
}

}  // namespace minnow::cuda::grid
