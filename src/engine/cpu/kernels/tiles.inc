// What every matmul is made of. A panel of B, a few vectors wide, is packed into the first-level
// cache. Tiles of C then stay in registers while elements of A are broadcast against it. Each
// panel's part of a sum starts from zero, which keeps the rounding error of long sums down.

constexpr Index kPanelWidth = Index{kPanelVectors} * kLanes;

// A tile's sums, one row of the panel and one element of A must all fit in the registers.
constexpr int tile_rows(int vectors) { return vectors > 2 ? 6 : kTileRows; }

// Rows that will be read soon, and that tiles ask for a few at a time while they compute.
struct Coming {
  const float* at = nullptr;
  Index rows = 0, width = 0, stride = 0;

  MINNOW_INLINE void fetch(Index count) {
    for (count = std::min(count, rows), rows -= count; count > 0; --count, at += stride)
      prefetch_far(at, width);
  }
};

// The part of a matmul that one packed panel serves.
struct Panel {
  Index column, width;
  Index first, depth;  // along k
  const float* b;
  Index stride;
  bool fetches_a = false;  // since no panel before has brought it into the cache
  Coming next_a = {}, next_b = {};
};

// What is added to a tile, and what is then done to it. `bias` and `gate` are laid out as a row of
// C and as C.
struct Epilogue {
  bool resumes;  // so that what C holds is added, in place of the bias
  const float* bias = nullptr;
  bool relu = false;
  const float* gate = nullptr;
  // As op::Convolve has them, and only for places that are Listed.
  const float *scale = nullptr, *shift = nullptr, *addend = nullptr;
  float ceiling = HUGE_VALF;

  [[nodiscard]] MINNOW_INLINE Vec capped(Vec sum) const {
    return ceiling < sum ? splat<Vec>(ceiling) : sum;
  }

  // For one of the panels of a sum that is `depth` long.
  [[nodiscard]] MINNOW_INLINE Epilogue within(const Panel& panel, Index depth) const {
    Epilogue epilogue = panel.first + panel.depth == depth ? *this : Epilogue{resumes, bias};
    epilogue.resumes = resumes || panel.first > 0;
    return epilogue;
  }

  // For one vector of whole sums, which is at `place` in C.
  [[nodiscard]] MINNOW_INLINE Vec finish(Vec sum, Index column, Index place, int lanes) const {
    if (bias != nullptr) sum += load(bias + column, lanes);
    if (scale != nullptr) sum *= load(scale + column, lanes);
    if (shift != nullptr) sum += load(shift + column, lanes);
    if (addend != nullptr) sum += load(addend + place, lanes);
    if (relu) sum = capped(larger(sum, Vec{}));
    return gate == nullptr ? sum : (load(gate + place, lanes) > 0.0F ? sum : Vec{});
  }
};

// The two ways to find A and C. The element of A in row i, and at p within the panel, is at
// a[row(i) + along(p)]. That row of C starts at c[target(i)].
template <bool kTransposed>
struct Strided {
  const float* a;
  Index a_stride;
  float* c;
  Index c_stride;

  [[nodiscard]] MINNOW_INLINE Index row(Index i) const { return kTransposed ? i : i * a_stride; }
  [[nodiscard]] MINNOW_INLINE Index along(Index p) const { return kTransposed ? p * a_stride : p; }
  [[nodiscard]] MINNOW_INLINE Index target(Index i) const { return i * c_stride; }
};

struct Listed {
  const float* a;
  const Index *rows, *steps;
  float* c;
  const Index* targets;

  [[nodiscard]] MINNOW_INLINE Index row(Index i) const { return rows[i]; }
  [[nodiscard]] MINNOW_INLINE Index along(Index p) const { return steps[p]; }
  [[nodiscard]] MINNOW_INLINE Index target(Index i) const { return targets[i]; }
};

// Where the vectors of a panel lie. A last one that would stick out moves back over its neighbour,
// and both compute the same for the columns that they share. So a small B needs no packing.
template <int kVectors>
class Strips {
 public:
  MINNOW_INLINE explicit Strips(Index width) : width_(width) {}

  [[nodiscard]] MINNOW_INLINE Index start(Index v) const {
    return kOverlaps && v + 1 == kVectors ? width_ - kLanes : v * kLanes;
  }

  [[nodiscard]] MINNOW_INLINE int lanes(Index v) const {
    return kOverlaps || v + 1 < kVectors ? kLanes : lanes_for(width_ - v * kLanes);
  }

 private:
  static constexpr bool kOverlaps = kVectors > 1;
  Index width_;
};

// Not a bare array, to which GCC 8 can't bind a reference within a target region.
template <int kRows, int kVectors>
struct Tile {
  Vec rows[kRows][kVectors];
};

// Calls body(sum, row, column, lanes) for each vector of a tile.
template <int kRows, int kVectors, class Body>
MINNOW_INLINE __attribute__((flatten)) void for_tile(Tile<kRows, kVectors>& sums,
                                                     Strips<kVectors> strips, const Body& body) {
  MINNOW_UNROLL
  for (int r = 0; r < kRows; ++r) {
    MINNOW_UNROLL
    for (Index v = 0; v < kVectors; ++v) body(sums.rows[r][v], r, strips.start(v), strips.lanes(v));
  }
}

template <int kRows, int kVectors>
MINNOW_INLINE void clear_tile(Tile<kRows, kVectors>& sums) {
  for_tile(sums, Strips<kVectors>(0), [](Vec& sum, auto... /*place*/) { sum = Vec{}; });
}

