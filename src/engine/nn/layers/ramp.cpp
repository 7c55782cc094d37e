// ReLU with a slope below its threshold, and a ceiling.
#include <cfloat>

#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class RampLayer final : public StepwiseLayer {
 public:
  explicit RampLayer(const Config& config)
      : settings_{{},
                  {},
                  0,
                  config.real("negative_slope"),
                  config.real("threshold"),
                  config.real("max_value", FLT_MAX)} {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    // Plain ReLU can be fused into a product.
    if (settings_.slope == 0 && settings_.threshold == 0 && settings_.ceiling == FLT_MAX) {
      return ActivationFunction(Config{{"activation", std::string("relu")}}).apply(tape, x);
    }
    Tensor y = tape.tensor(x.shape);
    op::Ramp forward = settings_;
    forward.x = x.data;
    forward.y = y.data;
    forward.count = tape.count(x);
    tape.emit(forward);
    tape.on_backward(y.data, {x.data}, [&tape, forward](Floats dy) {
      tape.contribute(forward.x, forward.count, [&](Floats dx) {
        op::Ramp reverse = forward;
        reverse.y = dx;
        reverse.dy = dy;
        tape.emit(reverse);
      });
    });
    return y;
  }

 private:
  op::Ramp settings_;
};

[[maybe_unused]] const bool kRampRegistered = register_layer<RampLayer>("re_lu");

}  // namespace
}  // namespace minnow
