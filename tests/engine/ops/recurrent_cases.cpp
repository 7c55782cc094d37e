// Recurrences.
#include <cmath>
#include <utility>

#include "ops/op_case.h"

namespace minnow::test {
namespace {

// A recurrence in double precision, one row and direction at a time, from Keras's equations.
struct Reference {
  op::Recurrence net;
  Given<float> kernels[2], biases[2], mask, keep, inputs, first_states;
  Reals y, traces, fed, first, last;
  Reals last_weights;  // for what run() returns

  Reference(OpCase& c, const op::Recurrence& settings, Index options) : net(settings) {
    for (int way = 0; way < net.directions; ++way) {
      const double spread = 1 / std::sqrt(net.width());
      net.kernels[way] = kernels[way] = c.random(net.units * net.width(), -spread, spread);
      if (net.cell == op::Cell::gru && options & 1) biases[way] = c.random(net.width());
    }
    if (options & 2) net.mask = mask = c.given(c.draws().integers(net.rows * net.steps, 2));
    if (options & 4) net.keep = keep = c.random(net.states() * net.units, 0, 1);
    inputs = c.random(net.states() * net.steps * net.width());
    last.resize((net.cell == op::Cell::lstm ? 2 : 1) * net.states() * net.units);
    if (options & 16) first_states = c.random(length(last));
    first = first_states ? first_states.values : Reals(last.size());
    y.resize(net.states() * net.units * (net.returns_sequences ? net.steps : 1));
    fed.resize(net.states() * net.steps * net.units);
    traces.assign(fed.size() * op::traces_of(net.cell), NAN);
    for (Index state = 0; state < net.states(); ++state) run(state, inputs.values, {}, true);
  }

