// Simple, GRU and LSTM layers, in one direction or both.
#include <algorithm>
#include <memory>
#include <utility>

#include "nn/functions.h"

namespace minnow {
namespace {

// Of the outputs of both directions, which lie side by side along the last axis.
Tensor direction_of(const Tensor& both, Index direction) {
  const Index units = both.columns() / 2;
  return slice(both, -1, direction * units, units);
}

// The parts for each direction, one after another along a new first axis.
Tensor stack_directions(std::vector<Tensor> parts) {
  for (Tensor& part : parts) {
    Shape shape = part.shape();
    shape.insert(shape.begin(), 1);
    part = reshape(part, shape);
  }
  return parts.size() == 1 ? parts[0] : concatenate(parts, 0);
}

struct Recurred {
  Tensor y, last_states;
};

// The operands are the input's terms, and then for each direction its kernel and its optional bias.
// There are last states only if there are `first_states`.
Recurred recur(op::Recurrence net, std::vector<Tensor> operands, const Tensor& first_states,
               const Shape& output) {
  Tape& tape = operands[0].tape();
  const Index lines = net.rows * net.steps;
  const Tensor fed = tape.record({tape.allocate({net.directions * lines, net.units})});
  const Floats traces = tape.scratch(fed.count() * op::traces_of(net.cell));
  const View y = tape.allocate(output);
  op::Recur forward{net, data_of(operands[0]), y.data, tape.temporary(net.scratch_floats())};
  for (std::size_t way = 0; 1 + 2 * way < operands.size(); ++way) {
    forward.net.kernels[way] = net.kernels[way] = data_of(operands[1 + 2 * way]);
    forward.biases[way] = data_of(operands[2 + 2 * way]);
  }
  forward.traces = traces;
  forward.fed = fed.view().data;
  const View last = first_states ? tape.allocate(first_states.shape()) : View{};
  forward.first_states = data_of(first_states);
  forward.last_states = last.data;
  tape.emit(forward);
  // One pass takes the gradients of both results, so that of the states waits for the other.
  const auto d_last = std::make_shared<Tensor>();
  const auto rule = [=, &tape](const Tensor& /*y*/, const Tensor& dy) {
    const auto gradients = [&](const Shape& shape) {
      return with_gradient(tape.allocate(shape), {dy, operands[0]},
                           {"the gradient of a recurrent layer"});
    };
    const bool gru = net.cell == op::Cell::gru;
    const Tensor d_inputs = gradients({net.directions * lines, net.width()});
    const Tensor d_recurrent = gru ? gradients(d_inputs.shape()) : d_inputs;
    const Tensor d_first = first_states ? gradients(first_states.shape()) : Tensor{};
    tape.emit(op::RecurGradient{net, traces, data_of(dy), data_of(d_inputs),
                                tape.temporary(net.scratch_floats()),
                                gru ? data_of(d_recurrent) : Floats{},
                                data_of(std::exchange(*d_last, {})), data_of(d_first)});
    std::vector<Tensor> terms{reshape(d_inputs, operands[0].shape())};
    for (Index way = 0; way < net.directions; ++way) {
      const Tensor dz = slice(d_recurrent, 0, way * lines, lines);
      terms.push_back(matmul(swap_last_axes(slice(fed, 0, way * lines, lines)), dz));
      terms.push_back(sum(dz, {0}));
    }
    terms.push_back(d_first);
    return terms;
  };
  operands.push_back(first_states);
  const Tensor result = with_gradient(y, operands, {"a recurrent layer", rule});
  if (!first_states) return {result, {}};
  const auto wait = [=, &tape](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
    *d_last = dy;
    return {tape.full(output, 0)};
  };
  return {result, with_gradient(last, {result}, {"a recurrent layer", wait})};
}

// What becomes of a bidirectional layer's two outputs.
enum class Merge { concatenate, sum, mean, multiply };

Tensor merge_directions(const Tensor& both, Merge merge) {
  if (merge == Merge::concatenate) return both;
  const Tensor a = direction_of(both, 0);
  const Tensor b = direction_of(both, 1);
  if (merge == Merge::multiply) return a * b;
  return merge == Merge::sum ? a + b : 0.5 * (a + b);
}

// With one direction, further inputs are the first states, and further outputs then the last.
class Recurrent final : public Layer {
 public:
  Recurrent(const Config& config, op::Cell cell, int directions) : config_(config) {
    net_.cell = cell;
    net_.activation = Activation(config).for_cell();
    if (cell != op::Cell::simple) {
      net_.gate_activation = Activation(config, "recurrent_activation").for_cell();
    }
    net_.units = narrow(element_count({config.integer("units"), 8}) / 8);
    net_.directions = directions;
    net_.backwards = directions == 1 && config.flag("go_backwards");
    net_.returns_sequences = config.flag("return_sequences");
    for (const char* key : {"dropout", "recurrent_dropout"}) {
      if (config.real(key, 0) < 0 || config.real(key, 0) >= 1)
        reject("needs dropout rates from 0 to below 1.");
    }
    if (directions == 1) return;
    merge_ = config.choice<Merge>("merge_mode", {{"concat", Merge::concatenate},
                                                 {"none", Merge::concatenate},
                                                 {"sum", Merge::sum},
                                                 {"ave", Merge::mean},
                                                 {"mul", Merge::multiply}});
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const bool has_states = net_.directions == 1 && inputs.size() > 1;
    const Shape input = only_input(has_states ? std::vector<Shape>{inputs[0]} : inputs, 1);
    Signature signature{side_by_side(input)};
    if (has_states) {
      signature.outputs.resize(net_.cell == op::Cell::lstm ? 3 : 2, Shape{net_.units});
      if (!std::equal(inputs.begin() + 1, inputs.end(), signature.outputs.begin() + 1,
                      signature.outputs.end())) {
        reject("takes states of its own units: two for an LSTM, and otherwise one.");
      }
    }
    if (merge_ != Merge::concatenate) signature.outputs[0].back() = net_.units;
    for (int way = 0; way < net_.directions; ++way) {
      for (WeightSpec& weight : weights_for(input.back())) {
        if (net_.directions == 2) weight.name.insert(0, way == 0 ? "forward_" : "backward_");
        signature.weights.push_back(std::move(weight));
      }
    }
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    if (call.inputs.size() > 1) return apply_with_states(call);
    return {with_mask(merge_directions(run(call, call.inputs[0], {}).y, merge_), call.mask())};
  }

