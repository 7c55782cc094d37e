// A decoded image, and what the decoders share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <stdexcept>
#include <variant>
#include <vector>

#include "data/images.h"

namespace minnow::image {

// An image file may claim no more pixels than this.
inline constexpr Index kMostPixels = Index{1} << 27;

// Why a file can't be read, as a sentence.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void check_pixel_limit(Index height, Index width);

// Rows of pixels, each with 1 channel (grey), 3 (RGB) or 4 (RGBA).
template <class Sample>
struct RasterOf {
  static constexpr Sample kFull = std::numeric_limits<Sample>::max();

  ImageSize size{};
  std::vector<Sample> values;

  // Refuses a size beyond the limit.
  void allocate(Index height, Index width, int channels) {
    check_pixel_limit(height, width);
    size = {static_cast<int>(height), static_cast<int>(width), channels};
    values.resize(static_cast<std::size_t>(size.values()));
  }
  [[nodiscard]] Sample* row(Index y) { return values.data() + y * size.width * size.channels; }

  // Writes the values on a scale from 0 to 255. Bytes are rounded.
  template <class Value>
  void write(Value* out) const {
    if constexpr (sizeof(Sample) == 1) {
      std::copy(values.begin(), values.end(), out);
    } else {
      for (const Sample value : values) {
        *out++ = static_cast<Value>(value / 257.0 + (std::is_integral_v<Value> ? 0.5 : 0));
      }
    }
  }
};

using Raster = RasterOf<std::uint8_t>;
using DeepRaster = RasterOf<std::uint16_t>;
using AnyRaster = std::variant<Raster, DeepRaster>;

// Turns an image the right way up, given EXIF's orientation from 1 to 8.
AnyRaster oriented(AnyRaster raster, int orientation);
constexpr bool swaps_axes(int orientation) { return orientation >= 5 && orientation <= 8; }

// As Pillow converts: alpha is dropped, and grey is the luma of ITU-R BT.601.
AnyRaster with_channels(AnyRaster raster, int channels);

// Whether much of what is visible has the colour of what is transparent, as in a black drawing on
// nothing. Without alpha, it would vanish.
bool is_drawn_in_alpha(const AnyRaster& raster);

// Both decode the right way up. A JPEG is shrunk as far as leaves it no smaller than `wanted`,
// unless that has no height.
AnyRaster decode_jpeg(std::FILE* file, ImageSize wanted);
AnyRaster decode_png(std::FILE* file);

}  // namespace minnow::image
