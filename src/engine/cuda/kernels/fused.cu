// The fused kernel: each block takes one model through many batches, by interpreting its plans.
// device/fused.h describes what it reads.
#include "cuda/kernels/block.cuh"

namespace minnow::cuda::block {

#include "cuda/kernels/feed.inc"
#include "cuda/kernels/primitives.inc"
#include "cuda/kernels/training.inc"

MINNOW_INLINE void run(const op::Elementwise& o, const Step& step) {
  interpret_range(o, step, 0, o.extents[0] * o.extents[1] * o.extents[2] * o.extents[3]);
}

MINNOW_INLINE void run(const op::Scan& o, const Step& /*step*/) { scan_range(o, 0, o.size); }

MINNOW_INLINE void run(const op::Argsort& o, const Step& /*step*/) {
  for (int width = kFirstSortedRun;; width *= 2) {
    for_elements(o.rows * o.columns, [&](Index i) { sort_element(o, width, i); });
    if (width >= o.columns) return;
    barrier();
  }
}

MINNOW_INLINE void run(const op::ScatterAdd& o, const Step& /*step*/) {
  const op::Indexing& at = o.indexing;
  const int buckets = scatter_buckets(at);
  for_elements(at.outer * at.size * at.inner, [&](Index i) { store(o.table, i, 0.0F); });
  barrier();
  for_elements(at.outer * buckets * at.inner,
               [&](Index item) { scatter_item(o, buckets, item, 0, at.count); });
}

// A thread makes four elements of one column, so each element of b that it loads is used four
// times.
MINNOW_INLINE void run(const op::MatMul& o, const Step& /*step*/) {
  constexpr Index kTile = 4;
  const auto m = static_cast<Index>(o.m);
  const auto n = static_cast<Index>(o.n);
  const auto k = static_cast<Index>(o.k);
  const Index tiles = (m + kTile - 1) / kTile;
  const Index a_step = o.transpose_a ? m : 1;
  const Index b_step = o.transpose_b ? 1 : n;
  for_cells(o.batches * tiles, n, [&](Index /*i*/, Index line, Index column) {
    const Index batch = o.batches == 1 ? 0 : line / tiles;
    const Index tile = line - batch * tiles;
    const float bias = load_or(o.bias, column, 0);
    Index a_starts[kTile];
    float sums[kTile];
    MINNOW_UNROLL
    for (Index r = 0; r < kTile; ++r) {
      const Index row = tile + r * tiles < m ? tile + r * tiles : tile;
      a_starts[r] = batch * static_cast<Index>(o.a_stride) + (o.transpose_a ? row : row * k);
      sums[r] = bias;
    }
    const Index b_start =
        batch * static_cast<Index>(o.b_stride) + (o.transpose_b ? column * k : column);
    // Columns that lie an even distance apart share banks, unless each starts its sum elsewhere.
    Index p = o.transpose_b && k % 2 == 0 ? column % k : 0;
    for (Index left = k; left > 0; --left, p = p + 1 == k ? 0 : p + 1) {
      const float b = load(o.b, b_start + p * b_step);
      MINNOW_UNROLL
      for (Index r = 0; r < kTile; ++r) sums[r] += load(o.a, a_starts[r] + p * a_step) * b;
    }
    MINNOW_UNROLL
    for (Index r = 0; r < kTile; ++r) {
      if (tile + r * tiles >= m) break;
      const Index i = (batch * m + tile + r * tiles) * n + column;
      const float value = o.relu ? larger(sums[r], 0.0F) : sums[r];
      store(o.c, i, load_or(o.gate, i, 1) > 0 ? value : 0.0F);
    }
  });
}

template <class Operation>
MINNOW_INLINE void run_next(Cursor& program, const Step& step) {
  // A list of instructions is read where it lies, since a copy would go to local memory.
  if constexpr (std::is_same_v<Operation, op::Elementwise>) {
    run(*reinterpret_cast<const Operation*>(program.skip<Operation>(1).address), step);
  } else {
    run(program.take<Operation>(), step);
  }
}

// The switch is the same for every thread of the block. An operation of the list that has no run()
// does not compile.
MINNOW_INLINE void execute(Cursor& program, const Step& step) {
#define MINNOW_ENUMERATE(Operation, name) name,
#define MINNOW_CASE(Operation, name) \
  case Opcode::name: return run_next<op::Operation>(program, step);
  enum class Opcode : std::uint64_t { MINNOW_FUSED_OPS(MINNOW_ENUMERATE) };
  switch (program.take<Opcode>()) { MINNOW_FUSED_OPS(MINNOW_CASE) }
#undef MINNOW_CASE
#undef MINNOW_ENUMERATE
  trap();
}

MINNOW_KERNEL(fused, jobs) {
  const FusedJob job = cuda::load(jobs, blockIdx.x);
  const Floats fast{kFastMemoryStart};
  for_elements(job.loaded + job.cleared,
               [&](Index i) { store(fast, i, i < job.loaded ? cuda::load(job.state, i) : 0.0F); });
  Cursor queue{job.steps};
  for (Index done = 0; done < job.step_count; ++done) {
    const auto batch = queue.take<FusedStep>();
    if (batch.resets_totals != 0) {
      for_elements(job.total_count, [&](Index i) { store(job.totals, i, 0.0); });
    }
    feed(batch, queue, 0);
    barrier();
    Cursor program{batch.program.address};
    for (Index i = 0; i < batch.operation_count; ++i) {
      execute(program, batch.step);
      barrier();
    }
  }
  for_elements(job.stored, [&](Index i) { cuda::store(job.state, i, load(fast, i)); });
}

}  // namespace minnow::cuda::block
