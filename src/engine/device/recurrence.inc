// The arithmetic of recurrent cells, for every back end. Included as core/maths.inc is.
//
// A `Lanes` reaches some neighbouring units: read(operand, line) and write(operand, line, value)
// take the offset of a line's first unit.

// A cell has up to five activations, so only the usual two are written out at each.
template <class T>
MINNOW_OUTLINED T rare_activation(Function activation, T at, bool wants_derivative) {
  const T x = at;
  const T y = at;
#define MINNOW_CELL_ACTIVATION(name, value, exact, derivative) \
  if (activation == Function::name) return wants_derivative ? (derivative)-T{} : (value);
#define MINNOW_UNARY(...)
#define MINNOW_BINARY(...)
#include "core/functions.inc"
  return at;
}

template <class T>
MINNOW_INLINE T cell_activation(Function activation, T x) {
  if (activation == Function::sigmoid) return sigmoid(x);
  return activation == Function::tanh ? hyperbolic_tangent(x)
                                      : rare_activation(activation, x, false);
}

template <class T>
MINNOW_INLINE T cell_slope(Function activation, T y) {
  if (activation == Function::sigmoid) return y * (1.0F - y);
  return activation == Function::tanh ? 1.0F - y * y : rare_activation(activation, y, true);
}

// One step of one row in one direction. Steps are taken in the order of `number`.
struct Timestep {
  Index state, line, place, output;
  int direction;
  bool first, last;

  MINNOW_INLINE Timestep(const op::Recurrence& net, int way, Index row, Index number)
      : direction(way), first(number == 0), last(number + 1 == net.steps) {
    const Index time = net.backwards || way == 1 ? net.steps - 1 - number : number;
    state = way * net.rows + row;
    line = state * net.steps + time;
    place = row * net.steps + time;
    const Index in_sequence = net.directions == 2 ? place : row * net.steps + number;
    output = ((net.returns_sequences ? in_sequence : row) * net.directions + way) * net.units;
  }
};

template <class T>
struct CellState {
  T hidden, carry;
};

template <op::Cell kCell, class T>
MINNOW_INLINE void step_cell(const op::Recurrence& net, const T* given, const T* recurrent,
                             CellState<T>& state, T* trace) {
  const auto gate = [&](int g) {
    return cell_activation(net.gate_activation, given[g] + recurrent[g]);
  };
  if constexpr (kCell == op::Cell::simple) {
    state.hidden = trace[0] = cell_activation(net.activation, given[0] + recurrent[0]);
  } else if constexpr (kCell == op::Cell::gru) {
    trace[0] = gate(0);
    trace[1] = gate(1);
    trace[2] = cell_activation(net.activation, given[2] + trace[1] * recurrent[2]);
    trace[3] = recurrent[2];
    trace[4] = state.hidden;
    state.hidden = trace[0] * state.hidden + (1.0F - trace[0]) * trace[2];
  } else {
    trace[0] = gate(0);
    trace[1] = gate(1);
    trace[2] = cell_activation(net.activation, given[2] + recurrent[2]);
    trace[3] = gate(3);
    trace[4] = state.carry;
    state.carry = trace[1] * state.carry + trace[0] * trace[2];
    trace[5] = cell_activation(net.activation, state.carry);
    state.hidden = trace[3] * trace[5];
  }
}

// `slopes` arrive for the new state. They leave for the former one, without its part that goes
// through the kernel.
template <op::Cell kCell, class T>
MINNOW_INLINE void step_cell_gradient(const op::Recurrence& net, const T* trace,
                                      CellState<T>& slopes, T* d_given) {
  const auto gate = [&](int g) { return cell_slope(net.gate_activation, trace[g]); };
  const T dh = slopes.hidden;
  slopes.hidden = T{};
  if constexpr (kCell == op::Cell::simple) {
    d_given[0] = dh * cell_slope(net.activation, trace[0]);
  } else if constexpr (kCell == op::Cell::gru) {
    d_given[0] = dh * (trace[4] - trace[2]) * gate(0);
    d_given[2] = dh * (1.0F - trace[0]) * cell_slope(net.activation, trace[2]);
    d_given[1] = d_given[2] * trace[3] * gate(1);
    slopes.hidden = dh * trace[0];
  } else {
    const T dc = slopes.carry + dh * trace[3] * cell_slope(net.activation, trace[5]);
    d_given[0] = dc * trace[2] * gate(0);
    d_given[1] = dc * trace[4] * gate(1);
    d_given[2] = dc * trace[0] * cell_slope(net.activation, trace[2]);
    d_given[3] = dh * trace[5] * gate(3);
    slopes.carry = dc * trace[1];
  }
}

// `from` and `to` are laid out as the scratch is. Zeros are read from a null address.
template <op::Cell kCell, class Lanes>
MINNOW_INLINE auto read_state(const op::Recurrence& net, Floats from, Index state,
                              const Lanes& lanes) {
  using T = decltype(lanes.read(from, 0));
  if (from.address == 0) return CellState<T>{T{}, T{}};
  return CellState<T>{lanes.read(from, net.hidden_at(state)),
                      kCell == op::Cell::lstm ? lanes.read(from, net.carry_at(state)) : T{}};
}

