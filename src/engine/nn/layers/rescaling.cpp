// x * scale + offset, with one value of each or one for each channel.
#include "nn/functions.h"
#include "nn/layer.h"

namespace minnow {
namespace {

class Rescaling final : public StepwiseLayer {
 public:
  explicit Rescaling(Config config) : config_(std::move(config)) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& shape = only_input(inputs);
    for (const char* name : {"scale", "offset"}) require_recyclable(config_, name, shape.back());
    return {shape};
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    // Three channels would leave most of a vector idle, so the rows are made longer.
    Shape folded = call.output;
    while (folded.size() > 1 && folded.back() < 64) {
      folded.end()[-2] *= folded.back();
      folded.pop_back();
    }
    const Tensor y = scale_and_shift(tape, {call.inputs[0].data, folded},
                                     recycled(tape, config_.numbers("scale"), folded.back()),
                                     recycled(tape, config_.numbers("offset"), folded.back()));
    return {y.data, call.output};
  }

 private:
  Config config_;
};

[[maybe_unused]] const bool kRescalingRegistered = register_layer<Rescaling>("rescaling");

}  // namespace
}  // namespace minnow
