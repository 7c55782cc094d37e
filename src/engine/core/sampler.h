// Settings of the affine sampler in core/sampler.inc.
#pragma once

namespace minnow {

// What lies beyond an image's edge.
enum class Border { constant, nearest, reflect, wrap };

// Of the image that is read.
struct Sampling {
  int height = 1, width = 1, channels = 1;
  bool bilinear = true;
  Border border = Border::nearest;
  float border_value = 0;
};

// Gives the place to read for the pixel (row, column): `down` and `across` each hold the factors
// of the row and the column, and then a shift.
struct Map {
  float down[3], across[3];
};

inline constexpr int kMapFloats = 6;

struct Interval {
  float low = 0, high = 0;
};

// The ranges from which a random map is drawn. It flips, zooms, shears, shifts and turns, in that
// order and about the centre. Angles are in whole turns, and shifts in pixels.
struct Jitter {
  Interval turn, shear, shift_down, shift_across;
  Interval zoom_down{1, 1}, zoom_across{1, 1};  // above 1 shows more
  bool keeps_aspect = false;                    // so `zoom_down` serves both axes
  bool flips_down = false, flips_across = false;
};

}  // namespace minnow
