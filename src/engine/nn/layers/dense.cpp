// activation(x kernel + bias), along the last axis.
#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class Dense final : public StepwiseLayer {
 public:
  explicit Dense(const Config& config)
      : config_(config), units_(config.integer("units")), activation_(config) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature{only_input(inputs)};
    signature.weights.push_back(weight_of(config_, "kernel", {signature.output.back(), units_}));
    if (config_.flag("use_bias")) signature.weights.push_back(weight_of(config_, "bias", {units_}));
    signature.output.back() = units_;
    return signature;
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Floats x = call.inputs[0].data;
    const Floats kernel = call.weights[0];
    const Floats bias = call.weights.size() > 1 ? call.weights[1] : Floats{};
    const Index rows = tape.lines(call.inputs[0]);
    const Index width = call.inputs[0].columns();
    const Index units = units_;
    const Tensor y = tape.tensor(call.output);
    tape.emit(op::MatMul{x, kernel, y.data, rows, units, width, false, false, bias});
    tape.on_backward(y.data, {x, kernel, bias}, [=, &tape](Floats dy) {
      // First, so that a card can take this sum as it finishes the product that made `dy`.
      tape.contribute(bias, units, [&](Floats sum) {
        tape.emit(op::ColumnSum{dy, sum, rows, units});
      });
      tape.contribute(kernel, width * units, [&](Floats sum) {
        tape.emit(op::MatMul{x, dy, sum, width, units, rows, /*transpose_a=*/true});
      });
      tape.contribute(x, rows * width, [&](Floats dx) {
        tape.emit(op::MatMul{dy, kernel, dx, rows, width, units, false, /*transpose_b=*/true});
      });
    });
    return activation_.apply(tape, y);
  }

 private:
  Config config_;
  Index units_;
  ActivationFunction activation_;
};

[[maybe_unused]] const bool kDenseRegistered = register_layer<Dense>("dense");

}  // namespace
}  // namespace minnow
