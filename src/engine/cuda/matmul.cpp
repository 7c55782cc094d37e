// Matmuls, on cuBLAS or on our own kernel.
#include "cuda/grids.h"
#include "cuda/launcher.h"

namespace minnow::cuda {
namespace {

MatMulArgs matmul_args(const op::MatMul& o, const ConvolutionTerms& terms = {}) {
  return {o.transpose_a ? MatrixView{o.a, 1, o.m, o.a_stride} : MatrixView{o.a, o.k, 1, o.a_stride},
          o.transpose_b ? MatrixView{o.b, o.k, 1, o.b_stride} : MatrixView{o.b, 1, o.n, o.b_stride},
          {o.c, o.m, o.n, o.bias, o.relu, o.gate, terms.scale, terms.shift, terms.addend},
          o.batches,
          o.k,
          o.k};
}

Index tiles_of(const Epilogue& result) {
  return ceil_div(result.rows, kMatMulTile) * ceil_div(result.columns, kMatMulTile);
}

void run_tiles(const Queue& queue, const MatMulArgs& args) {
  constexpr Index kStepInstructions = 22;
  constexpr unsigned kTileBytes = sizeof(float) * kMatMulDepth * kMatMulPitch;
  const Work work{args.batches * tiles_of(args.epilogue), 1,
                  std::max<Index>(args.depth, kMatMulDepth) * kStepInstructions, kBlockThreads};
  for_slices(queue.limits, work, [&](const Slice& slice) {
    const Grid grid{static_cast<unsigned>(slice.items), 1, kBlockThreads, 1, 2 * kTileBytes};
    queue.launch<Kernel::matmul>(grid, {args, slice}, instructions_in(work, slice));
  });
}

void sum_parts(const Queue& queue, const Epilogue& epilogue, Floats parts, Index count) {
  queue.launch<Kernel::finish_matmul>(over_elements(epilogue.rows * epilogue.columns),
                                      {epilogue, parts, count});
}

// A few tiles with long sums, as in a convolution's gradient, would leave most of the GPU idle. So
// the sums are cut into parts, which run as a batch and are then added in order.
void run_own_kernel(const Queue& queue, const MatMulArgs& whole) {
  constexpr Index kLeastDepth = 256;
  constexpr Index kAmpleBlocks = 256;
  const Epilogue& result = whole.epilogue;
  const Index parts = std::min({whole.depth / kLeastDepth, kAmpleBlocks / tiles_of(result),
                                kScratchFloats / (result.rows * result.columns)});
  if (parts < 2) return run_tiles(queue, whole);
  MatMulArgs split = whole;
  split.depth = round_up(ceil_div(whole.depth, parts), kMatMulDepth);
  split.batches = ceil_div(whole.depth, split.depth);
  split.last_depth = whole.depth - (split.batches - 1) * split.depth;
  split.a.batch_step = split.depth * whole.a.inner_step;
  split.b.batch_step = split.depth * whole.b.inner_step;
  const Floats scratch = queue.scratch_for(split.batches * result.rows * result.columns);
  split.epilogue = {scratch, result.rows, result.columns, {}, false, {}};
  run_tiles(queue, split);
  sum_parts(queue, result, scratch, split.batches);
}

// In bands of rows. cuBLAS keeps a GPU far busier than the limits assume.
void run_blas(const Queue& queue, const op::MatMul& o) {
  constexpr Index kTermsForInstruction = 4;
  Index rows = fitting(queue.limits.instructions * kTermsForInstruction, o.n * o.k, o.m);
  if (rows < o.m && rows > kMatMulTile) rows -= rows % kMatMulTile;
  for (Index first = 0; first < o.m; first += rows) {
    queue.context.blas().multiply(o, first, std::min(rows, o.m - first), queue.scratch.address,
                                  queue.scratch_bytes);
  }
}

}  // namespace

void matmul(const Queue& queue, const op::MatMul& o, const ConvolutionTerms& terms) {
  // cuBLAS takes a launch for each batch, which only a few large ones repay.
  constexpr Index kFewBatches = 2;
  constexpr Index kLargeWork = Index{1} << 24;
  const MatMulArgs args = matmul_args(o, terms);
  if (queue.uses_blas && (o.batches <= kFewBatches || o.m * o.n * o.k >= kLargeWork)) {
    for (Index batch = 0; batch < o.batches; ++batch) run_blas(queue, o.batch(batch));
    finish_matmul(queue, args.epilogue);
  } else if (o.batches == 1) {
    run_own_kernel(queue, args);
  } else {
    run_tiles(queue, args);
  }
}

void finish_matmul(const Queue& queue, const Epilogue& epilogue) {
  if (epilogue.bias || epilogue.relu || epilogue.gate || epilogue.scale || epilogue.shift ||
      epilogue.addend) {
    sum_parts(queue, epilogue, epilogue.result, 1);
  }
}

}  // namespace minnow::cuda
