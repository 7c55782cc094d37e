#include "nn/layer.h"

#include <map>
#include <utility>

namespace minnow {
namespace {

std::map<std::string, LayerFactory>& factories() {
  static std::map<std::string, LayerFactory> registered;
  return registered;
}

}  // namespace

Regularizer regularizer_of(const Config& config, std::string_view key) {
  if (!config.has(key)) return {};
  const Config& settings = config.child(key);
  if (settings.has("program")) return {0, 0, Program(settings.child("program"))};
  return {settings.real("l1"), settings.real("l2")};
}

WeightSpec weight_of(const Config& config, const std::string& name, Shape shape) {
  WeightSpec weight{name, std::move(shape), config.child(name + "_initializer"),
                    regularizer_of(config, name + "_regularizer")};
  OptimizerGroup& group = weight.group;
  group.rate_multiplier = config.real(name + "_rate_multiplier", 1);
  if (const auto key = name + "_weight_decay"; config.has(key))
    group.weight_decay = config.real(key);
  if (group.rate_multiplier < 0 || group.weight_decay.value_or(0) < 0) {
    reject("needs a rate multiplier and a weight decay of at least 0.");
  }
  if (const auto key = name + "_constraint"; config.has(key)) {
    group.constraint.emplace(config.child(key).child("program"));
    Tape tape(Mode::predict, 1, 1);
    constrained(tape.record({tape.allocate(weight.shape)}), *group.constraint);
  }
  return weight;
}

Tensor constrained(const Tensor& weight, const Program& constraint) {
  const Tensor result = constraint.only_output(constraint.run(weight.tape(), {{{weight}}}));
  if (result.shape() != weight.shape()) reject("A constraint must keep its weight's shape.");
  return result;
}

bool register_layer(const std::string& kind, LayerFactory factory) {
  return factories().emplace(kind, factory).second;
}

std::unique_ptr<Layer> make_layer(const std::string& kind, const Config& config) {
  const auto factory = factories().find(kind);
  if (factory == factories().end()) reject("is of the unknown kind \"" + kind + "\".");
  return factory->second(config);
}

std::vector<std::string> layer_kinds() {
  std::vector<std::string> kinds;
  for (const auto& factory : factories()) kinds.push_back(factory.first);
  return kinds;
}

const Shape& only_input(const std::vector<Shape>& inputs) {
  if (inputs.size() != 1) {
    reject("takes one input, not " + std::to_string(inputs.size()) +
           ".\nJoin them first, with `layer_concatenate()` or `layer_add()`.");
  }
  return inputs[0];
}

const Shape& only_input(const std::vector<Shape>& inputs, Index axes) {
  const Shape& shape = only_input(inputs);
  if (length(shape) == axes + 1) return shape;
  std::string remedy = "\nAdd a last axis of length 1, as `layer_reshape()` can.";
  if (axes == 1)
    remedy += "\nIf a recurrent layer comes before, give it `return_sequences = TRUE` instead.";
  reject(std::string("takes samples of shape ") +
         (axes == 1 ? "(steps, features)" : "(height, width, channels)") + ", not " +
         to_string(shape) + "." + (length(shape) == axes ? remedy : ""));
}

std::size_t find_axis(Index axis, const Shape& shape) {
  const Index place = axis < 0 ? length(shape) + axis : axis - 2;
  if (place < 0 || place >= length(shape)) {
    reject("can't use `axis` = " + std::to_string(axis) + " on samples of shape " +
           to_string(shape) + ".\nAxis 1 is the batch, so use 2 to " +
           std::to_string(length(shape) + 1) + ", or -1 for the last.");
  }
  return static_cast<std::size_t>(place);
}

void require_last_axis(Index axis, const Shape& shape) {
  if (find_axis(axis, shape) + 1 == shape.size()) return;
  reject("can't use `axis` = " + std::to_string(axis) +
         ".\nIt normalises along the last axis only: put the features there.");
}

}  // namespace minnow
