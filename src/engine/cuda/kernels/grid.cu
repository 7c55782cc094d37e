// The kernels of the primitives and of a training step, each spread over a whole grid.
#include "cuda/kernels/batched.cuh"

namespace minnow::cuda::grid {

#include "cuda/kernels/feed.inc"
#include "cuda/kernels/primitives.inc"
#include "cuda/kernels/training.inc"

MINNOW_BATCHED_KERNEL(reduce_rows, o) { run(o, {}); }
MINNOW_BATCHED_KERNEL(gather, o) { run(o, {}); }
MINNOW_BATCHED_KERNEL(softmax, o) { run(o, {}); }
MINNOW_BATCHED_KERNEL(cross_entropy, o) { run(o, {}); }
MINNOW_BATCHED_KERNEL(histogram, o) { run(o, {}); }
MINNOW_BATCHED_KERNEL(accumulate, args) { run(args.operation, step); }
MINNOW_BATCHED_KERNEL(check_finite, args) { run(args.operation, step); }
MINNOW_BATCHED_KERNEL(update, args) { run(args.operation, step); }

MINNOW_BATCHED_KERNEL(elementwise, args) {
  interpret_range(args.operation.operation, step, args.slice.first_item, args.slice.items);
}

MINNOW_BATCHED_KERNEL(scan, args) { scan_range(args.operation, args.first, args.end); }

MINNOW_BATCHED_KERNEL(argsort, args) {
  const SortPass& pass = args.operation;
  for_items(args.slice, [&](Index i) { sort_element(pass.operation, pass.width, i); });
}

MINNOW_BATCHED_KERNEL(scatter_add, args) {
  const int buckets = scatter_buckets(args.operation.indexing);
  for_items(args.slice, [&](Index item) {
    scatter_item(args.operation, buckets, item, args.slice.first_step, args.slice.end_step);
  });
}

// Neighbouring threads take neighbouring results, so that they read neighbouring floats.
template <class Reducer>
MINNOW_INLINE void reduce_columns(const ReduceColumnsArgs& args, const Reducer& reducer) {
  const op::Reduce& o = args.operation;
  const Index columns = o.outer * o.inner;
  const Index row_stride = Index{gridDim.y} * blockDim.y;
  const Index column_stride = Index{gridDim.x} * blockDim.x;
  for (Index first = Index{blockIdx.x} * blockDim.x; first < columns; first += column_stride) {
    const Index column = first + threadIdx.x;
    const Index rows = column < columns ? o.size : 0;
    const Index start = first_term(o, column);
    auto total = reducer.start();
    for (Index row = Index{blockIdx.y} * blockDim.y + threadIdx.y; row < rows; row += row_stride) {
      const Index i = start + row * o.inner;
      if (!(load_or(args.gate, i, 1) > 0)) store(o.x, i, 0.0F);
      total = reducer(total, reducer.term(load(o.x, i)));
    }
    total = reduce_threads(total, threadIdx.y, blockDim.y, blockDim.x, reducer);
    if (rows > 0 && threadIdx.y == 0) {
      store(o.y, blockIdx.y * columns + column, reducer.finish(total));
    }
  }
}

MINNOW_BATCHED_KERNEL(reduce_columns, args) {
  const Reduction reduction = args.operation.reduction;
  if (reduction == Reduction::norm) return reduce_columns(args, NormReducer{});
  reduce_columns(args, FloatReducer{reduction});
}

MINNOW_INLINE void gather_rows(const op::GatherBatch& o) {
  for_cells(o.rows, o.columns, [&](Index i, Index row, Index column) {
    store(o.y, i, load(o.x, load(o.indices, row) * o.columns + column));
  });
}

MINNOW_KERNEL(gather_batch, both) {
  gather_rows(both.first);
  gather_rows(both.second);
}

// Starts a batched step.
MINNOW_KERNEL(feed, args) {
  const BatchedJob job = load(args.jobs, blockIdx.z);
  Cursor queue{job.step.address};
  const auto batch = queue.take<FusedStep>();
  if (batch.resets_totals != 0) {
    for_elements(job.total_count, [&](Index i) { store(job.totals, i, 0.0); });
  }
  feed(batch, queue, job.work);
}

}  // namespace minnow::cuda::grid
