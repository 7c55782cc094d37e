// The layers that standardize their features: by the batch, by the sample, or by fixed moments.
#include "nn/functions.h"

namespace minnow {
namespace {

struct Standardized {
  Tensor y, mean, variance;
};

// By the moments of x itself over `axes`. The optional `shares` sum to 1, and weight the moments.
Standardized standardize(const Tensor& x, const Axes& axes, float epsilon,
                         const Tensor& shares = {}) {
  const auto average = [&](const Tensor& terms) {
    return shares ? sum(terms * shares, axes) : mean(terms, axes);
  };
  const Tensor centre = average(x);
  // Subtracting twice costs less than keeping the difference.
  const Tensor variance = average(square(x - centre));
  const Tensor inverse = 1 / sqrt(variance + epsilon);
  const Index terms = x.count() / centre.count();
  // In terms of the result, this takes fewer passes than going back through the moments.
  const auto rule = [=](const Tensor& y, const Tensor& dy) -> std::vector<Tensor> {
    const Operand share = shares ? Operand(shares) : 1 / static_cast<double>(terms);
    const Tensor along = sum(dy * y, axes);
    const Tensor total = sum(dy, axes);
    return {(dy - (y * along + total) * share) * inverse};
  };
  return {with_gradient(((x - centre) * inverse).view(), {x}, {"standardizing", rule}), centre,
          variance};
}

// The learned scale (gamma) and shift (beta) that end batch and layer normalisation. Its weights
// come first among the layer's.
class Affine {
 public:
  explicit Affine(const Config& config)
      : config_(config), scales_(config.flag("scale")), shifts_(config.flag("center")) {}

  [[nodiscard]] Signature signature(const Shape& shape) const {
    require_last_axis(config_.integer("axis"), shape);
    Signature signature{shape};
    if (scales_) signature.weights.push_back(weight_of(config_, "gamma", {shape.back()}));
    if (shifts_) signature.weights.push_back(weight_of(config_, "beta", {shape.back()}));
    return signature;
  }

  [[nodiscard]] Operand gamma(const Call& call) const {
    return scales_ ? Operand(call.weights[0]) : 1;
  }
  [[nodiscard]] Operand beta(const Call& call) const {
    return shifts_ ? Operand(call.weights[scales_ ? 1 : 0]) : 0;
  }

  Tensor operator()(const Tensor& x, const Call& call) const {
    return x * gamma(call) + beta(call);
  }

 private:
  Config config_;
  bool scales_;
  bool shifts_;
};

// By the batch's moments in training, and by their moving averages otherwise or when frozen.
class BatchNormalization final : public Layer {
 public:
  explicit BatchNormalization(const Config& config)
      : config_(config),
        affine_(config),
        momentum_(config.real("momentum")),
        epsilon_(config.real("epsilon")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature = affine_.signature(only_input(inputs));
    for (const char* name : {"moving_mean", "moving_variance"}) {
      signature.weights.push_back(weight_of(config_, name, {inputs[0].back()}));
      signature.weights.back().learned = false;
    }
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {{call.training && !call.frozen ? by_batch(call) : by_averages(call), call.mask()}};
  }

 private:
  [[nodiscard]] Tensor by_averages(const Call& call) const {
    const Tensor& centre = call.weights.end()[-2];
    const Tensor inverse = 1 / sqrt(call.weights.back() + epsilon_);
    if (call.x().rank() == 2) return affine_((call.x() - centre) * inverse, call);
    // One scale and one shift for each feature, which a convolution can take over.
    const Tensor scale = inverse * affine_.gamma(call);
    const Tensor shift = affine_.beta(call) - centre * scale;
    return call.x() * scale + shift;
  }

  [[nodiscard]] Tensor by_batch(const Call& call) const {
    Tape& tape = call.tape;
    tape.couple_rows();
    const Tensor shares = call.mask() ? per_kept_step(call.mask(), call.mask()) : Tensor{};
    const Standardized batch = standardize(call.x(), all_but_last_axis(call.x()), epsilon_, shares);
    if (tape.training()) {
      // A mean that is not finite spoils the variance too.
      const FaultPtr fault = start_of<Fault>(Region::fault);
      tape.emit(
          op::CheckFinite{data_of(batch.variance), call.x().columns(), Fault::statistics, fault});
      tape.commit([batch, fault, weights = call.weights, momentum = momentum_] {
        const auto follow = [&](const Tensor& average, const Tensor& value) {
          const Tensor kept = momentum * average;
          assign(average.view(), kept + (1 - momentum) * reshape(value, average.shape()), fault);
        };
        follow(weights.end()[-2], batch.mean);
        follow(weights.back(), batch.variance);
      });
    }
    return affine_(batch.y, call);
  }

  Config config_;
  Affine affine_;
  float momentum_;
  float epsilon_;
};

// Each sample by its own moments along the last axis.
class LayerNormalization final : public Layer {
 public:
  explicit LayerNormalization(const Config& config)
      : affine_(config), epsilon_(config.real("epsilon")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return affine_.signature(only_input(inputs));
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    return {{affine_(standardize(call.x(), {-1}, epsilon_).y, call), call.mask()}};
  }

 private:
  Affine affine_;
  float epsilon_;
};

// By moments that are given, or that adapt() has stored as weights.
class Normalization final : public Layer {
 public:
  explicit Normalization(const Config& config) : config_(config), given_(config.has("mean")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& shape = only_input(inputs);
    if (config_.has("axis")) require_last_axis(config_.integer("axis"), shape);
    // Without an axis, all elements are one feature.
    const Index count = config_.has("axis") ? shape.back() : 1;
    if (!given_) {
      // Keras keeps a `count` that nothing reads. With it, lists of weights carry over.
      return {
          shape,
          {statistic("mean", count, 0), statistic("variance", count, 1), statistic("count", 1, 0)}};
    }
    for (const char* name : {"mean", "variance"}) require_recyclable(config_, name, count);
    return {shape};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor centre = given_ ? setting_tensor(call.tape, config_, "mean") : call.weights[0];
    const Tensor variance =
        given_ ? setting_tensor(call.tape, config_, "variance") : call.weights[1];
    const Tensor deviation = maximum(sqrt(variance), kFuzz);
    const Tensor& x = call.x();
    if (config_.flag("invert")) return {{x * deviation + centre, call.mask()}};
    const Tensor inverse = 1 / deviation;
    return {{(x - centre) * inverse, call.mask()}};
  }

 private:
  static WeightSpec statistic(const char* name, Index count, double start) {
    const Config initializer{{"kind", std::string("constant")}, {"value", start}};
    return {name, {count}, initializer, {}, false};
  }

  Config config_;
  bool given_;
};

[[maybe_unused]] const bool kNormalizationRegistered =
    register_layer<BatchNormalization>("batch_normalization") &&
    register_layer<LayerNormalization>("layer_normalization") &&
    register_layer<Normalization>("normalization");

}  // namespace
}  // namespace minnow
