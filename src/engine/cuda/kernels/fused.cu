// The fused kernel: each block takes one model through many batches, by interpreting its plans.
// device/fused.h describes what it reads.
#include "cuda/kernels/block_operations.cuh"
#include "cuda/program.h"

namespace minnow::cuda::block {

// Reads the parts of the queue of steps, one after another.
struct Cursor {
  std::uint64_t address;

  template <class T>
  MINNOW_INLINE DevicePtr<T> skip(Index count) {
    const DevicePtr<T> start{address};
    address += padded_to_word(count * sizeof(T));
    return start;
  }

  template <class T>
  MINNOW_INLINE T take() {
    return cuda::load(skip<T>(1), 0);
  }
};

MINNOW_INLINE void feed(const FusedStep& batch, Cursor& cursor) {
  const Indices rows = cursor.skip<std::int32_t>(batch.rows);
  for (Index number = 0; number < batch.field_count; ++number) {
    const auto field = cursor.take<FusedField>();
    const Floats from =
        given(field.table) ? field.table : cursor.skip<float>(batch.rows * field.width);
    for_cells(batch.rows, field.width, [&](Index i, Index row, Index column) {
      const std::int64_t source_row = given(field.table) ? cuda::load(rows, row) : row;
      store(Floats{field.target}, i, cuda::load(from, source_row * field.width + column));
    });
  }
}

MINNOW_INLINE void drop_out(DropoutArgs args, const Step& step) {
  auto low = static_cast<std::uint32_t>(step.number);
  auto high = static_cast<std::uint32_t>(step.number >> 32);
  threefry(args.step_key, low, high);
  args.step_key = low | static_cast<Key>(high) << 32;
  run_dropout(args);
}

MINNOW_INLINE void cross_entropy(const Encoded<op::CrossEntropy>::Type& o) {
  if (o.from_logits) return run_cross_entropy_of_logits(o.args);
  run_cross_entropy_of_probabilities(o.args);
}

// The switch is the same for every thread of the block.
MINNOW_INLINE void execute(Cursor instruction, const Step& step) {
#define MINNOW_CASE(Operation, action)                               \
  case Opcode<op::Operation>::value: {                               \
    const auto o = instruction.take<Encoded<op::Operation>::Type>(); \
    return action;                                                   \
  }
  switch (instruction.take<std::uint64_t>()) {
    MINNOW_CASE(Fill, run_fill(o))
    MINNOW_CASE(Add, run_add(o))
    MINNOW_CASE(CopyBlock, run_copy_block(o))
    MINNOW_CASE(MatMul, multiply(o))
    MINNOW_CASE(ColumnSum, sum_columns(o))
    MINNOW_CASE(ScaleColumns, run_scale_columns(o))
    MINNOW_CASE(Activate, run_activate(o))
    MINNOW_CASE(ActivateGradient, run_activate_gradient(o))
    MINNOW_CASE(Softmax, run_softmax(o))
    MINNOW_CASE(SoftmaxGradient, run_softmax_gradient(o))
    MINNOW_CASE(Dropout, drop_out(o, step))
    MINNOW_CASE(ColumnMoments, find_moments(o))
    MINNOW_CASE(StandardizeColumns, run_standardize_columns(o))
    MINNOW_CASE(StandardizeColumnsGradient, standardize_columns_gradient(o))
    MINNOW_CASE(StandardizeRows, run_standardize_rows(o))
    MINNOW_CASE(StandardizeRowsGradient, run_standardize_rows_gradient(o))
    MINNOW_CASE(ElementLoss, run_element_loss(o))
    MINNOW_CASE(CrossEntropy, cross_entropy(o))
    MINNOW_CASE(ClassMatch, run_class_match(o))
    MINNOW_CASE(Tally, run_tally({o, step}))
    MINNOW_CASE(TallyBins, run_tally_bins(o))
    MINNOW_CASE(Penalty, find_penalty(o))
    MINNOW_CASE(PenaltyGradient, run_penalty_gradient(o))
    MINNOW_CASE(Clip, clip(o))
    MINNOW_CASE(Guard, run_guard({o, step}))
    MINNOW_CASE(MovingAverage, run_moving_average(o))
    MINNOW_CASE(Update, run_update({o, step}))
    default: break;
  }
#undef MINNOW_CASE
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
    feed(batch, queue);
    barrier();
    for (Index i = 0; i < batch.instruction_count; ++i) {
      execute({batch.program.address + i * sizeof(Instruction)}, batch.step);
      barrier();
    }
  }
  for_elements(job.stored, [&](Index i) { cuda::store(job.state, i, load(fast, i)); });
}

}  // namespace minnow::cuda::block
