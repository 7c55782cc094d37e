#include "nn/masks.h"

namespace minnow {

void broadcast_into(Tape& tape, op::Combine combine, Floats a, Floats b, const Spread& spread,
                    Floats y) {
  const auto& [extents, steps] = spread;
  tape.emit(op::Broadcast{
      combine, a, b, y, {extents[0], extents[1], extents[2]}, {steps[0], steps[1], steps[2]}});
}

Floats broadcast(Tape& tape, op::Combine combine, Floats a, Floats b, const Spread& spread) {
  const Floats y = tape.scratch(spread.count());
  broadcast_into(tape, combine, a, b, spread, y);
  tape.on_backward(y, {a}, [=, &tape](Floats dy) {
    tape.contribute(a, spread.count(), [&](Floats dx) {
      // What hides is a mask, so it can multiply.
      broadcast_into(tape, combine == op::Combine::hide ? op::Combine::multiply : combine, dy, b,
                     spread, dx);
    });
  });
  return y;
}

Tensor by_step(Tape& tape, op::Combine combine, const Tensor& x, Floats values) {
  return {broadcast(tape, combine, x.data, values, Spread::by_row(tape.lines(x), x.columns())),
          x.shape};
}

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
