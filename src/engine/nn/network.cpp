#include "nn/network.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tensor/primitives.h"

namespace minnow {
namespace {

template <class T>
const T& element(const std::vector<T>& items, Index index) {
  if (index < 0 || index >= length(items)) reject("The model's graph refers to a missing part.");
  return items[static_cast<std::size_t>(index)];
}

template <class T>
std::vector<T> pick(const std::vector<T>& items, const std::vector<Index>& indices) {
  std::vector<T> picked;
  picked.reserve(indices.size());
  for (const Index index : indices) picked.push_back(element(items, index));
  return picked;
}

void check_sample_shape(const Shape& shape) {
  if (shape.empty()) reject("A sample needs at least one axis.");
  element_count(shape);
}

void require_same_weights(const LayerSpec& layer, const std::vector<WeightSpec>& a,
                          const std::vector<WeightSpec>& b) {
  const auto same = [](const WeightSpec& x, const WeightSpec& y) { return x.shape == y.shape; };
  if (std::equal(a.begin(), a.end(), b.begin(), b.end(), same)) return;
  reject("Layer '" + layer.name + "' is used on inputs that need different weights.");
}

// By the program that stands in for the layer's activation.
Tensor activated(const Tensor& x, const LayerSpec& layer, const Call& call) {
  const Program program(layer.config.child("activation_function").child("program"));
  return program.only_output(program.run_on_batch(
      call.tape, {{{x}}, {}, {}, call.training, call.key(layer.config, Purpose::program)}));
}

}  // namespace

Signature infer_signature(const LayerSpec& layer, const std::vector<Shape>& inputs) {
  try {
    if (inputs.empty()) reject("has no input.");
    std::for_each(inputs.begin(), inputs.end(), check_sample_shape);
    Signature signature = make_layer(layer.kind, layer.config)->infer(inputs);
    std::for_each(signature.outputs.begin(), signature.outputs.end(), check_sample_shape);
    for (const WeightSpec& weight : signature.weights) element_count(weight.shape);
    regularizer_of(layer.config, "activity_regularizer");
    return signature;
  } catch (const Error& error) {
    // A layer's own words carry on the sentence. Other messages start a new one.
    const std::string words = error.what();
    const bool carries_on = words[0] >= 'a' && words[0] <= 'z';
    reject("Layer '" + layer.name + (carries_on ? "' " : "' can't be built.\n") + words);
  }
}

Network::Network(Graph graph, Key seed)
    : graph_(std::move(graph)), seed_(seed), members_(graph_.layers.size()) {
  infer_shapes();
  place_weights();
}

void Network::infer_shapes() {
  shapes_ = graph_.inputs;
  std::for_each(shapes_.begin(), shapes_.end(), check_sample_shape);
  for (const Graph::Node& node : graph_.nodes) {
    const LayerSpec& spec = element(graph_.layers, node.layer);
    Signature signature = infer_signature(spec, pick(shapes_, node.inputs));
    Member& member = members_[static_cast<std::size_t>(node.layer)];
    if (!member.layer) {
      member.layer = make_layer(spec.kind, spec.config);
      member.weights = std::move(signature.weights);
    } else {
      require_same_weights(spec, member.weights, signature.weights);
    }
    shapes_.insert(shapes_.end(), signature.outputs.begin(), signature.outputs.end());
  }
  pick(shapes_, graph_.outputs);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const LayerSpec& spec = graph_.layers[i];
    if (!spec.built_on.empty()) members_[i].weights = infer_signature(spec, spec.built_on).weights;
  }
}

void Network::place_weights() {
  for (std::size_t i = 0; i < members_.size(); ++i) {
    members_[i].first_weight = weights_.size();
    for (const WeightSpec& spec : members_[i].weights) {
      const bool trained = spec.learned && graph_.layers[i].trainable;
      weights_.push_back(
          {spec, element_count(spec.shape), trained, 0, !graph_.layers[i].trainable});
    }
  }
  for (const bool trained : {true, false}) {
    for (Weight& weight : weights_) {
      if (weight.trained != trained) continue;
      weight.offset = weight_floats_;
      weight_floats_ += weight.padded_count();
    }
    if (trained) trained_floats_ = weight_floats_;
  }
}

std::vector<Shape> Network::output_shapes() const { return pick(shapes_, graph_.outputs); }

std::vector<Tensor> Network::weights_on(Tape& tape) const {
  std::vector<Tensor> tensors;
  tensors.reserve(weights_.size());
  for (const Weight& weight : weights_) {
    tensors.push_back(tape.record({weight.view_in(Region::weights)}));
  }
  return tensors;
}

