#include "nn/masks.h"

#include "nn/broadcast.h"

namespace minnow {

Floats find_mask(Tape& tape, Floats x, Index rows, Index columns, float value) {
  const Floats mask = tape.scratch(rows);
  tape.emit(op::FindMask{x, mask, rows, columns, value});
  return mask;
}

Floats union_of_masks(Tape& tape, const std::vector<Tensor>& tensors) {
  const Index steps = tape.lines(tensors[0]);
  Floats mask = tensors[0].mask;
  for (const Tensor& x : tensors) {
    if (!x.mask) return {};
    if (x.mask == mask) continue;
    const Floats sum = tape.scratch(steps);
    tape.emit(op::Add{mask, x.mask, sum, steps});
    mask = find_mask(tape, sum, steps, 1);
  }
  return mask;
}

Floats per_kept_step(Tape& tape, Floats weights, Floats mask, Index steps) {
  const Floats kept = tape.scratch(1);
  tape.couple_rows();
  tape.emit(op::ColumnSum{mask, kept, steps, 1});
  return broadcast(tape, op::Combine::divide, weights, kept, Spread::over_all(1, steps));
}

}  // namespace minnow