  [[nodiscard]] bool consumes_mask() const override { return true; }

 private:
  // A masked step comes first, at which the states enter.
  [[nodiscard]] std::vector<Masked> apply_with_states(const Call& call) const {
    const Index rows = call.x().shape()[0];
    const Index steps = call.x().shape()[1];
    const auto longer = [&](const Tensor& x) {
      return pad(x, 1, net_.backwards ? 0 : 1, steps + 1);
    };
    const Tensor mask = call.mask() ? call.mask() : call.tape.full({rows, steps, 1}, 1);
    std::vector<Tensor> states;
    for (std::size_t i = 1; i < call.inputs.size(); ++i) states.push_back(call.inputs[i].tensor);
    const auto [y, last] = run(call, {longer(call.x()), longer(mask)}, concatenate(states, 0));
    std::vector<Masked> outputs{
        with_mask(net_.returns_sequences ? slice(y, 1, 1, steps) : y, call.mask())};
    for (Index i = 0; i < length(states); ++i) outputs.push_back({slice(last, 0, i * rows, rows)});
    return outputs;
  }

  [[nodiscard]] Recurred run(const Call& call, const Masked& input, const Tensor& states) const {
    const auto& [x, mask] = input;
    op::Recurrence net = net_;
    net.rows = x.shape()[0];
    net.steps = x.shape()[1];
    net.mask = data_of(mask);
    std::vector<Tensor> operands(1);
    std::vector<Tensor> terms;
    std::vector<Tensor> keeps;
    for (int way = 0; way < net.directions; ++way) {
      const Tensor* weights = call.weights.data() + way * length(call.weights) / net.directions;
      const Tensor bias = config_.flag("use_bias") ? weights[2] : Tensor{};
      const bool has_two_biases = bias && net.cell == op::Cell::gru;
      const Tensor kept = dropout_factors(call, "dropout", way, x.columns());
      const Tensor z = matmul(kept ? x * kept : x, weights[0]);
      terms.push_back(bias ? z + (has_two_biases ? slice(bias, 0, 0, 1) : bias) : z);
      operands.push_back(weights[1]);
      operands.push_back(has_two_biases ? slice(bias, 0, 1, 1) : Tensor{});
      keeps.push_back(dropout_factors(call, "recurrent_dropout", way, net.units));
    }
    operands[0] = stack_directions(terms);
    if (keeps[0]) net.keep = data_of(stack_directions(keeps));
    Shape both = side_by_side(sample_of(x.shape()));
    both.insert(both.begin(), x.shape()[0]);
    return recur(net, operands, states, both);
  }

