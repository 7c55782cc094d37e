// Standardizes each sample along its last axis.
#include "nn/affine.h"

namespace minnow {
namespace {

class LayerNormalization final : public StepwiseLayer {
 public:
  explicit LayerNormalization(const Config& config)
      : affine_(config), epsilon_(config.real("epsilon")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return affine_.signature(only_input(inputs));
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    const Index rows = tape.lines(x);
    const Index columns = x.columns();
    const Tensor y = tape.tensor(x.shape);
    const Floats inverse = tape.scratch(rows);
    tape.emit(op::StandardizeRows{x.data, y.data, inverse, rows, columns, epsilon_});
    tape.on_backward(y.data, {x.data}, [=, &tape](Floats dy) {
      tape.contribute(x.data, rows * columns, [&](Floats dx) {
        tape.emit(op::StandardizeRowsGradient{y.data, dy, inverse, dx, rows, columns});
      });
    });
    return affine_.apply(tape, y, call);
  }

 private:
  Affine affine_;
  float epsilon_;
};

[[maybe_unused]] const bool kLayerNormalizationRegistered =
    register_layer<LayerNormalization>("layer_normalization");

}  // namespace
}  // namespace minnow
