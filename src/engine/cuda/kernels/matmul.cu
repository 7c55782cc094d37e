// The matmul for batched models, for convolutions, and for GPUs without cuBLAS. A block makes a
// tile of the result, and each of its threads keeps a square of that in registers. Every sum runs
// from its first term to its last.
#include <climits>

#include "cuda/kernels/batched.cuh"

namespace minnow::cuda::grid {

constexpr int kSquare = 4;
constexpr int kSquares = kMatMulTile / kSquare;
constexpr int kTileFloats = kMatMulDepth * kMatMulPitch;
// A thread brings so many floats of each operand's tile.
constexpr int kShare = kMatMulTile * kMatMulDepth / kBlockThreads;
static_assert(kSquares * kSquares == kBlockThreads && kMatMulDepth * kMatMulDepth == kBlockThreads);

MINNOW_INLINE void finish(const Epilogue& o, Index i, Index column, float sum) {
  float value = sum + load_or(o.bias, column, 0);
  // Only a convolution has any of these.
  if ((o.scale.address | o.shift.address | o.addend.address) != 0) {
    value = value * load_or(o.scale, column, 1) + load_or(o.shift, column, 0);
    value += load_or(o.addend, i, 0);
  }
  if (o.relu) value = larger(value, 0.0F);
  if (given(o.gate) && !(load(o.gate, i) > 0)) value = 0;
  store(o.result, i, value);
}

// One thread's share in bringing an operand's tiles through registers into shared memory, where a
// tile has a row for each step of the sum. Neighbouring threads read neighbouring floats, whichever
// way the operand is stored.
class TileReader {
 public:
  // The tiles start at `first` of the operand's `size` rows or columns, and go to `place`.
  MINNOW_INLINE TileReader(const MatrixView& operand, Index batch, Index first, Index size,
                           int place) {
    const bool along_sum = operand.inner_step == 1;
    const int outer = along_sum ? threadIdx.x / kMatMulDepth : threadIdx.x % kMatMulTile;
    const int outer_gap = along_sum ? kBlockThreads / kMatMulDepth : 0;
    const int inner = along_sum ? threadIdx.x % kMatMulDepth : threadIdx.x / kMatMulTile;
    const int inner_gap = along_sum ? 0 : kBlockThreads / kMatMulTile;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) {
      const bool exists = first + outer + i * outer_gap < size;
      steps_ |= (exists ? inner + i * inner_gap : kMatMulDepth) << 8 * i;
    }
    const Index start = batch * operand.batch_step + (first + outer) * operand.outer_step +
                        inner * operand.inner_step;
    address_ = operand.values.address + start * sizeof(float);
    gap_bytes_ = (outer_gap * operand.outer_step + inner_gap * operand.inner_step) * sizeof(float);
    tile_bytes_ = kMatMulDepth * operand.inner_step * sizeof(float);
    place_ = place + inner * kMatMulPitch + outer;
    along_sum_ = along_sum;
  }

  // Of the next tile, which has `depth` steps.
  MINNOW_INLINE void fetch(int depth) {
    std::uint64_t address = address_;
    // Each byte keeps its top bit if its step is within the depth.
    const unsigned inside = (0x7FU + depth) * 0x01010101U - steps_;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i, address += gap_bytes_) {
      held_[i] = (inside & 0x80U << 8 * i) != 0 ? load(Floats{address}, 0) : 0.0F;
    }
    address_ += tile_bytes_;
  }

  // Each branch has a constant gap, so its addresses take no registers.
  MINNOW_INLINE void share() const {
    if (along_sum_) return share<kBlockThreads / kMatMulDepth>();
    share<kBlockThreads / kMatMulTile * kMatMulPitch>();
  }

 private:
  template <int kGap>
  MINNOW_INLINE void share() const {
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) store_shared(place_ + i * kGap, held_[i]);
  }

  // Of its floats within a tile, in a byte each to spare registers. One past the operand's edge has
  // none.
  unsigned steps_ = 0;
  std::uint64_t address_, gap_bytes_, tile_bytes_;
  int place_;
  bool along_sum_;
  float held_[kShare];
};

// An output's window or a float within a patch, as its share of a place in the images.
struct Offset {
  int floats, row, column;
};

MINNOW_INLINE Offset window_of(const Window& w, unsigned output) {
  const unsigned line = output / w.across.output;
  const unsigned image = line / w.down.output;
  const int row = w.down.source(line - image * w.down.output, 0);
  const int column = w.across.source(output - line * w.across.output, 0);
  return {static_cast<int>(((image * w.down.input + row) * w.across.input + column) * w.channels),
          row, column};
}