template <op::Cell kCell, class T, class Lanes>
MINNOW_INLINE void write_state(const op::Recurrence& net, Floats to, Index state,
                               const CellState<T>& values, const Lanes& lanes) {
  lanes.write(to, net.hidden_at(state), values.hidden);
  if (kCell == op::Cell::lstm) lanes.write(to, net.carry_at(state), values.carry);
}

// After the first timestep, the scratch's wide line holds its narrow one times the kernel.
template <op::Cell kCell, class Lanes>
MINNOW_INLINE void run_timestep(const op::Recur& o, const Timestep& timestep, bool masked,
                                const Lanes& lanes) {
  using T = decltype(lanes.read(o.y, 0));
  constexpr int kGates = op::gates_of(kCell);
  constexpr int kTraces = op::traces_of(kCell);
  const op::Recurrence& net = o.net;
  const Index units = net.units;
  const auto kept = [&](Index at) { return timestep.first ? T{} : lanes.read(o.scratch.at, at); };
  CellState<T> state =
      read_state<kCell>(net, timestep.first ? o.first_states : o.scratch.at, timestep.state, lanes);
  if (o.fed.address != 0)
    lanes.write(o.fed, timestep.line * units, kept(net.narrow_at(timestep.state)));
  if (!masked) {
    const Floats bias = timestep.direction == 0 ? o.biases[0] : o.biases[1];
    T given[kGates];
    T recurrent[kGates];
    T trace[kTraces];
    MINNOW_UNROLL
    for (int g = 0; g < kGates; ++g) {
      given[g] = lanes.read(o.inputs, (timestep.line * kGates + g) * units);
      recurrent[g] = kept(net.wide_at(timestep.state) + g * units);
      if (kCell == op::Cell::gru && bias.address != 0) recurrent[g] += lanes.read(bias, g * units);
    }
    step_cell<kCell>(net, given, recurrent, state, trace);
    MINNOW_UNROLL
    for (int i = 0; i < kTraces; ++i) {
      if (o.traces.address != 0)
        lanes.write(o.traces, (timestep.line * kTraces + i) * units, trace[i]);
    }
  }
  const bool ends = timestep.last && o.last_states.address != 0;
  write_state<kCell>(net, ends ? o.last_states : o.scratch.at, timestep.state, state, lanes);
  const T keep = net.keep.address != 0 ? lanes.read(net.keep, timestep.state * units) : splat<T>(1);
  lanes.write(o.scratch.at, net.narrow_at(timestep.state), state.hidden * keep);
  const bool blank = masked && net.returns_sequences && net.directions == 2;
  if (net.returns_sequences || timestep.last)
    lanes.write(o.y, timestep.output, blank ? T{} : state.hidden);
}

// Timesteps go from the last to the first. Before the last, the scratch's narrow line holds its
// wide one times the kernel's transpose.
template <op::Cell kCell, class Lanes>
MINNOW_INLINE void run_timestep(const op::RecurGradient& o, const Timestep& timestep, bool masked,
                                const Lanes& lanes) {
  using T = decltype(lanes.read(o.dy, 0));
  constexpr int kGates = op::gates_of(kCell);
  constexpr int kTraces = op::traces_of(kCell);
  const op::Recurrence& net = o.net;
  const Index units = net.units;
  const auto kept = [&](Index at) { return timestep.last ? T{} : lanes.read(o.scratch.at, at); };
  const T keep = net.keep.address != 0 ? lanes.read(net.keep, timestep.state * units) : splat<T>(1);
  CellState<T> slopes =
      read_state<kCell>(net, timestep.last ? o.d_last_states : o.scratch.at, timestep.state, lanes);
  slopes.hidden = slopes.hidden + kept(net.narrow_at(timestep.state)) * keep;
  if (net.returns_sequences ? !masked || net.directions == 1 : timestep.last) {
    slopes.hidden += lanes.read(o.dy, timestep.output);
  }
  T trace[kTraces] = {};
  T d_given[kGates] = {};
  if (!masked) {
    MINNOW_UNROLL
    for (int i = 0; i < kTraces; ++i)
      trace[i] = lanes.read(o.traces, (timestep.line * kTraces + i) * units);
    step_cell_gradient<kCell>(net, trace, slopes, d_given);
  }
  MINNOW_UNROLL
  for (int g = 0; g < kGates; ++g) {
    const Index at = (timestep.line * kGates + g) * units;
    T d_recurrent = d_given[g];
    lanes.write(o.d_inputs, at, d_recurrent);
    if constexpr (kCell == op::Cell::gru) {
      if (g == 2) d_recurrent *= trace[1];
      lanes.write(o.d_recurrent, at, d_recurrent);
    }
    lanes.write(o.scratch.at, net.wide_at(timestep.state) + g * units, d_recurrent);
  }
  const bool ends = timestep.first && o.d_first_states.address != 0;
  write_state<kCell>(net, ends ? o.d_first_states : o.scratch.at, timestep.state, slopes, lanes);
}
