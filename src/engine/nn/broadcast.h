// Differentiable steps with a factor that is spread over a tensor.
#pragma once

#include "nn/tape.h"

namespace minnow {

// How a factor lies along three axes into which a tensor is folded, as for op::Broadcast.
struct Spread {
  Index extents[3], steps[3];

  [[nodiscard]] Index count() const { return extents[0] * extents[1] * extents[2]; }

  // A factor for each row of a matrix, for each element, or one for all.
  static Spread by_row(Index rows, Index columns) { return {{rows, 1, columns}, {1, 0, 0}}; }
  static Spread by_element(Index rows, Index columns) {
    return {{rows, 1, columns}, {columns, 0, 1}};
  }
  static Spread over_all(Index rows, Index columns) { return {{rows, 1, columns}, {0, 0, 0}}; }
};

void broadcast_into(Tape& tape, op::Combine combine, Floats a, Floats b, const Spread& spread,
                    Floats y);

// The gradient goes to `a` only.
Floats broadcast(Tape& tape, op::Combine combine, Floats a, Floats b, const Spread& spread);

// Combines each step of `x` with its own value.
Tensor by_step(Tape& tape, op::Combine combine, const Tensor& x, Floats values);

}  // namespace minnow