MINNOW_INLINE Offset within_patch(const Window& w, unsigned place) {
  const unsigned tap = place / w.channels;
  const unsigned line = tap / w.across.size;
  const int row = line * w.down.dilation;
  const int column = (tap - line * w.across.size) * w.across.dilation;
  return {static_cast<int>((row * w.across.input + column - tap) * w.channels + place), row,
          column};
}

// As TileReader, for a matrix with a patch in each row, or if `kTransposed`, in each column. A
// thread reads one step of several lines, and its neighbours the next floats of those patches.
template <bool kTransposed>
class PatchReader {
 public:
  MINNOW_INLINE PatchReader(const ConvolutionArgs& o, Index batch, Index first, Index size)
      : o_(o), next_(static_cast<unsigned>(batch * o.matmul.depth) + step()) {
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) {
      const unsigned number = static_cast<unsigned>(first) + line(i);
      lines_[i] = kTransposed ? within_patch(o.window, number) : window_of(o.window, number);
      if (number >= size) lines_[i].row = kNowhere;
    }
  }

  MINNOW_INLINE void fetch(int depth) {
    const Window& w = o_.window;
    const Offset own = kTransposed ? window_of(w, next_) : within_patch(w, next_);
    const unsigned height = step() < depth ? w.down.input : 0;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) {
      // A place before the start becomes a large one.
      const unsigned row = static_cast<unsigned>(lines_[i].row) + own.row;
      const unsigned column = lines_[i].column + own.column;
      const bool is_inside = row < height && column < static_cast<unsigned>(w.across.input);
      held_[i] = is_inside ? load(o_.matmul.a.values, lines_[i].floats + own.floats) : 0.0F;
    }
    next_ += kMatMulDepth;
  }

  MINNOW_INLINE void share() const {
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) store_shared(step() * kMatMulPitch + line(i), held_[i]);
  }

 private:
  static constexpr int kNowhere = INT_MIN;

  static MINNOW_INLINE int step() {
    return kTransposed ? threadIdx.x / kMatMulDepth : threadIdx.x % kMatMulDepth;
  }
  static MINNOW_INLINE int line(int i) {
    return (kTransposed ? threadIdx.x % kMatMulDepth : threadIdx.x / kMatMulDepth) +
           i * kMatMulDepth;
  }

  const ConvolutionArgs& o_;
  unsigned next_;
  Offset lines_[kShare];
  float held_[kShare];
};

// As TileReader, for a convolution's kernel with the matrix of each tap transposed. The window is
// that of the gradient, whose channels are the filters.
class TapReader {
 public:
  MINNOW_INLINE TapReader(const ConvolutionArgs& o, Index first, Index size)
      : o_(o), first_(static_cast<int>(first) + threadIdx.x / kMatMulDepth), size_(size) {}

  MINNOW_INLINE void fetch(int depth) {
    const unsigned filters = o_.window.channels;
    const unsigned start = (next_ / filters * (size_ - 1) + first_) * filters + next_;
    const int end = threadIdx.x % kMatMulDepth < depth ? size_ : 0;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) {
      const bool is_inside = first_ + i * kMatMulDepth < end;
      held_[i] = is_inside ? load(o_.matmul.b.values, start + i * kMatMulDepth * filters) : 0.0F;
    }
    next_ += kMatMulDepth;
  }

  MINNOW_INLINE void share() const {
    const int place =
        kTileFloats + threadIdx.x % kMatMulDepth * kMatMulPitch + threadIdx.x / kMatMulDepth;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) store_shared(place + i * kMatMulDepth, held_[i]);
  }

 private:
  const ConvolutionArgs& o_;
  int first_, size_;
  unsigned next_ = threadIdx.x % kMatMulDepth;
  float held_[kShare];
};

// A warp has 4 by 8 of the tile's squares, so beside a result of few columns whole warps rest.
MINNOW_INLINE unsigned square_row() { return threadIdx.x / 8 % kSquares; }
MINNOW_INLINE unsigned square_column() {
  return threadIdx.x / (8 * kSquares) * 8 + threadIdx.x % 8;
}

MINNOW_INLINE void add_step(float (&sums)[kSquare][kSquare], int step) {
  const int line = step * (kMatMulPitch / kSquare);
  const auto a = load_shared<Quad>(line + square_row());
  const auto b = load_shared<Quad>(kTileFloats / kSquare + line + square_column());
  MINNOW_UNROLL
  for (int i = 0; i < kSquare * kSquare; ++i) {
    sums[i / kSquare][i % kSquare] += a.values[i / kSquare] * b.values[i % kSquare];
  }
}

