// The fused kernel: each block takes one model through many batches, by interpreting its plans.
// device/fused.h describes what it reads.
#include "cuda/kernels/block.cuh"

namespace minnow::cuda::block {

#include "cuda/kernels/block_matmul.inc"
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

// One of the batches of a record in the queue. Registers are short, so its step is read where an
// operation needs it.
struct Turn {
  std::uint64_t record;
  Index later;  // than the first

  [[nodiscard]] MINNOW_INLINE Step step() const {
    const FusedStep batch = Cursor{record}.take<FusedStep>();
    Step step = batch.step;
    step.number += later * batch.number_gap;
    step.updates += later;
    if (later > 0) step.corrected_rate = cuda::load(Floats{record + batch.rates_start}, later - 1);
    return step;
  }
};

template <class Operation>
MINNOW_INLINE void run_next(Cursor& program, const Turn& turn) {
  // A list of instructions is read where it lies, since a copy would go to local memory. So is a
  // matmul, whose tile needs the registers.
  if constexpr (std::is_same_v<Operation, op::Elementwise> ||
                std::is_same_v<Operation, op::MatMul>) {
    run(*reinterpret_cast<const Operation*>(program.skip<Operation>(1).address), turn.step());
  } else {
    run(program.take<Operation>(), turn.step());
  }
}

// The switch is the same for every thread of the block. An operation of the list that has no run()
// does not compile.
MINNOW_INLINE void execute(Cursor& program, const Turn& turn) {
#define MINNOW_ENUMERATE(Operation, name) name,
#define MINNOW_CASE(Operation, name) \
  case Opcode::name: return run_next<op::Operation>(program, turn);
  enum class Opcode : std::uint64_t { MINNOW_FUSED_OPS(MINNOW_ENUMERATE) };
  switch (program.take<Opcode>()) { MINNOW_FUSED_OPS(MINNOW_CASE) }
#undef MINNOW_CASE
#undef MINNOW_ENUMERATE
  trap();
}

MINNOW_KERNEL(fused, jobs) {
  const auto job = [&] { return cuda::load(jobs, blockIdx.x); };
  const Floats fast{kFastMemoryStart};
  const FusedJob start = job();
  for_elements(start.loaded + start.cleared, [&](Index i) {
    store(fast, i, i < start.loaded ? cuda::load(start.state, i) : 0.0F);
  });
  Turn turn{start.steps, 0};
  for (Index records = start.step_count; records > 0;) {
    Cursor queue{turn.record};
    const auto batch = queue.take<FusedStep>();
    if (batch.resets_totals != 0 && turn.later == 0) {
      for_elements(job().total_count, [&](Index i) { store(job().totals, i, 0.0); });
    }
    feed(batch, turn.later, queue, 0);
    barrier();
    Cursor program{batch.program.address};
    for (Index left = batch.operation_count; left > 0; --left) {
      execute(program, turn);
      barrier();
    }
    const FusedStep done = Cursor{turn.record}.take<FusedStep>();
    if (turn.later++ < done.later_batches) continue;
    turn = {turn.record + done.rates_start + padded_to_word(done.later_batches * sizeof(float)), 0};
    --records;
  }
  const FusedJob end = job();
  for_elements(end.stored, [&](Index i) { cuda::store(end.state, i, load(fast, i)); });
}

}  // namespace minnow::cuda::block
