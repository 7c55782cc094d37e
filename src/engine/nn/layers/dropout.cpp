// Zeroes a random share of the elements in training, and scales up the rest.
#include "nn/layer.h"

namespace minnow {
namespace {

class Dropout final : public StepwiseLayer {
 public:
  explicit Dropout(const Config& config) : config_(config), rate_(config.real("rate")) {
    if (rate_ < 0 || rate_ >= 1) reject("needs a `rate` of at least 0 and below 1.");
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    return {only_input(inputs)};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    if (!call.training || rate_ == 0) return x;
    const Key key = call.key(config_, Purpose::dropout);
    Tensor y = tape.tensor(x.shape);
    const op::Dropout forward{x.data, y.data, tape.count(x), rate_, key, element_count(x.shape)};
    tape.emit(forward);
    tape.on_backward(y.data, {x.data}, [&tape, forward](Floats dy) {
      tape.contribute(forward.x, forward.count, [&](Floats dx) {
        tape.emit(
            op::Dropout{dy, dx, forward.count, forward.rate, forward.key, forward.row_length});
      });
    });
    return y;
  }

 private:
  Config config_;
  float rate_;
};

[[maybe_unused]] const bool kDropoutRegistered = register_layer<Dropout>("dropout");

}  // namespace
}  // namespace minnow
