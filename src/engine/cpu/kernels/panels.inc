// How a matmul is cut into blocks and panels, and how those are packed.

constexpr Index kPanelFloats = 8192;
constexpr Index kPanelDepth = 256;
constexpr Index kNearFloats = Index{1} << 17;
// Few enough rows of A to stay in the second-level cache from one panel to the next.
constexpr Index kBlockRows = 192;
// A multiple of the rows of every tile.
constexpr Index kWholeTiles = 24;
// Fewer multiplications than this take less time than two threads need to meet.
constexpr Index kParallelWork = Index{1} << 19;

// The matrix B, which has `depth` rows. A transposed one is stored as its transpose.
struct Matrix {
  const float* values;
  Index stride, depth;
  bool transposed = false;
  // Its rows lie close together, and are whole vectors.
  bool is_packed = false;
  // It is part of one that is too large for the second-level cache.
  bool is_far = false;

  // Cuts the depth evenly.
  [[nodiscard]] MINNOW_INLINE Index panel_depth(Index panel_stride) const {
    if (depth <= kPanelDepth && depth * panel_stride <= kPanelFloats) return depth;
    const Index most = std::min(kPanelFloats / panel_stride, kPanelDepth);
    return round_up(ceil_div(depth, ceil_div(depth, most)), kLanes);
  }

  // What is most likely read after `panel`: the next one down, or else across, or else the rows
  // that follow these.
  [[nodiscard]] MINNOW_INLINE Coming after(const Panel& panel, Index end) const {
    if (!is_far) return {};
    Index first = panel.first + panel.depth;
    Index column = panel.column;
    if (first == depth && column + panel.width < end) first = 0, column += panel.width;
    if (transposed) return {values + column * stride + first, panel.width, panel.depth, stride};
    return {values + first * stride + column, panel.depth, panel.width, stride};
  }

  [[nodiscard]] MINNOW_INLINE Matrix rows(Index first, Index count) const {
    return {values + first * (transposed ? 1 : stride), stride, count, transposed, false, is_far};
  }
};

// Of the widest panel whose every vector these columns reach.
MINNOW_INLINE Index panel_width(Index columns) {
  Index width = kPanelWidth;
  while (width > kLanes && columns <= width - kLanes) width /= 2;
  return std::min(width, columns);
}

template <int kVectors = kPanelVectors>
void pack_rows(const Matrix& b, const Panel& panel, float* packed) {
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

MINNOW_INLINE void transpose_square(const float* from, Index from_stride, int rows, int lanes,
                                    float* to, Index to_stride) {
  Vec square[kLanes];
  MINNOW_UNROLL
  for (int r = 0; r < kLanes; ++r)
    square[r] = r < rows ? load(from + r * from_stride, lanes) : Vec{};
  transpose(square);
  MINNOW_UNROLL
  for (int r = 0; r < kLanes; ++r) store(to + r * to_stride, kLanes, square[r]);
}

// Fills whole squares, so it may write rows past the panel's depth. Where there is room, the last
// square each way moves back over its neighbour.
void pack_transposed(const Matrix& b, const Panel& given, float* packed) {
  const Panel panel = given;
  const Index stride = b.stride;
  const float* from = b.values + panel.column * stride + panel.first;
  const bool roomy = panel.width >= kLanes && panel.depth >= kLanes;
  for (Index j = 0; j < panel.width; j += kLanes) {
    for (Index p = 0; p < panel.depth; p += kLanes) {
      if (roomy) {
        const Index column = std::min(j, panel.width - kLanes);
        const Index row = std::min(p, panel.depth - kLanes);
        transpose_square(from + column * stride + row, stride, kLanes, kLanes,
                         packed + row * panel.stride + column, panel.stride);
      } else {
        transpose_square(from + j * stride + p, stride, lanes_for(panel.width - j),
                         lanes_for(panel.depth - p), packed + p * panel.stride + j, panel.stride);
      }
    }
  }
}

// Calls body(panel) for the panels of `b` from `column` up to `end`, which `rows` of A will read.
template <class Body>
MINNOW_INLINE void for_panels(const Matrix& b, Index column, Index end, Index rows,
                              const Body& body) {
  alignas(64) float packed[kPanelFloats];
  for (Index width = 0; column < end; column += width) {
    width = panel_width(end - column);
    const Index stride = round_up(width, kLanes);
    const bool readable = !b.transposed && width >= kLanes;
    // Packing would only add work if a single tile reads the panel, or if it lies close together.
    const bool in_place =
        b.is_packed ||
        (readable && (rows <= 6 || b.stride == stride || b.stride * b.depth <= kPanelFloats / 2));
    const Index depth = b.panel_depth(stride);
    for (Index first = 0; first < b.depth; first += depth) {
      Panel panel{column, width, first, std::min(depth, b.depth - first), packed, stride};
      panel.next_b = b.after(panel, end);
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

// Cuts C into blocks of even height: as few as the cache allows, or enough for the threads.
class Blocks {
 public:
  MINNOW_INLINE Blocks(Index m, Index n, Index width, Index least_count)
      : m_(m),
        n_(n),
        width_(width),
        bands_(ceil_div(m, kWholeTiles)),
        across_(ceil_div(n, width)),
        down_(std::clamp(ceil_div(least_count, across_), ceil_div(m, kBlockRows), bands_)) {}

  [[nodiscard]] MINNOW_INLINE Index count() const { return down_ * across_; }

  MINNOW_INLINE Block operator[](Index number) const {
    const Index place = number / across_;
    const Index row = bands_ * place / down_ * kWholeTiles;
    const Index end = std::min(m_, bands_ * (place + 1) / down_ * kWholeTiles);
    const Index column = number % across_ * width_;
    return {row, end - row, column, std::min(n_, column + width_)};
  }

 private:
  Index m_, n_, width_, bands_, across_, down_;
};

MINNOW_INLINE int threads_for(const Context& context, Index results, Index depth) {
  if (results * depth < kParallelWork) return 1;
  const Index shares = 2 * results / ceil_div(kParallelWork, depth);
  return static_cast<int>(std::clamp<Index>(shares, 1, context.threads));
}

// Keeps a null pointer null.
MINNOW_INLINE const float* optional(Floats values, Index offset = 0) {
  return values ? host(values) + offset : nullptr;
}
