// An activation function on its own.
#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class ActivationLayer final : public StepwiseLayer {
 public:
  explicit ActivationLayer(const Config& config) : activation_(config) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    return activation_.apply(tape, call.inputs[0]);
  }

 private:
  ActivationFunction activation_;
};

[[maybe_unused]] const bool kActivationLayerRegistered =
    register_layer<ActivationLayer>("activation");

}  // namespace
}  // namespace minnow