  // Returns the sum of the outputs times `weights`, if those are given. `nudge` is added to the
  // recurrent terms.
  double run(Index state, const Reals& given, const Reals& nudge, bool records,
             const Reals& weights = {}) {
    const Index units = net.units;
    const Index way = state / net.rows;
    const Index row = state % net.rows;
    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    const auto activate = [this](double x) {
      return net.activation == Function::tanh ? std::tanh(x) : x / (1 + std::abs(x));
    };
    const bool has_carry = net.cell == op::Cell::lstm;
    Reals h = tabulate(units, [&](Index u) { return first[net.hidden_at(state) + u]; });
    Reals carry =
        tabulate(units, [&](Index u) { return has_carry ? first[net.carry_at(state) + u] : 0; });
    double total = 0;
    for (Index turn = 0; turn < net.steps; ++turn) {
      const Index t = net.backwards || way == 1 ? net.steps - 1 - turn : turn;
      const Index line = state * net.steps + t;
      const bool masked = mask && mask[row * net.steps + t] == 0;
      const Reals back = tabulate(units, [&](Index u) {
        return turn == 0 ? 0 : h[u] * (keep ? keep[state * units + u] : 1);
      });
      for (Index u = 0; u < units; ++u) {
        const auto x = [&](Index g) { return given[line * net.width() + g * units + u]; };
        const auto r = [&](Index g) {
          const Index j = g * units + u;
          return sum_of(units,
                        [&](Index k) { return back[k] * kernels[way][k * net.width() + j]; }) +
                 (biases[way] ? biases[way][j] : 0) +
                 (nudge.empty() ? 0 : nudge[line * net.width() + j]);
        };
        Reals trace;
        if (!masked && net.cell == op::Cell::simple) {
          trace = {h[u] = activate(x(0) + r(0))};
        } else if (!masked && net.cell == op::Cell::gru) {
          const double reset = sigmoid(x(1) + r(1));
          trace = {sigmoid(x(0) + r(0)), reset, activate(x(2) + reset * r(2)), r(2), h[u]};
          h[u] = trace[0] * h[u] + (1 - trace[0]) * trace[2];
        } else if (!masked) {
          trace = {sigmoid(x(0) + r(0)), sigmoid(x(1) + r(1)), activate(x(2) + r(2)),
                   sigmoid(x(3) + r(3)), carry[u]};
          carry[u] = trace[1] * carry[u] + trace[0] * trace[2];
          trace.push_back(activate(carry[u]));
          h[u] = trace[3] * trace[5];
        }
        const Index step = net.directions == 2 ? t : turn;
        const Index at =
            ((net.returns_sequences ? row * net.steps + step : row) * net.directions + way) *
                units +
            u;
        const double output = masked && net.returns_sequences && net.directions == 2 ? 0 : h[u];
        if (!weights.empty() && (net.returns_sequences || turn + 1 == net.steps))
          total += weights[at] * output;
        if (!records) continue;
        y[at] = output;
        fed[line * units + u] = back[u];
        for (Index i = 0; i < length(trace); ++i)
          traces[(line * length(trace) + i) * units + u] = trace[i];
      }
    }
    for (Index u = 0; u < units; ++u) {
      const auto end_with = [&](Index at, double value) {
        if (records) last[at] = value;
        if (!last_weights.empty()) total += last_weights[at] * value;
      };
      end_with(net.hidden_at(state) + u, h[u]);
      if (has_carry) end_with(net.carry_at(state) + u, carry[u]);
    }
    return total;
  }
};

// Calls body(case, reference). The largest units take cuBLAS's path on a GPU, and the longest
// sequence takes two launches.
template <class Body>
void for_recurrences(const std::vector<Shape>& sizes, const Body& body) {
  Draws draws(1);
  for (const op::Cell cell : {op::Cell::simple, op::Cell::gru, op::Cell::lstm}) {
    for (const Shape& size : sizes) {
      const bool small = element_count(size) < 100;
      for (Index form = small ? 0 : draws.below(6), end = small ? 6 : form + 1; form < end;
           ++form) {
        const Index options = draws.below(32);
        OpCase c(static_cast<int>(cell), to_string(size), "form", form, "options", options);
        Reference reference(c,
                            {cell,
                             options & 8 ? Function::tanh : Function::softsign,
                             Function::sigmoid,
                             static_cast<int>(size[2]),
                             form % 3 == 2 ? 2 : 1,
                             form % 3 == 1,
                             form >= 3,
                             size[0],
                             size[1],
                             {},
                             {},
                             {}},
                            options);
        body(c, reference);
      }
    }
  }
}

void recur(const Check& check) {
  const std::vector<Shape> sizes{{1, 1, 1},   {3, 5, 2},   {2, 2, 17},
                                 {53, 4, 20}, {1, 260, 1}, {2, 3, 259}};
  for_recurrences(sizes, [&](OpCase& c, const Reference& r) {
    op::Recur operation{r.net,
                        r.inputs,
                        c.output(length(r.y)),
                        c.scratch(r.net.scratch_floats()),
                        {r.biases[0], r.biases[1]}};
    c.expect(operation.y, length(r.y), [&](Index i) { return r.y[i]; });
    if (r.first_states) {
      operation.first_states = r.first_states;
      operation.last_states = c.output(length(r.last));
      c.expect(operation.last_states, length(r.last), [&](Index i) { return r.last[i]; });
    }
    if (r.net.rows != 2) {
      operation.traces = c.output(length(r.traces));
      operation.fed = c.output(length(r.fed));
      c.expect(operation.traces, length(r.traces), [&](Index i) { return r.traces[i]; });
      c.expect(operation.fed, length(r.fed), [&](Index i) { return r.fed[i]; });
    }
    check(c, operation);
  });
}

// By central differences of the reference, which are exact enough in double precision.
void recur_gradient(const Check& check) {
  const std::vector<Shape> sizes{{1, 1, 1},  {3, 5, 2},   {2, 2, 17},
                                 {53, 4, 9}, {1, 260, 1}, {1, 2, 129}};
  for_recurrences(sizes, [&](OpCase& c, Reference& r) {
    const auto dy = c.random(length(r.y));
    const Index count = length(r.inputs.values);
    Reals given = r.inputs.values;
    Reals nudge(count);
    const auto slope = [&](Reals& terms, Index i) {
      constexpr double kStep = 1e-7;
      const Index states = r.net.states();
      const Index state = &terms == &r.first ? i / r.net.units % states : i / (count / states);
      const auto loss_at = [&](double shift) {
        const double former = std::exchange(terms[i], terms[i] + shift);
        const double loss = r.run(state, given, nudge, false, dy.values);
        terms[i] = former;
        return loss;
      };
      return (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    };
    op::RecurGradient operation{r.net, c.given(r.traces), dy, c.output(count),
                                c.scratch(r.net.scratch_floats())};
    if (r.first_states) {
      const auto d_last = c.random(length(r.last));
      r.last_weights = d_last.values;
      operation.d_last_states = d_last;
      operation.d_first_states = c.output(length(r.first));
      c.expect(operation.d_first_states, length(r.first),
               [&](Index i) { return slope(r.first, i); });
    }
    c.expect(operation.d_inputs, count, [&](Index i) { return slope(given, i); });
    if (r.net.cell == op::Cell::gru) {
      operation.d_recurrent = c.output(count);
      c.expect(operation.d_recurrent, count, [&](Index i) { return slope(nudge, i); });
    }
    check(c, operation);
  });
}

}  // namespace

std::vector<OpFamily> recurrent_families() {
  return {MINNOW_FAMILY(Recur, recur), MINNOW_FAMILY(RecurGradient, recur_gradient)};
}

}  // namespace minnow::test
