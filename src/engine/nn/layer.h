// What a kind of layer must provide. The kinds live under layers/, and register themselves there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nn/program.h"

namespace minnow {

// A penalty on a weight or on activations: L1 and L2, or the sum of what a program gives.
struct Regularizer {
  float l1 = 0;
  float l2 = 0;
  std::optional<Program> program = {};

  explicit operator bool() const { return l1 != 0 || l2 != 0 || program; }
};

// An absent entry is no penalty.
Regularizer regularizer_of(const Config& config, std::string_view key);

// How the optimizer treats one weight.
struct OptimizerGroup {
  float rate_multiplier = 1;
  std::optional<float> weight_decay = {};  // in place of the optimizer's
  std::optional<Program> constraint = {};  // gives the weight's value after each update
};

struct WeightSpec {
  std::string name;
  Shape shape;
  Config initializer;
  Regularizer regularizer = {};
  bool learned = true;  // false for a statistic, which no optimizer touches
  OptimizerGroup group = {};
  bool is_state = false;  // of a stateful layer: every batch changes it, in any mode
};

// The weight `name`, with the setting `<name>_initializer`, and the optional `<name>_regularizer`,
// `<name>_rate_multiplier`, `<name>_weight_decay` and `<name>_constraint`.
WeightSpec weight_of(const Config& config, const std::string& name, Shape shape);

Tensor constrained(const Tensor& weight, const Program& constraint);

// Its shapes are those of one sample.
struct Signature {
  Signature() = default;
  Signature(Shape output, std::vector<WeightSpec> given = {})
      : outputs{std::move(output)}, weights(std::move(given)) {}

  std::vector<Shape> outputs;
  std::vector<WeightSpec> weights;
};

// One use of a layer. A shared layer has several.
struct Call {
  Tape& tape;
  std::vector<Masked> inputs;
  std::vector<Tensor> weights;  // in the signature's order, and then those that it borrows
  Shape output;                 // the whole shape of the first
  bool training;                // as in fit(), unless the call itself says otherwise
  bool frozen;
  Key seed;     // the model's
  Index place;  // among the model's calls
  std::vector<bool> frozen_borrowed = {};
  std::vector<Tensor>* losses = nullptr;  // where it may add terms of the loss

  // Of the first input.
  [[nodiscard]] const Tensor& x() const { return inputs[0].tensor; }
  [[nodiscard]] const Tensor& mask() const { return inputs[0].mask; }

  // Of this call's random numbers. The setting `seed` takes the place of the model's.
  [[nodiscard]] Key key(const Config& config, Purpose purpose) const {
    return derive_key(config.has("seed") ? static_cast<Key>(config.integer("seed")) : seed, purpose,
                      static_cast<std::uint64_t>(place));
  }
};

class Layer {
 public:
  virtual ~Layer() = default;

  // From the shapes of one sample. Rejects inputs that the layer can't take, in words that follow
  // "Layer 'name' ".
  [[nodiscard]] virtual Signature infer(const std::vector<Shape>& inputs) const = 0;

  // As in Keras, a mask is lost unless the layer passes it on.
  [[nodiscard]] virtual std::vector<Masked> apply(const Call& call) const = 0;

  // Whether it sums up the steps that a mask keeps, so that an output without one has lost nothing.
  [[nodiscard]] virtual bool consumes_mask() const { return false; }
};

std::unique_ptr<Layer> make_layer(const std::string& kind, const Config& config);

std::vector<std::string> layer_kinds();

using LayerFactory = std::unique_ptr<Layer> (*)(const Config&);
bool register_layer(const std::string& kind, LayerFactory factory);

template <class Kind>
bool register_layer(const std::string& kind) {
  return register_layer(kind, [](const Config& config) -> std::unique_ptr<Layer> {
    return std::make_unique<Kind>(config);
  });
}

inline Shape sample_of(const Shape& whole) { return {whole.begin() + 1, whole.end()}; }

const Shape& only_input(const std::vector<Shape>& inputs);
// The same, if it has `axes` axes before its channels: 2 for an image, and 1 for a sequence.
const Shape& only_input(const std::vector<Shape>& inputs, Index axes);

// The place in a sample's `shape` of an axis as keras3 counts: from 1 with the batch axis first, or
// from -1 at the end.
std::size_t find_axis(Index axis, const Shape& shape);

void require_last_axis(Index axis, const Shape& shape);

}  // namespace minnow
