// Standardizes features by moments that are given, or that adapt() has stored as weights.
#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class Normalization final : public StepwiseLayer {
 public:
  explicit Normalization(const Config& config) : config_(config), given_(config.has("mean")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& shape = only_input(inputs);
    if (config_.has("axis")) require_last_axis(config_.integer("axis"), shape);
    const Index count = features(shape);
    if (!given_) {
      // Keras keeps a `count` that nothing reads. With it, lists of weights carry over.
      return {
          shape,
          {statistic("mean", count, 0), statistic("variance", count, 1), statistic("count", 1, 0)}};
    }
    for (const char* name : {"mean", "variance"}) require_recyclable(config_, name, count);
    return {shape};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Index count = features(call.output);
    const Floats mean = given_ ? recycled(tape, config_.numbers("mean"), count) : call.weights[0];
    const Floats variance =
        given_ ? recycled(tape, config_.numbers("variance"), count) : call.weights[1];
    return standardize(tape, call.inputs[0],
                       {mean, variance, count, 0, kFuzz, config_.flag("invert")});
  }

 private:
  // Without an axis, all elements are one feature.
  [[nodiscard]] Index features(const Shape& shape) const {
    return config_.has("axis") ? shape.back() : 1;
  }

  static WeightSpec statistic(const char* name, Index count, double start) {
    const Config initializer{{"kind", std::string("constant")}, {"value", start}};
    return {name, {count}, initializer, {}, false};
  }

  Config config_;
  bool given_;
};

[[maybe_unused]] const bool kNormalizationRegistered =
    register_layer<Normalization>("normalization");

}  // namespace
}  // namespace minnow
