#include "nn/broadcast.h"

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

}  // namespace minnow
