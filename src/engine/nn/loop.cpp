#include "nn/loop.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "nn/functions.h"

namespace minnow {
namespace {

Tensor swap_first_axes(const Tensor& x) {
  Axes order = all_axes(x);
  std::swap(order[0], order[1]);
  return transpose(x, order);
}

Tensor with_first_axis(const Tensor& x) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), 1);
  return reshape(x, shape);
}

// The first `count` parts along the first axis. The gradient of each slice would be as large as all
// of `x`, so theirs wait to be joined once.
std::vector<Tensor> unstack(const Tensor& x, Index count) {
  Tape& tape = x.tape();
  const Shape shape = sample_of(x.shape());
  const auto waiting = std::make_shared<std::vector<Tensor>>(x.shape()[0]);
  const auto join = [=, &tape](const Tensor& /*y*/, const Tensor& /*dy*/) -> std::vector<Tensor> {
    std::vector<Tensor> terms = std::exchange(*waiting, std::vector<Tensor>(waiting->size()));
    for (Tensor& term : terms) term = with_first_axis(term ? term : tape.full(shape, 0));
    return {concatenate(terms, 0)};
  };
  const Tensor whole = with_gradient(contiguous(x).view(), {x}, {"a loop", join});
  std::vector<Tensor> parts;
  for (Index i = 0; i < count; ++i) {
    const auto wait = [=, &tape](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
      waiting->data()[i] = dy;
      return {tape.full(whole.shape(), 0)};
    };
    parts.push_back(
        with_gradient(reshape(slice(whole, 0, i, 1), shape).view(), {whole}, {"a loop", wait}));
  }
  return parts;
}

Tensor where_kept(const Tensor& kept, const Tensor& fresh, const Tensor& former) {
  if (fresh.shape() != former.shape()) {
    reject("A step turns a state of shape " + to_string(former.shape()) + " into one of shape " +
           to_string(fresh.shape()) + ".");
  }
  if (kept.node().constant == 1.0) return fresh;
  Shape shape(fresh.rank(), 1);
  shape[0] = kept.shape()[0];
  return where(reshape(kept, shape), fresh, former);
}

void check_loop(const Loop& loop) {
  const Shape& shape = loop.sequence.shape();
  if (shape.size() < 3 || loop.mask.shape() != Shape{shape[0], shape[1]}) {
    reject("A loop needs rows of steps with an axis, and a mask of those.");
  }
  const auto has_rows = [&shape](const Tensor& x) {
    return x.rank() >= 2 && x.shape()[0] == shape[0];
  };
  const std::vector<Masked>& constants = loop.constants.inputs;
  if (loop.states.empty() || !std::all_of(loop.states.begin(), loop.states.end(), has_rows) ||
      !std::all_of(constants.begin(), constants.end(),
                   [&](const Masked& x) { return has_rows(x.tensor); })) {
    reject("A loop needs a state with an axis for each row.");
  }
}

// The output, and then the states.
std::vector<Tensor> run_step(const Loop& loop, const Tensor& step, Index turn,
                             const std::vector<Tensor>& states) {
  ProgramArguments arguments = loop.constants;
  std::vector<Masked> first{{step}};
  for (const Tensor& state : states) first.push_back({state});
  arguments.inputs.insert(arguments.inputs.begin(), first.begin(), first.end());
  arguments.key = random_bits(arguments.key, static_cast<Key>(turn));
  std::vector<Tensor> results =
      loop.body.select(turn == 0 ? loop.body.run_on_batch(step.tape(), arguments)
                                 : loop.body.run(step.tape(), arguments));
  const auto lacks_rows = [&step](const Tensor& y) {
    return !y || y.rank() < 2 || y.shape()[0] != step.shape()[0];
  };
  if (results.size() != 1 + states.size() ||
      std::any_of(results.begin(), results.end(), lacks_rows)) {
    reject("A step must give an output and each state, for every row.");
  }
  return results;
}

}  // namespace

std::vector<Tensor> run_loop(const Loop& loop) {
  check_loop(loop);
  Tape& tape = loop.sequence.tape();
  const Index steps = loop.sequence.shape()[1];
  const auto as_read = [&](const Tensor& x) {
    return swap_first_axes(loop.backwards ? slice(x, 1, steps - 1, steps, -1) : x);
  };
  const Tensor mask = as_read(loop.mask);
  // One step shows every shape, and an open axis is probed with thousands.
  const std::vector<Tensor> parts = unstack(as_read(loop.sequence), tape.is_probe() ? 1 : steps);
  std::vector<Tensor> states = loop.states;
  std::vector<Tensor> outputs;
  Tensor output;
  for (Index turn = 0; turn < length(parts); ++turn) {
    const std::vector<Tensor> results = run_step(loop, numbered(parts, turn), turn, states);
    const Tensor kept = reshape(slice(mask, 0, turn, 1), {mask.shape()[1]});
    // As in Keras, the first state stands for the output before the first step.
    const Shape& shape = results[0].shape();
    if (!output) output = states[0].shape() == shape ? states[0] : tape.full(shape, 0);
    output = where_kept(kept, results[0], output);
    for (std::size_t i = 0; i < states.size(); ++i) {
      states[i] = where_kept(kept, results[i + 1], states[i]);
    }
    if (loop.returns_sequences) outputs.push_back(with_first_axis(output));
  }
  if (loop.returns_sequences) {
    Shape shape = outputs[0].shape();
    shape[0] = steps;
    output = swap_first_axes(broadcast_to(concatenate(outputs, 0), shape));
  }
  states.insert(states.begin(), output);
  return states;
}

}  // namespace minnow
