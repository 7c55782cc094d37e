// Dense layers, embeddings, and the layers that treat each step or element alike.
#include <algorithm>

#include "nn/functions.h"

namespace minnow {
namespace {

// activation(x kernel + bias), along the last axis.
class Dense final : public Layer {
 public:
  explicit Dense(const Config& config)
      : config_(config), units_(config.integer("units")), activation_(config) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs);
    Signature signature{with_columns(input, units_)};
    signature.weights.push_back(weight_of(config_, "kernel", {input.back(), units_}));
    if (config_.flag("use_bias")) signature.weights.push_back(weight_of(config_, "bias", {units_}));
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor y = matmul(call.x(), call.weights[0]);
    return {{activation_(call.weights.size() > 1 ? y + call.weights[1] : y), call.mask()}};
  }

 private:
  Config config_;
  Index units_;
  Activation activation_;
};

// Replaces each token with its row of a table.
class Embedding final : public Layer {
 public:
  explicit Embedding(const Config& config)
      : config_(config),
        tokens_(config.integer("input_dim")),
        width_(config.integer("output_dim")) {
    if (tokens_ > 1 << 24) reject("can't tell more than 2^24 tokens apart.");
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Shape output = only_input(inputs);
    output.push_back(width_);
    return {output, {weight_of(config_, "embeddings", {tokens_, width_})}};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor tokens = stop_gradient(call.x());
    // Tokens that the model has computed can't be checked beforehand.
    const Tensor y = gather(call.weights[0], tokens, 0, /*batched=*/false, /*is_strict=*/true);
    if (!config_.flag("mask_zero")) return {{y}};
    return {{y, reshape(not_equal(tokens, 0), with_columns(call.output, 1))}};
  }

 private:
  Config config_;
  Index tokens_, width_;
};

// A layer without weights that keeps its input's shape and mask.
class ElementwiseLayer : public Layer {
 public:
  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const final {
    return {{compute(call.x(), call), call.mask()}};
  }

 private:
  [[nodiscard]] virtual Tensor compute(const Tensor& x, const Call& call) const = 0;
};

class ActivationLayer final : public ElementwiseLayer {
 public:
  explicit ActivationLayer(const Config& config) : activation_(config) {}

 private:
  [[nodiscard]] Tensor compute(const Tensor& x, const Call& /*call*/) const override {
    return activation_(x);
  }

  Activation activation_;
};

// ReLU with a slope up to its threshold, and a ceiling.
class ReluLayer final : public ElementwiseLayer {
 public:
  explicit ReluLayer(const Config& config)
      : slope_(config.real("negative_slope")), threshold_(config.real("threshold")) {
    if (config.has("max_value")) ceiling_ = config.real("max_value");
  }

 private:
  [[nodiscard]] Tensor compute(const Tensor& x, const Call& /*call*/) const override {
    if (slope_ == 0 && threshold_ == 0 && !ceiling_) return relu(x);
    if (slope_ == 0 && threshold_ == 0 && *ceiling_ >= 0) return capped_relu(x, *ceiling_);
    const Tensor above = ceiling_ ? where(less_equal(*ceiling_, x), *ceiling_, x) : x;
    const Tensor below = slope_ * (x - threshold_);
    return where(less_equal(x, threshold_), below, above);
  }

  float slope_, threshold_;
  std::optional<float> ceiling_;
};

class Dropout final : public ElementwiseLayer {
 public:
  explicit Dropout(const Config& config) : config_(config), rate_(config.real("rate")) {
    if (rate_ < 0 || rate_ >= 1) reject("needs a `rate` of at least 0 and below 1.");
  }

 private:
  [[nodiscard]] Tensor compute(const Tensor& x, const Call& call) const override {
    return call.training && rate_ > 0 ? dropout(x, rate_, call.key(config_, Purpose::dropout)) : x;
  }

  Config config_;
  float rate_;
};

// x * scale + offset, with one value of each or one for each channel.
class Rescaling final : public ElementwiseLayer {
 public:
  explicit Rescaling(Config config) : config_(std::move(config)) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& shape = only_input(inputs);
    for (const char* name : {"scale", "offset"}) require_recyclable(config_, name, shape.back());
    return {shape};
  }

 private:
  [[nodiscard]] Tensor compute(const Tensor& x, const Call& call) const override {
    const Tensor scaled = x * setting_tensor(call.tape, config_, "scale");
    return scaled + setting_tensor(call.tape, config_, "offset");
  }

  Config config_;
};

// Masks each step whose features all have one value, and sets them to zero.
class Masking final : public Layer {
 public:
  explicit Masking(const Config& config) : value_(config.real("mask_value")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor kept = reduce(Reduction::max, not_equal(stop_gradient(call.x()), value_), {-1});
    return {{call.x() * kept, kept}};
  }

 private:
  float value_;
};

// Another shape for the same elements, in row-major order.
class Reshape : public Layer {
 public:
  explicit Reshape(const Config& config) : target_(config.integers("target_shape")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Index count = element_count(only_input(inputs));
    Shape output = target_;
    const auto open = std::find(output.begin(), output.end(), kOpen);
    if (open != output.end()) {
      *open = 1;
      *open = std::max<Index>(count / element_count(output), 1);
    }
    if (element_count(output) != count) {
      reject("can't give samples of shape " + to_string(inputs[0]) + " the shape " +
             to_string(target_) + ".\n`target_shape` must hold " + std::to_string(count) +
             " elements. One axis may be -1, to take what is left.");
    }
    return {output};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {{reshape(call.x(), call.output)}};
  }

 protected:
  static constexpr Index kOpen = -1;

 private:
  Shape target_;
};

class Flatten final : public Reshape {
 public:
  explicit Flatten(const Config& /*config*/) : Reshape({{"target_shape", double{kOpen}}}) {}
};

[[maybe_unused]] const bool kCoreRegistered =
    register_layer<Dense>("dense") && register_layer<Embedding>("embedding") &&
    register_layer<ActivationLayer>("activation") && register_layer<ReluLayer>("re_lu") &&
    register_layer<Dropout>("dropout") && register_layer<Rescaling>("rescaling") &&
    register_layer<Masking>("masking") && register_layer<Reshape>("reshape") &&
    register_layer<Flatten>("flatten");

}  // namespace
}  // namespace minnow
