#include "image/raster.h"

#include <algorithm>

namespace minnow::image {

void check_pixel_limit(Index height, Index width) {
  if (height < 1 || width < 1) throw Unreadable("Its header gives it no pixels.");
  if (height <= kMostPixels / width) return;
  throw Unreadable("Its header claims " + std::to_string(width) + " x " + std::to_string(height) +
                   " pixels, and the limit is " + std::to_string(kMostPixels) + ".");
}

void Raster::allocate(Index height, Index width, int channels) {
  check_pixel_limit(height, width);
  size = {static_cast<int>(height), static_cast<int>(width), channels};
  values.resize(static_cast<std::size_t>(size.values()));
}

Raster oriented(Raster raster, int orientation) {
  if (orientation < 2 || orientation > 8) return raster;
  const auto [height, width, channels] = raster.size;
  const bool swaps = swaps_axes(orientation);
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  Raster upright;
  upright.allocate(swaps ? width : height, swaps ? height : width, channels);
  std::uint8_t* to = upright.values.data();
  for (Index row = 0; row < upright.size.height; ++row) {
    for (Index column = 0; column < upright.size.width; ++column) {
      const Index y = swaps ? column : row;
      const Index x = swaps ? row : column;
      const std::uint8_t* line = raster.row(from_bottom ? height - 1 - y : y);
      to = std::copy_n(line + (from_right ? width - 1 - x : x) * channels, channels, to);
    }
  }
  return upright;
}

Raster with_channels(Raster raster, int channels) {
  const int given = raster.size.channels;
  if (given == channels) return raster;
  Raster converted;
  converted.allocate(raster.size.height, raster.size.width, channels);
  const std::uint8_t* from = raster.values.data();
  for (auto to = converted.values.begin(); to != converted.values.end(); from += given) {
    if (channels == 1) {
      *to++ =
          static_cast<std::uint8_t>((299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000);
      continue;
    }
    for (int colour = 0; colour < 3; ++colour) *to++ = from[given == 1 ? 0 : colour];
    if (channels == 4) *to++ = 255;
  }
  return converted;
}

}  // namespace minnow::image