MINNOW_INLINE int steps_within(Index left) {
  return static_cast<int>(left < kMatMulDepth ? left : kMatMulDepth);
}

// The slice's items are tiles, by rows within each matrix of the batch, and there is a block for
// each. read_a(batch, first, size) and read_b() give the readers of the operands.
template <class ReadA, class ReadB>
MINNOW_INLINE void multiply_tile(const MatMulArgs& o, const Slice& slice, const ReadA& read_a,
                                 const ReadB& read_b) {
  const Index m = o.epilogue.rows;
  const Index n = o.epilogue.columns;
  const Index tile = slice.first_item + blockIdx.x;
  const Index tiles_across = (n + kMatMulTile - 1) / kMatMulTile;
  const Index tiles_down = (m + kMatMulTile - 1) / kMatMulTile;
  // Registers are short, so only these are kept through the loop.
  const auto batch = static_cast<unsigned>(tile / tiles_across / tiles_down);
  const auto tile_row = static_cast<unsigned>(tile / tiles_across % tiles_down);
  const auto tile_column = static_cast<unsigned>(tile % tiles_across);
  const Index top = Index{tile_row} * kMatMulTile;
  const Index left = Index{tile_column} * kMatMulTile;
  const bool has_results = square_row() * kSquare < m - top && square_column() * kSquare < n - left;

  auto a = read_a(batch, top, m);
  auto b = read_b(batch, left, n);
  float sums[kSquare][kSquare] = {};
  Index remaining = batch + 1 == o.batches ? o.last_depth : o.depth;
  a.fetch(steps_within(remaining));
  b.fetch(steps_within(remaining));
  while (remaining > 0) {
    const int steps = steps_within(remaining);
    remaining -= steps;
    a.share();
    b.share();
    barrier();
    // The next tiles arrive while these are multiplied.
    a.fetch(steps_within(remaining));
    b.fetch(steps_within(remaining));
    if (has_results && steps == kMatMulDepth) {
      MINNOW_UNROLL
      for (int p = 0; p < kMatMulDepth; ++p) add_step(sums, p);
    } else if (has_results) {
#pragma unroll 1
      for (int p = 0; p < steps; ++p) add_step(sums, p);
    }
    barrier();
  }
  if (!has_results) return;
  const Epilogue epilogue = o.epilogue;
  MINNOW_UNROLL
  for (int i = 0; i < kSquare * kSquare; ++i) {
    const Index row = top + (square_row() * kSquare + i / kSquare);
    const Index column = left + (square_column() * kSquare + i % kSquare);
    if (row >= epilogue.rows || column >= epilogue.columns) continue;
    const Index place = (batch * epilogue.rows + row) * epilogue.columns + column;
    finish(epilogue, place, column, sums[i / kSquare][i % kSquare]);
  }
}

MINNOW_INLINE auto tiles_of(const MatrixView& operand, int place) {
  return [&operand, place](Index batch, Index first, Index size) {
    return TileReader(operand, batch, first, size, place);
  };
}

template <bool kTransposed>
MINNOW_INLINE auto patches_of(const ConvolutionArgs& o) {
  return [&o](Index batch, Index first, Index size) {
    return PatchReader<kTransposed>(o, batch, first, size);
  };
}

MINNOW_BATCHED_KERNEL(matmul, args) {
  const MatMulArgs& o = args.operation;
  multiply_tile(o, args.slice, tiles_of(o.a, 0), tiles_of(o.b, kTileFloats));
}

MINNOW_KERNEL(convolve, args) {
  const ConvolutionArgs& o = args.operation;
  multiply_tile(o.matmul, args.slice, patches_of<false>(o), tiles_of(o.matmul.b, kTileFloats));
}

MINNOW_KERNEL(convolve_transposed, args) {
  const ConvolutionArgs& o = args.operation;
  multiply_tile(
      o.matmul, args.slice, patches_of<false>(o),
      [&](Index /*batch*/, Index first, Index size) { return TapReader(o, first, size); });
}

MINNOW_KERNEL(kernel_gradient, args) {
  const ConvolutionArgs& o = args.operation;
  multiply_tile(o.matmul, args.slice, patches_of<true>(o), tiles_of(o.matmul.b, kTileFloats));
}

MINNOW_BATCHED_KERNEL(finish_matmul, args) {
  const Epilogue& o = args.epilogue;
  for_cells(o.rows, o.columns, [&](Index i, Index /*row*/, Index column) {
    float sum = load(args.parts, i);
    for (Index part = 1; part < args.count; ++part) {
      sum += load(args.parts, part * o.rows * o.columns + i);
    }
    finish(o, i, column, sum);
  });
}

}  // namespace minnow::cuda::grid
