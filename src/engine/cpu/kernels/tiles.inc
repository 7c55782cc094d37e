// What every product is made of. A panel of B, a few vectors wide, is packed into the first-level
// cache. Tiles of C then stay in registers while elements of A are broadcast against it. Each
// panel's part of a sum starts from zero, which keeps the rounding error of long sums down.

constexpr Index kPanelWidth = Index{kPanelVectors} * kLanes;
constexpr Index kPanelFloats = 8192;
constexpr Index kPanelDepth = 256;
// Few enough rows of A to stay in the second-level cache from one panel to the next.
constexpr Index kBlockRows = 192;
// A multiple of the rows of every tile.
constexpr Index kWholeTiles = 24;
// Fewer multiplications than this take less time than meeting another thread.
constexpr Index kParallelWork = Index{1} << 19;

// A tile's sums, one row of the panel and one element of A must all fit in the registers.
constexpr int tile_rows(int vectors) { return vectors > 2 ? 6 : kTileRows; }

// The matrix B, which has `depth` rows. A transposed one is stored as its transpose.
struct Factor {
  const float* values;
  Index stride, depth;
  bool transposed = false;
};

// The part of a product that one packed panel serves.
struct Panel {
  Index column, width;
  Index first, depth;  // along k
  const float* b;
  Index stride;
};

// What is added to a tile, and what is then done to it. `bias` and `gate` are laid out as a row of
// C and as C.
struct Ends {
  bool resumes;  // so that what C holds is added, in place of the bias
  const float* bias = nullptr;
  bool rectify = false;
  const float* gate = nullptr;
  // As op::Convolve has them, and only for places that are Listed.
  const float *scale = nullptr, *shift = nullptr, *addend = nullptr;

  // For one of the panels of a sum that is `depth` long.
  [[nodiscard]] MINNOW_INLINE Ends within(const Panel& panel, Index depth) const {
    Ends ends = panel.first + panel.depth == depth ? *this : Ends{resumes, bias};
    ends.resumes = resumes || panel.first > 0;
    return ends;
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

// Calls body(sum, row, column, lanes) for each vector of a tile.
template <int kRows, int kVectors, class Body>
MINNOW_INLINE __attribute__((flatten)) void for_tile(Vec (&sums)[kRows][kVectors], int last_lanes,
                                                     const Body& body) {
  MINNOW_UNROLL
  for (int r = 0; r < kRows; ++r) {
    MINNOW_UNROLL
    for (Index v = 0; v < kVectors; ++v) {
      body(sums[r][v], r, v * kLanes, v + 1 < kVectors ? kLanes : last_lanes);
    }
  }
}

template <int kRows, int kVectors, class Places>
MINNOW_INLINE void accumulate(const Places& places, const Panel& panel, Index row,
                              Vec (&sums)[kRows][kVectors]) {
  const float* a[kRows];
  MINNOW_UNROLL
  for (int r = 0; r < kRows; ++r) a[r] = places.a + places.row(row + r);
  for (Index p = 0; p < panel.depth; ++p) {
    const Index along = places.along(p);
    Vec b[kVectors];
    MINNOW_UNROLL
    for (Index v = 0; v < kVectors; ++v) b[v] = load(panel.b + p * panel.stride + v * kLanes);
    MINNOW_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec factor = splat<Vec>(a[r][along]);
      MINNOW_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] += factor * b[v];
    }
  }
}

// Covers rows `begin` to `end` with tiles of kRows, and what remains with smaller ones.
template <int kRows, int kVectors, class Places>
void multiply_tiles(const Places& given, const Panel& panel, const Ends& ends, Index begin,
                    Index end) {
  const Places places = given;
  const int last = lanes_for(panel.width - Index{kVectors - 1} * kLanes);
  float* const c = places.c + panel.column;
  for (; begin + kRows <= end; begin += kRows) {
    const auto at = [&](int r, Index j) { return places.target(begin + r) + j; };
    Vec sums[kRows][kVectors];
    for_tile(sums, last, [](Vec& sum, auto... /*place*/) { sum = Vec{}; });
    accumulate(places, panel, begin, sums);
    if (ends.resumes) {
      for_tile(sums, last, [&](Vec& sum, int r, Index j, int n) { sum += load(c + at(r, j), n); });
    } else if (ends.bias != nullptr) {
      const float* bias = ends.bias + panel.column;
      for_tile(sums, last, [=](Vec& sum, int /*r*/, Index j, int n) { sum += load(bias + j, n); });
    }
    if constexpr (std::is_same_v<Places, Listed>) {
      if (ends.scale != nullptr) {
        const float* scale = ends.scale + panel.column;
        const float* shift = ends.shift + panel.column;
        for_tile(sums, last, [=](Vec& sum, int /*r*/, Index j, int n) {
          sum = sum * load(scale + j, n) + load(shift + j, n);
        });
      }
      if (ends.addend != nullptr) {
        const float* addend = ends.addend + panel.column;
        for_tile(sums, last,
                 [&](Vec& sum, int r, Index j, int n) { sum += load(addend + at(r, j), n); });
      }
    }
    if (ends.rectify) {
      for_tile(sums, last, [](Vec& sum, auto... /*place*/) { sum = larger(sum, Vec{}); });
    }
    if (ends.gate != nullptr) {
      const float* gate = ends.gate + panel.column;
      for_tile(sums, last, [&](Vec& sum, int r, Index j, int n) {
        sum = load(gate + at(r, j), n) > 0.0F ? sum : Vec{};
      });
    }
    for_tile(sums, last, [&](Vec& sum, int r, Index j, int n) { store(c + at(r, j), n, sum); });
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 4 ? 4 : kRows / 2;
    if (begin < end) multiply_tiles<kFewer, kVectors>(places, panel, ends, begin, end);
  }
}

