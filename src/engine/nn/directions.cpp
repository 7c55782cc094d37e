#include "nn/directions.h"

#include "nn/broadcast.h"
#include "nn/functions.h"

namespace minnow {

Tensor half_of(Tape& tape, const Tensor& both, int direction) {
  Shape shape = both.shape;
  const Index units = shape.back() /= 2;
  const Index lines = tape.lines(both);
  Tensor y = tape.tensor(shape);
  tape.emit(op::CopyBlock{both.data + direction * units, y.data, lines, units, 2 * units, units});
  tape.on_backward(y.data, {both.data}, [=, &tape](Floats dy) {
    tape.contribute(both.data, 2 * lines * units, [&](Floats dx) {
      tape.emit(op::Fill{dx, 2 * lines * units, 0});
      tape.emit(op::CopyBlock{dy, dx + direction * units, lines, units, units, 2 * units});
    });
  });
  return y;
}

Tensor merge_directions(Tape& tape, const Tensor& both, Merge merge) {
  if (merge == Merge::concatenate) return both;
  const Tensor a = half_of(tape, both, 0);
  const Tensor b = half_of(tape, both, 1);
  const Spread elements = Spread::by_element(tape.lines(a), a.columns());
  if (merge == Merge::product) {
    Tensor y = tape.tensor(a.shape);
    broadcast_into(tape, op::Combine::multiply, a.data, b.data, elements, y.data);
    tape.on_backward(y.data, {a.data, b.data}, [=, &tape](Floats dy) {
      for (const auto& pair : {std::pair{a.data, b.data}, {b.data, a.data}}) {
        tape.contribute(pair.first, elements.count(), [&](Floats dx) {
          broadcast_into(tape, op::Combine::multiply, dy, pair.second, elements, dx);
        });
      }
    });
    return y;
  }
  Tensor sum = add_tensors(tape, a, b);
  if (merge == Merge::sum) return sum;
  return scale_and_shift(tape, sum, tape.filled(sum.columns(), 0.5F), {});
}

}  // namespace minnow