std::vector<Index> Network::stretches(const std::vector<Index>& widths) const {
  std::vector<Index> extents;
  for (const auto& [input, axis] : graph_.open_axes) {
    const Shape& shape = element(graph_.inputs, input);
    extents.push_back(element(widths, input) / (element_count(shape) / element(shape, axis)));
  }
  return extents;
}

std::vector<Shape> Network::input_shapes(const std::vector<Index>& extents) const {
  std::vector<Shape> shapes = graph_.inputs;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    shapes.data()[graph_.open_axes[i].input].data()[graph_.open_axes[i].axis] = extents[i];
  }
  return shapes;
}

std::vector<Shape> Network::stretched_shapes(const std::vector<Index>& extents) const {
  if (extents.empty()) return shapes_;
  std::vector<Shape> shapes = input_shapes(extents);
  for (const Graph::Node& node : graph_.nodes) {
    const LayerSpec& spec = element(graph_.layers, node.layer);
    const Signature signature = infer_signature(spec, pick(shapes, node.inputs));
    require_same_weights(spec, element(members_, node.layer).weights, signature.weights);
    shapes.insert(shapes.end(), signature.outputs.begin(), signature.outputs.end());
  }
  return shapes;
}

// Without its inputs, its output and its place.
Call Network::call_of(Tape& tape, const Graph::Node& node,
                      const std::vector<Tensor>& weights) const {
  const LayerSpec& spec = element(graph_.layers, node.layer);
  const Member& member = element(members_, node.layer);
  const Tensor* own = weights.data() + member.first_weight;
  Call call{tape,
            {},
            {own, own + member.weights.size()},
            {},
            node.training.value_or(tape.training()),
            !spec.trainable,
            seed_,
            0};
  for (const Index number : spec.borrowed) {
    call.weights.push_back(element(weights, number));
    call.frozen_borrowed.push_back(element(weights_, number).frozen);
  }
  return call;
}

ForwardPass Network::forward(Tape& tape, const std::vector<Tensor>& weights,
                             const std::vector<Index>& extents) const {
  const auto any_mask = [](const std::vector<Masked>& tensors) {
    return std::any_of(tensors.begin(), tensors.end(),
                       [](const Masked& x) { return static_cast<bool>(x.mask); });
  };
  const std::vector<Shape> shapes = stretched_shapes(extents);
  ForwardPass pass;
  std::vector<Masked> values;
  values.reserve(shapes_.size());
  // What a gradient is taken by must be a value of its own, even where it equals an earlier one.
  std::set<Index> variables;
  for (const Graph::Node& node : graph_.nodes) {
    if (!element(graph_.layers, node.layer).config.flag("differentiates_inputs")) continue;
    variables.insert(node.inputs.begin(), node.inputs.end());
  }
  const auto keep = [&](const Masked& y) {
    values.push_back({variables.count(length(values)) > 0 ? identity(y.tensor) : y.tensor, y.mask});
  };
  for (std::size_t i = 0; i < graph_.inputs.size(); ++i) keep({tape.field(shapes[i])});
  Index place = input_count();
  for (const Graph::Node& node : graph_.nodes) {
    const LayerSpec& spec = element(graph_.layers, node.layer);
    const Member& member = element(members_, node.layer);
    std::vector<Tensor> losses;
    Call call = call_of(tape, node, weights);
    call.inputs = pick(values, node.inputs);
    call.output = tape.batch_of(shapes[values.size()]);
    call.place = place++;
    call.losses = &losses;
    const bool gets_mask = any_mask(call.inputs);
    // Pooling from a Keras file does as Keras's does.
    if (spec.config.flag("ignores_mask")) call.inputs[0].mask = {};
    std::vector<Masked> outputs = member.layer->apply(call);
    if (spec.config.has("activation_function"))
      outputs[0].tensor = activated(outputs[0].tensor, spec, call);
    for (const Tensor& term : losses) pass.penalties.push_back({term, {}, 1});
    const bool consumed = member.layer->consumes_mask() && any_mask(call.inputs);
    if (gets_mask && !any_mask(outputs) && !consumed) pass.mask_droppers.push_back(node.layer);
    const Regularizer activity = regularizer_of(spec.config, "activity_regularizer");
    for (const Masked& y : outputs) {
      // Later layers have sized their operations by the inferred shape.
      if (y.tensor.shape() != tape.batch_of(shapes[values.size()])) {
        reject("Layer '" + spec.name + "' gives samples whose shape depends on the batch.");
      }
      keep(y);
      if (!activity) continue;
      pass.penalties.push_back({y.tensor, activity, 1 / static_cast<double>(tape.batch_rows())});
      if (activity.program) tape.couple_rows();
    }
  }
  pass.outputs = pick(values, graph_.outputs);
  return pass;
}

}  // namespace minnow
