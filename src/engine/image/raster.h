// A decoded image, and what the decoders share.
#pragma once

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "data/pictures.h"

namespace minnow::image {

// An image file may claim no more pixels than this.
inline constexpr Index kMostPixels = Index{1} << 27;

// Why a file can't be read, as a sentence.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Rows of pixels, each with 1 channel (grey), 3 (RGB) or 4 (RGBA).
struct Raster {
  PictureSize size{};
  std::vector<std::uint8_t> values;

  // Refuses a size beyond the limit.
  void allocate(Index height, Index width, int channels);
  [[nodiscard]] std::uint8_t* row(Index y) {
    return values.data() + y * size.width * size.channels;
  }
};

void check_pixel_limit(Index height, Index width);

// Turns an image the right way up, given EXIF's orientation from 1 to 8.
Raster oriented(Raster raster, int orientation);
constexpr bool swaps_axes(int orientation) { return orientation >= 5 && orientation <= 8; }

// As Pillow converts: alpha is dropped, and grey is the luma of ITU-R BT.601.
Raster with_channels(Raster raster, int channels);

// Both decode the right way up. A JPEG is shrunk as far as leaves it no smaller than `wanted`,
// unless that has no height.
Raster decode_jpeg(std::FILE* file, PictureSize wanted);
Raster decode_png(std::FILE* file, int channels);

}  // namespace minnow::image