  [[nodiscard]] Shape side_by_side(const Shape& input) const {
    const Index features = Index{net_.directions} * net_.units;
    return net_.returns_sequences ? Shape{input[0], features} : Shape{features};
  }

  [[nodiscard]] std::vector<WeightSpec> weights_for(Index features) const {
    std::vector<WeightSpec> weights{weight_of(config_, "kernel", {features, net_.width()}),
                                    weight_of(config_, "recurrent", {net_.units, net_.width()})};
    weights[1].name = "recurrent_kernel";
    if (!config_.flag("use_bias")) return weights;
    weights.push_back(
        weight_of(config_, "bias",
                  net_.cell == op::Cell::gru ? Shape{2, net_.width()} : Shape{net_.width()}));
    if (net_.cell == op::Cell::lstm && config_.flag("unit_forget_bias")) {
      weights.back().initializer.add("ones",
                                     std::vector<double>{1.0 * net_.units, 2.0 * net_.units});
    }
    return weights;
  }

  // `width` factors for each row, which serve all steps. Null without dropout.
  [[nodiscard]] Tensor dropout_factors(const Call& call, const std::string& setting, int direction,
                                       Index width) const {
    const float rate = config_.real(setting, 0);
    if (!call.training || rate == 0) return {};
    const Key key = random_bits(call.key(config_, Purpose::dropout), setting == "dropout" ? 0 : 1);
    return dropout(call.tape.full({call.output[0], 1, width}, 1), rate,
                   random_bits(key, static_cast<Key>(direction)));
  }

  // Outputs come in the order that they are made, and their mask must match.
  [[nodiscard]] Masked with_mask(Tensor y, const Tensor& mask) const {
    if (!mask) return {y};
    const Index steps = mask.shape()[1];
    const Tensor as_read = net_.backwards ? slice(mask, 1, steps - 1, steps, -1) : mask;
    if (config_.flag("zero_output_for_mask")) {
      const Tensor kept = net_.returns_sequences ? as_read : slice(as_read, 1, steps - 1, 1);
      y = y * reshape(kept, with_columns(y.shape(), 1));
    }
    if (!net_.returns_sequences) return {y};
    return {y, config_.flag("keeps_mask_order") ? mask : as_read};
  }

  Config config_;
  op::Recurrence net_{};
  Merge merge_ = Merge::concatenate;
};

// One of the two outputs of a bidirectional layer that does not merge them.
class Direction final : public Layer {
 public:
  explicit Direction(const Config& config) : direction_(config.flag("backward") ? 1 : 0) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs);
    if (input.back() % 2 != 0) reject("needs an even number of features.");
    return {with_columns(input, input.back() / 2)};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {{direction_of(call.x(), direction_), call.mask()}};
  }

 private:
  Index direction_;
};

template <op::Cell kCell>
std::unique_ptr<Layer> make_one_way(const Config& config) {
  return std::make_unique<Recurrent>(config, kCell, 1);
}

std::unique_ptr<Layer> make_two_way(const Config& config) {
  const auto cell = config.choice<op::Cell>(
      "cell", {{"simple_rnn", op::Cell::simple}, {"gru", op::Cell::gru}, {"lstm", op::Cell::lstm}});
  return std::make_unique<Recurrent>(config, cell, 2);
}

[[maybe_unused]] const bool kRecurrentRegistered =
    register_layer("simple_rnn", make_one_way<op::Cell::simple>) &&
    register_layer("gru", make_one_way<op::Cell::gru>) &&
    register_layer("lstm", make_one_way<op::Cell::lstm>) &&
    register_layer("bidirectional", make_two_way) && register_layer<Direction>("direction");

}  // namespace
}  // namespace minnow
