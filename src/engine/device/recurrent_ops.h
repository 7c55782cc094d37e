// The operations of recurrent layers. device/ops.h has the conventions.
//
// A mask has a value for each step of each row: 0 for padding, and otherwise 1.
#pragma once

#include <tuple>

#include "core/compiler.h"
#include "device/primitive_ops.h"

namespace minnow::op {

// The gates are in Keras's order. A trace is what the gradient needs of one step:
//   simple  gates: the output                   trace: the output
//   gru     gates: update, reset, candidate     trace: those, the candidate's recurrent term, and
//                                                      the former output
//   lstm    gates: input, forget, candidate,    trace: those, the former carry, and the new one
//                  output                              activated
enum class Cell { simple, gru, lstm };

MINNOW_SHARED constexpr int gates_of(Cell cell) {
  return cell == Cell::simple ? 1 : (cell == Cell::gru ? 3 : 4);
}
MINNOW_SHARED constexpr int traces_of(Cell cell) {
  return cell == Cell::simple ? 1 : gates_of(cell) + 2;
}

// A recurrent layer, with one direction or two. Unless it is said otherwise, an operand has a part
// for each direction, and in that a line for each step of each row, in the order of the input.
//
// States start at zero unless they are given, and pass unchanged over a step that is masked. With
// one direction, outputs are in the order that they are made. With two, the second runs backwards,
// their outputs lie side by side in the order of the input, and a sequence of them is zero where it
// is masked.
struct Recurrence {
  Cell cell;
  Function activation, gate_activation;  // of those that a cell can have
  int units, directions;
  bool backwards;  // for one direction
  bool returns_sequences;
  Index rows, steps;
  Floats kernels[2];  // a row for each unit, and a column for each unit of each gate
  Floats mask;        // optional
  Floats keep;        // optional: for each direction and row, factors for what is fed back

  [[nodiscard]] MINNOW_SHARED Index width() const { return Index{units} * gates_of(cell); }
  [[nodiscard]] MINNOW_SHARED Index states() const { return directions * rows; }

  // Places in the scratch. Each of the first four has a line for each direction and row.
  [[nodiscard]] MINNOW_SHARED Index hidden_at(Index state) const { return state * units; }
  [[nodiscard]] MINNOW_SHARED Index carry_at(Index state) const {
    return (states() + state) * units;
  }
  [[nodiscard]] MINNOW_SHARED Index narrow_at(Index state) const {
    return (2 * states() + state) * units;
  }
  [[nodiscard]] MINNOW_SHARED Index wide_at(Index state) const {
    return narrow_at(states()) + state * width();
  }
  [[nodiscard]] MINNOW_SHARED Index kernel_at(Index direction) const {
    return wide_at(states() + direction * units);
  }
  [[nodiscard]] Index scratch_floats() const { return kernel_at(directions); }
};

// `inputs` are the input's terms of each gate. `biases` are a GRU's optional recurrent ones. For
// the gradient, the optional `traces` get those of unmasked steps, and `fed` gets what multiplied
// the kernel.
//
// The optional `first_states` and `last_states` are laid out as the scratch's hidden and carry
// lines. Nothing multiplies the kernel before the first step, so with `first_states` that is
// masked.
struct Recur {
  Recurrence net;
  Floats inputs, y;
  Scratch scratch;
  Floats biases[2] = {};
  Floats traces = {}, fed = {};
  Floats first_states = {}, last_states = {};
  auto reads() {
    return std::tie(net.kernels[0], net.kernels[1], net.mask, net.keep, inputs, biases[0],
                    biases[1], first_states);
  }
  auto writes() { return std::tie(y, scratch.at, traces, fed, last_states); }
};

// The gradients of the input's terms. Only a GRU has others for its recurrent terms.
struct RecurGradient {
  Recurrence net;
  Floats traces, dy, d_inputs;
  Scratch scratch;
  Floats d_recurrent = {};
  Floats d_last_states = {}, d_first_states = {};  // optional
  auto reads() {
    return std::tie(net.kernels[0], net.kernels[1], net.mask, net.keep, traces, dy, d_last_states);
  }
  auto writes() { return std::tie(d_inputs, scratch.at, d_recurrent, d_first_states); }
};

}  // namespace minnow::op
