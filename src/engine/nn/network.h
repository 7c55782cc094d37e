// A graph of layers with its shapes inferred and its weights placed in one flat buffer.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nn/layer.h"

namespace minnow {

struct LayerSpec {
  std::string kind;
  std::string name;
  Config config;
  bool trainable = true;
  std::vector<Index> borrowed = {};  // the numbers of other layers' weights that its program reads
  std::vector<Shape> built_on = {};  // its inputs, if only programs use it
};

// Values are numbered from 0: the inputs, then the outputs of each node. A node reads only earlier
// values. Nested models have been written out.
struct Graph {
  struct Node {
    Index layer;
    std::vector<Index> inputs;
    std::optional<bool> training = {};
  };

  std::vector<Shape> inputs;
  std::vector<LayerSpec> layers;
  std::vector<Node> nodes;
  std::vector<Index> outputs;

  // An axis of an input whose length can change from batch to batch: at most one for each input.
  struct OpenAxis {
    Index input, axis;
  };
  std::vector<OpenAxis> open_axes = {};
};

// The one place where shapes are inferred. An error names the layer.
Signature infer_signature(const LayerSpec& layer, const std::vector<Shape>& inputs);

struct Weight {
  WeightSpec spec;
  Index count;
  bool trained;
  Index offset;         // in floats. Gradients and optimizer slots use the same offsets.
  bool frozen = false;  // its layer is

  [[nodiscard]] Index padded_count() const { return round_up(count, 16); }
  [[nodiscard]] Floats in(Region region) const { return start_of<float>(region) + offset; }
  [[nodiscard]] View view_in(Region region) const { return row_major(in(region), spec.shape); }
};

// A term of the loss: `scale` times the regularizer's value on a tensor, or without one, its sum.
struct Penalty {
  Tensor values;
  Regularizer regularizer;
  double scale;
};

struct ForwardPass {
  std::vector<Masked> outputs;
  std::vector<Penalty> penalties;    // on activations
  std::vector<Index> mask_droppers;  // the layers that got a mask, and neither used nor kept it
};

class Network {
 public:
  Network(Graph graph, Key seed);

  // Those of each layer in turn.
  [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }
  [[nodiscard]] Index weight_floats() const { return weight_floats_; }
  // The trained weights fill the start of the buffer.
  [[nodiscard]] Index trained_floats() const { return trained_floats_; }
  [[nodiscard]] Key seed() const { return seed_; }
  [[nodiscard]] Index input_count() const { return length(graph_.inputs); }
  [[nodiscard]] Index output_count() const { return length(graph_.outputs); }
  [[nodiscard]] std::vector<Shape> output_shapes() const;

  // A tensor for each of weights().
  std::vector<Tensor> weights_on(Tape& tape) const;
  // The length of each open axis, in a batch whose fields have these widths.
  [[nodiscard]] std::vector<Index> stretches(const std::vector<Index>& widths) const;

  // The sample shape of each input. With no `extents`, open axes are as in the
  // graph.
  [[nodiscard]] std::vector<Shape> input_shapes(const std::vector<Index>& extents) const;

  // Adds a field to the tape for each input.
  ForwardPass forward(Tape& tape, const std::vector<Tensor>& weights,
                      const std::vector<Index>& extents) const;

 private:
  struct Member {
    std::unique_ptr<Layer> layer;
    std::vector<WeightSpec> weights;
    std::size_t first_weight = 0;
  };

  [[nodiscard]] std::vector<Shape> stretched_shapes(const std::vector<Index>& extents) const;
  [[nodiscard]] Call call_of(Tape& tape, const Graph::Node& node,
                             const std::vector<Tensor>& weights) const;
  void infer_shapes();
  void place_weights();

  Graph graph_;
  Key seed_;
  std::vector<Member> members_;
  std::vector<Shape> shapes_;  // of each value
  std::vector<Weight> weights_;
  Index weight_floats_ = 0;
  Index trained_floats_ = 0;
};

}  // namespace minnow
