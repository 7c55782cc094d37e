// The affine sampler, for the layers on every back end and for the image loader.
// Included inside a namespace, after core/threefry.inc.

// The pixel that stands for `at` on an axis of `size`, or -1 for the border's value.
MINNOW_INLINE int pixel_for(int at, int size, Border border) {
  if (at >= 0 && at < size) return at;
  if (border == Border::constant) return -1;
  if (border == Border::nearest) return at < 0 ? 0 : size - 1;
  if (border == Border::wrap) return at < 0 ? size - 1 - (-1 - at) % size : at % size;
  const int mirrored = at < 0 ? -1 - at : at;
  return mirrored / size % 2 == 0 ? mirrored % size : size - 1 - mirrored % size;
}

struct Neighbours {
  int pixels[2];
  float weights[2];
};

MINNOW_INLINE Neighbours neighbours_of(float at, int size, const Sampling& sampling) {
  constexpr float kFarthest = 2e9F;
  if (!sampling.bilinear) at += 0.5F;
  at = at > -kFarthest ? (at < kFarthest ? at : kFarthest) : -kFarthest;
  int first = static_cast<int>(at);
  if (static_cast<float>(first) > at) --first;
  const float past = sampling.bilinear ? at - static_cast<float>(first) : 0;
  return {{pixel_for(first, size, sampling.border), pixel_for(first + 1, size, sampling.border)},
          {1 - past, past}};
}

// The four pixels that make up one of the result. The border's share is in `base`, and takes the
// place of a pixel that then has no weight.
struct Footprint {
  int starts[4];  // in floats
  float weights[4];
  float base;

  // read(i) gives a value of the image.
  template <class Read>
  MINNOW_INLINE float blend(int channel, const Read& read) const {
    float sum = base;
    MINNOW_UNROLL
    for (int i = 0; i < 4; ++i) sum += weights[i] * read(starts[i] + channel);
    return sum;
  }
};

// Of a place that has pixels on every side, as most do.
MINNOW_INLINE Footprint inner_footprint(const Sampling& sampling, float y, float x) {
  const auto top = static_cast<int>(y);
  const auto left = static_cast<int>(x);
  const float below = y - static_cast<float>(top);
  const float right = x - static_cast<float>(left);
  const int line = sampling.width * sampling.channels;
  const int start = top * line + left * sampling.channels;
  return {{start, start + sampling.channels, start + line, start + line + sampling.channels},
          {(1 - below) * (1 - right), (1 - below) * right, below * (1 - right), below * right},
          0};
}

MINNOW_INLINE Footprint footprint_of(const Sampling& sampling, const Map& map, int row,
                                     int column) {
  const auto along = [row, column](const float(&terms)[3]) {
    return terms[0] * static_cast<float>(row) + terms[1] * static_cast<float>(column) + terms[2];
  };
  const float y = along(map.down);
  const float x = along(map.across);
  if (sampling.bilinear && y >= 0 && y < static_cast<float>(sampling.height - 1) && x >= 0 &&
      x < static_cast<float>(sampling.width - 1)) {
    return inner_footprint(sampling, y, x);
  }
  const Neighbours down = neighbours_of(y, sampling.height, sampling);
  const Neighbours across = neighbours_of(x, sampling.width, sampling);
  Footprint footprint{};
  MINNOW_UNROLL
  for (int i = 0; i < 4; ++i) {
    const float weight = down.weights[i / 2] * across.weights[i % 2];
    if (down.pixels[i / 2] < 0 || across.pixels[i % 2] < 0) {
      footprint.base += weight * sampling.border_value;
      continue;
    }
    footprint.starts[i] =
        (down.pixels[i / 2] * sampling.width + across.pixels[i % 2]) * sampling.channels;
    footprint.weights[i] = weight;
  }
  return footprint;
}

// The draw `number` of those for one image, from 0 to 1.
MINNOW_INLINE float draw_share(std::uint64_t key, Index image, std::uint32_t number) {
  auto first = static_cast<std::uint32_t>(image);
  threefry(key, first, number);
  return static_cast<float>(first >> 8U) * 0x1p-24F;
}

MINNOW_INLINE float between(Interval interval, float share) {
  return interval.low + (interval.high - interval.low) * share;
}

// By Taylor's series, since a GPU's own sine needs a stack. It is exact at 0.
MINNOW_INLINE float sine_of_turns(float turns) {
  float rest = turns - rintf(turns);
  if (rest > 0.25F) rest = 0.5F - rest;
  if (rest < -0.25F) rest = -0.5F - rest;
  const float angle = 6.28318531F * rest;
  float series = 1;
  MINNOW_UNROLL
  for (int n = 12; n > 0; n -= 2) {
    series = 1 - series * angle * angle / static_cast<float>(n * (n + 1));
  }
  return angle * series;
}

MINNOW_INLINE float cosine_of_turns(float turns) {
  const float half = sine_of_turns(turns / 2);
  return 1 - 2 * half * half;
}

MINNOW_INLINE Map draw_map(const Jitter& jitter, int height, int width, std::uint64_t key,
                           Index image) {
  float tall = between(jitter.zoom_down, draw_share(key, image, 0));
  float wide = jitter.keeps_aspect ? tall : between(jitter.zoom_across, draw_share(key, image, 1));
  if (jitter.flips_down && draw_share(key, image, 2) < 0.5F) tall = -tall;
  if (jitter.flips_across && draw_share(key, image, 3) < 0.5F) wide = -wide;
  const float shear = between(jitter.shear, draw_share(key, image, 4));
  const float turn = between(jitter.turn, draw_share(key, image, 5));
  // An image moves one way when the place that is read moves the other.
  const float down[3] = {tall * cosine_of_turns(shear), 0,
                         -between(jitter.shift_down, draw_share(key, image, 6))};
  const float across[3] = {-tall * sine_of_turns(shear), wide,
                           -between(jitter.shift_across, draw_share(key, image, 7))};
  const float sine = sine_of_turns(turn);
  const float cosine = cosine_of_turns(turn);
  Map map{};
  MINNOW_UNROLL
  for (int i = 0; i < 3; ++i) {
    map.down[i] = cosine * down[i] + sine * across[i];
    map.across[i] = cosine * across[i] - sine * down[i];
  }
  const float middle_row = static_cast<float>(height - 1) / 2;
  const float middle_column = static_cast<float>(width - 1) / 2;
  map.down[2] += middle_row - map.down[0] * middle_row - map.down[1] * middle_column;
  map.across[2] += middle_column - map.across[0] * middle_row - map.across[1] * middle_column;
  return map;
}

// Draws from this number on are free for other uses.
constexpr std::uint32_t kMapDraws = 8;
