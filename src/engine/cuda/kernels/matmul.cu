// The matmul for batched models, and for GPUs without cuBLAS. A block makes a tile of the result,
// and each of its threads keeps a square of that in registers. Every sum runs from its first term
// to its last.
#include "cuda/kernels/batched.cuh"

namespace minnow::cuda::grid {

constexpr int kSquare = 4;
constexpr int kSquares = kMatMulTile / kSquare;
constexpr int kTileFloats = kMatMulDepth * kMatMulPitch;
static_assert(kSquares * kSquares == kBlockThreads);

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
      steps_[i] = first + outer + i * outer_gap < size ? inner + i * inner_gap : kMatMulDepth;
    }
    const Index start = batch * operand.batch_step + (first + outer) * operand.outer_step +
                        inner * operand.inner_step;
    address_ = operand.values.address + start * sizeof(float);
    gap_bytes_ = (outer_gap * operand.outer_step + inner_gap * operand.inner_step) * sizeof(float);
    tile_bytes_ = kMatMulDepth * operand.inner_step * sizeof(float);
    place_ = place + inner * kMatMulPitch + outer;
    place_gap_ = inner_gap * kMatMulPitch + outer_gap;
  }

  // Of the next tile, which has `depth` steps.
  MINNOW_INLINE void fetch(int depth) {
    std::uint64_t address = address_;
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i, address += gap_bytes_) {
      held_[i] = steps_[i] < depth ? load(Floats{address}, 0) : 0.0F;
    }
    address_ += tile_bytes_;
  }

  MINNOW_INLINE void share() const {
    MINNOW_UNROLL
    for (int i = 0; i < kShare; ++i) store_shared(place_ + i * place_gap_, held_[i]);
  }

 private:
  static constexpr int kShare = kMatMulTile * kMatMulDepth / kBlockThreads;

  int steps_[kShare];  // of its floats within a tile. One past the operand's edge has none.
  std::uint64_t address_, gap_bytes_, tile_bytes_;
  int place_, place_gap_;
  float held_[kShare];
};

struct alignas(16) Side {
  float values[kSquare];
};

MINNOW_INLINE void add_step(float (&sums)[kSquare][kSquare], int step) {
  const int line = step * (kMatMulPitch / kSquare);
  const auto a = load_shared<Side>(line + threadIdx.x / kSquares);
  const auto b = load_shared<Side>(kTileFloats / kSquare + line + threadIdx.x % kSquares);
  MINNOW_UNROLL
  for (int i = 0; i < kSquare * kSquare; ++i) {
    sums[i / kSquare][i % kSquare] += a.values[i / kSquare] * b.values[i % kSquare];
  }
}

MINNOW_INLINE int steps_within(Index left) {
  return static_cast<int>(left < kMatMulDepth ? left : kMatMulDepth);
}

// Its items are tiles, by rows within each matrix of the batch, and there is a block for each.
MINNOW_BATCHED_KERNEL(matmul, args) {
  const MatMulArgs& o = args.operation;
  const Index m = o.epilogue.rows;
  const Index n = o.epilogue.columns;
  const Index tile = args.slice.first_item + blockIdx.x;
  const Index tiles_across = (n + kMatMulTile - 1) / kMatMulTile;
  const Index tiles_down = (m + kMatMulTile - 1) / kMatMulTile;
  const Index batch = tile / tiles_across / tiles_down;
  // Registers are short in the batched form, so only these are kept through the loop.
  const auto tile_row = static_cast<unsigned>(tile / tiles_across % tiles_down);
  const auto tile_column = static_cast<unsigned>(tile % tiles_across);
  const Index top = Index{tile_row} * kMatMulTile;
  const Index left = Index{tile_column} * kMatMulTile;
  const unsigned down = threadIdx.x / kSquares * kSquare;
  const unsigned across = threadIdx.x % kSquares * kSquare;
  const bool has_results = down < m - top && across < n - left;

  TileReader a(o.a, batch, top, m, 0);
  TileReader b(o.b, batch, left, n, kTileFloats);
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
    const Index row = top + (down + i / kSquare);
    const Index column = left + (across + i % kSquare);
    if (row >= epilogue.rows || column >= epilogue.columns) continue;
    const Index place = (batch * epilogue.rows + row) * epilogue.columns + column;
    finish(epilogue, place, column, sums[i / kSquare][i % kSquare]);
  }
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
