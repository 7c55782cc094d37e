// One of the two outputs of a bidirectional layer that does not merge them.
#include "nn/directions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class Direction final : public StepwiseLayer {
 public:
  explicit Direction(const Config& config) : direction_(config.flag("backward") ? 1 : 0) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature{only_input(inputs)};
    if (signature.output.back() % 2 != 0) reject("needs an even number of features.");
    signature.output.back() /= 2;
    return signature;
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    return half_of(tape, call.inputs[0], direction_);
  }

 private:
  int direction_;
};

[[maybe_unused]] const bool kDirectionRegistered = register_layer<Direction>("direction");

}  // namespace
}  // namespace minnow
