// A layer that is a stored program of primitives, with its weights.
#include <algorithm>

#include "nn/functions.h"

namespace minnow {
namespace {

// A run on a tape of its own, for the shapes of its values.
struct DryRun {
  DryRun(const Program& program, Index rows, const std::vector<Shape>& samples,
         const std::vector<WeightSpec>& weights, bool training)
      : tape(Mode::predict, rows, rows) {
    ProgramArguments arguments{{}, {}, {}, training};
    for (const Shape& sample : samples) {
      arguments.inputs.push_back(tape.field(sample));
      arguments.masks.push_back(tape.field(with_columns(sample, 1)));
    }
    for (const WeightSpec& weight : weights) {
      arguments.weights.push_back(tape.record({tape.allocate(weight.shape)}));
    }
    values = program.run(tape, arguments);
  }

  Tape tape;
  std::vector<Tensor> values;
};

// Whatever differs between batches of these sizes follows the batch.
constexpr Index kProbeRows[] = {2, 3};

class ProgramLayer final : public Layer {
 public:
  explicit ProgramLayer(const Config& config) : config_(config), program_(config.child("program")) {
    for (const Config* weight : config.list("weights")) {
      weights_.push_back(weight_of(config, weight->text("name"), weight->integers("shape")));
      if (weights_.back().shape.empty()) reject("has a weight with no axis.\nGive it the shape 1.");
      weights_.back().learned = weight->number("learned", 1) != 0;
    }
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature;
    signature.weights = weights_;
    signature.outputs = sample_shapes(kProbeRows[0], inputs, false);
    if (signature.outputs.empty()) reject("has no output.");
    if (signature.outputs != sample_shapes(kProbeRows[1], inputs, false)) refuse_outputs();
    if (signature.outputs != sample_shapes(kProbeRows[0], inputs, true)) {
      reject("must give samples of the same shape in training.");
    }
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    ProgramArguments arguments{
        {}, {}, call.weights, call.training, call.key(config_, Purpose::program)};
    std::vector<Shape> samples;
    for (const auto& [x, mask] : call.inputs) {
      arguments.inputs.push_back(x);
      arguments.masks.push_back(mask);
      samples.push_back(sample_of(x.shape()));
    }
    const DryRun small(program_, kProbeRows[0], samples, weights_, call.training);
    const DryRun large(program_, kProbeRows[1], samples, weights_, call.training);
    if (program_.couples_rows(small.values, large.values)) call.tape.couple_rows();
    std::vector<Masked> outputs = outputs_among(program_.run(call.tape, arguments));
    for (Masked& output : outputs) {
      if (output.mask && output.mask.node().constant == 1.0) output.mask = {};
    }
    return outputs;
  }

  [[nodiscard]] bool consumes_mask() const override { return config_.flag("consumes_mask"); }

 private:
  [[noreturn]] static void refuse_outputs() {
    reject("must give a result for each sample: the first axis of an output is the batch.");
  }

  [[nodiscard]] std::vector<Masked> outputs_among(const std::vector<Tensor>& values) const {
    const std::vector<Tensor> masks = program_.select(values, "masks");
    std::vector<Masked> outputs;
    for (const Tensor& y : program_.select(values)) {
      if (!y || y.rank() < 2 || y.shape()[0] != y.tape().rows()) refuse_outputs();
      const Tensor mask = outputs.size() < masks.size() ? masks[outputs.size()] : Tensor{};
      outputs.push_back(
          {y, mask ? broadcast_to(stop_gradient(mask), with_columns(y.shape(), 1)) : mask});
    }
    return outputs;
  }

  [[nodiscard]] std::vector<Shape> sample_shapes(Index rows, const std::vector<Shape>& inputs,
                                                 bool training) const {
    const DryRun run(program_, rows, inputs, weights_, training);
    std::vector<Shape> shapes;
    for (const Masked& y : outputs_among(run.values)) shapes.push_back(sample_of(y.tensor.shape()));
    return shapes;
  }

  Config config_;
  Program program_;
  std::vector<WeightSpec> weights_;
};

[[maybe_unused]] const bool kProgramRegistered = register_layer<ProgramLayer>("program");

}  // namespace
}  // namespace minnow