template <int kVectors = kPanelVectors, class Places>
MINNOW_INLINE void multiply_panel(const Places& places, const Panel& panel, const Ends& ends,
                                  Index rows) {
  if constexpr (kVectors > 1) {
    if (panel.width <= Index{kVectors / 2} * kLanes) {
      return multiply_panel<kVectors / 2>(places, panel, ends, rows);
    }
  }
  multiply_tiles<tile_rows(kVectors), kVectors>(places, panel, ends, 0, rows);
}

// Of the widest panel whose every vector these columns reach.
MINNOW_INLINE Index panel_width(Index columns) {
  Index width = kPanelWidth;
  while (width > kLanes && columns <= width - kLanes) width /= 2;
  return std::min(width, columns);
}

template <int kVectors = kPanelVectors>
void pack_rows(const Factor& b, const Panel& panel, float* packed) {
  if constexpr (kVectors > 1) {
    if (panel.stride < Index{kVectors} * kLanes) return pack_rows<kVectors / 2>(b, panel, packed);
  }
  const Index stride = b.stride;
  const float* from = b.values + panel.first * stride + panel.column;
  const int last = lanes_for(panel.width - Index{kVectors - 1} * kLanes);
  for (Index p = panel.depth; p > 0; --p, from += stride, packed += Index{kVectors} * kLanes) {
    MINNOW_UNROLL
    for (Index v = 0; v < kVectors; ++v) {
      store(packed + v * kLanes, kLanes, load(from + v * kLanes, v + 1 < kVectors ? kLanes : last));
    }
  }
}

// Fills whole squares, so it may write rows past the panel's depth.
void pack_transposed(const Factor& b, const Panel& panel, float* packed) {
  const Index stride = b.stride;
  const Index packed_stride = panel.stride;
  for (Index j = 0; j < panel.width; j += kLanes) {
    const float* from = b.values + (panel.column + j) * stride + panel.first;
    const int rows = lanes_for(panel.width - j);
    for_vectors(0, panel.depth, [=](Index p, int lanes) {
      Vec square[kLanes];
      MINNOW_UNROLL
      for (int r = 0; r < kLanes; ++r) {
        square[r] = r < rows ? load(from + r * stride + p, lanes) : Vec{};
      }
      transpose(square);
      MINNOW_UNROLL
      for (int r = 0; r < kLanes; ++r)
        store(packed + (p + r) * packed_stride + j, kLanes, square[r]);
    });
  }
}

// Calls body(panel) for the panels of `b` from `column` up to `end`, which `rows` of A will read.
template <class Body>
MINNOW_INLINE void for_panels(const Factor& b, Index column, Index end, Index rows,
                              const Body& body) {
  alignas(64) float packed[kPanelFloats];
  for (Index width = 0; column < end; column += width) {
    width = panel_width(end - column);
    const Index stride = round_up(width, kLanes);
    // Packing would only double the work if a single tile reads the panel, or if it lies as one.
    const bool in_place = !b.transposed && width == stride && (rows <= 6 || b.stride == stride);
    Index depth = b.depth;
    if (depth > kPanelFloats / kPanelWidth || depth > kPanelDepth) {
      const Index deepest = std::min(kPanelFloats / stride, kPanelDepth);
      depth = round_up(ceil_div(depth, ceil_div(depth, deepest)), kLanes);
    }
    for (Index first = 0; first < b.depth; first += depth) {
      Panel panel{column, width, first, std::min(depth, b.depth - first), packed, stride};
      if (in_place) {
        panel.b = b.values + first * b.stride + column;
        panel.stride = b.stride;
      } else if (b.transposed) {
        pack_transposed(b, panel, packed);
      } else {
        pack_rows(b, panel, packed);
      }
      body(panel);
    }
  }
}

// The rows and columns of C that one task makes.
struct Block {
  Index row, rows, column, end_column;
};

// Cuts C into blocks of even height.
class Blocks {
 public:
  MINNOW_INLINE Blocks(Index m, Index n)
      : m_(m),
        n_(n),
        height_(m <= kBlockRows ? m : round_up(ceil_div(m, ceil_div(m, kBlockRows)), kWholeTiles)),
        panels_(ceil_div(n, kPanelWidth)) {}

  [[nodiscard]] MINNOW_INLINE Index count() const { return ceil_div(m_, height_) * panels_; }

  MINNOW_INLINE Block operator[](Index number) const {
    const Index row = number / panels_ * height_;
    const Index column = number % panels_ * kPanelWidth;
    return {row, std::min(height_, m_ - row), column, std::min(n_, column + kPanelWidth)};
  }

 private:
  Index m_, n_, height_, panels_;
};

MINNOW_INLINE int threads_for(const Context& context, Index results, Index depth) {
  return results >= ceil_div(kParallelWork, depth) ? context.threads : 1;
}

// Keeps a null pointer null.
MINNOW_INLINE const float* optional(Floats values, Index offset = 0) {
  return values ? host(values) + offset : nullptr;
}