template <int kRows, int kVectors, class Places>
MINNOW_INLINE void accumulate(const Places& places, const Panel& panel, Index row,
                              Tile<kRows, kVectors>& sums) {
  const Strips<kVectors> strips(panel.width);
  const float* a[kRows];
  MINNOW_UNROLL
  for (int r = 0; r < kRows; ++r) a[r] = places.a + places.row(row + r);
  for (Index p = 0; p < panel.depth; ++p) {
    const Index along = places.along(p);
    Vec b[kVectors];
    MINNOW_UNROLL
    for (Index v = 0; v < kVectors; ++v) b[v] = load(panel.b + p * panel.stride + strips.start(v));
    MINNOW_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec factor = splat<Vec>(a[r][along]);
      MINNOW_UNROLL
      for (int v = 0; v < kVectors; ++v) sums.rows[r][v] += factor * b[v];
    }
  }
}

// Epilogue the sums of the tile that starts at `row`, and stores them.
template <int kRows, int kVectors, class Places>
MINNOW_INLINE void store_tile(const Places& places, const Panel& panel, const Epilogue& epilogue,
                              Index row, Tile<kRows, kVectors>& sums) {
  const Strips<kVectors> strips(panel.width);
  float* const c = places.c + panel.column;
  const auto at = [&](int r, Index j) { return places.target(row + r) + j; };
  if (epilogue.resumes) {
    for_tile(sums, strips, [&](Vec& sum, int r, Index j, int n) { sum += load(c + at(r, j), n); });
  } else if (epilogue.bias != nullptr) {
    const float* bias = epilogue.bias + panel.column;
    for_tile(sums, strips, [=](Vec& sum, int /*r*/, Index j, int n) { sum += load(bias + j, n); });
  }
  if constexpr (std::is_same_v<Places, Listed>) {
    if (epilogue.scale != nullptr) {
      const float* scale = epilogue.scale + panel.column;
      for_tile(sums, strips,
               [=](Vec& sum, int /*r*/, Index j, int n) { sum *= load(scale + j, n); });
    }
    if (epilogue.shift != nullptr) {
      const float* shift = epilogue.shift + panel.column;
      for_tile(sums, strips,
               [=](Vec& sum, int /*r*/, Index j, int n) { sum += load(shift + j, n); });
    }
    if (epilogue.addend != nullptr) {
      const float* addend = epilogue.addend + panel.column;
      for_tile(sums, strips,
               [&](Vec& sum, int r, Index j, int n) { sum += load(addend + at(r, j), n); });
    }
    if (epilogue.ceiling < HUGE_VALF) {
      for_tile(sums, strips, [&](Vec& sum, auto... /*place*/) { sum = epilogue.capped(sum); });
    }
  }
  if (epilogue.relu) {
    for_tile(sums, strips, [](Vec& sum, auto... /*place*/) { sum = larger(sum, Vec{}); });
  }
  if (epilogue.gate != nullptr) {
    const float* gate = epilogue.gate + panel.column;
    for_tile(sums, strips, [&](Vec& sum, int r, Index j, int n) {
      sum = load(gate + at(r, j), n) > 0.0F ? sum : Vec{};
    });
  }
  for_tile(sums, strips, [&](Vec& sum, int r, Index j, int n) { store(c + at(r, j), n, sum); });
}

// Covers rows `begin` to `end` with tiles of kRows, and what remains with smaller ones.
template <int kRows, int kVectors, class Places>
MINNOW_OUTLINED void multiply_tiles(const Places& given, const Panel& panel,
                                    const Epilogue& epilogue, Index begin, Index end) {
  const Places places = given;
  // A tile of two rows waits on its own sums, so two of four beat one of six and one of two.
  const Index spared = kRows == 6 && (end - begin) % 6 == 2 ? 8 : 0;
  Coming next_a = begin == 0 ? panel.next_a : Coming{};
  Coming next_b = begin == 0 ? panel.next_b : Coming{};
  const Index pace = next_b.rows > 0 ? ceil_div(next_b.rows * kRows, end) : 0;
  for (; begin + kRows + spared <= end; begin += kRows) {
    next_a.fetch(kRows);
    next_b.fetch(pace);
    Tile<kRows, kVectors> sums;
    clear_tile(sums);
    // A tile of one line a row is over too soon to hide a wait for C.
    if (kVectors * kLanes <= 16 && epilogue.resumes) {
      MINNOW_UNROLL
      for (int r = 0; r < kRows; ++r)
        prefetch(places.c + places.target(begin + r) + panel.column, 1);
    }
    if (std::is_same_v<Places, Listed> && panel.fetches_a && begin + Index{2} * kRows <= end) {
      for (Index p = 0; p < panel.depth; p += kLineFloats) {
        MINNOW_UNROLL
        for (int r = kRows; r < 2 * kRows; ++r)
          prefetch_far(places.a + places.row(begin + r) + places.along(p), 1);
      }
    }
    accumulate(places, panel, begin, sums);
    store_tile(places, panel, epilogue, begin, sums);
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 4 ? 4 : kRows / 2;
    if (begin < end) multiply_tiles<kFewer, kVectors>(places, panel, epilogue, begin, end);
  }
}

template <int kVectors = kPanelVectors, class Places>
MINNOW_INLINE void multiply_panel(const Places& places, const Panel& panel,
                                  const Epilogue& epilogue, Index rows) {
  if constexpr (kVectors > 1) {
    if (panel.width <= Index{kVectors / 2} * kLanes) {
      return multiply_panel<kVectors / 2>(places, panel, epilogue, rows);
    }
  }
  multiply_tiles<tile_rows(kVectors), kVectors>(places, panel, epilogue, 0, rows);
}
