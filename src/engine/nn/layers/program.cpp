// A layer that is a stored program of primitives, with its weights.
#include <algorithm>

#include "nn/functions.h"

namespace minnow {
namespace {

class ProgramLayer final : public Layer {
 public:
  explicit ProgramLayer(const Config& config)
      : config_(config),
        programs_{Program(config.child("program")),
                  Program(config.child(config.has("training_program") ? "training_program"
                                                                      : "program"))} {
    for (const Config* weight : config.list("weights")) {
      weights_.push_back(weight_of(config, weight->text("name"), weight->integers("shape")));
      if (weights_.back().shape.empty()) reject("has a weight with no axis.\nGive it the shape 1.");
      weights_.back().learned = weight->number("learned", 1) != 0;
      weights_.back().is_state = weight->flag("is_state");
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
    for (const Masked& input : call.inputs) {
      if (!input.mask || !config_.flag("assumes_no_mask")) continue;
      reject(
          "A layer that was traced without a mask now gets one.\nMake it anew, after the layer "
          "that masks.");
    }
    std::vector<bool> frozen(weights_.size(), call.frozen);
    frozen.insert(frozen.end(), call.frozen_borrowed.begin(), call.frozen_borrowed.end());
    const Program& program = program_for(call.training);
    const std::vector<Tensor> values = program.run_on_batch(
        call.tape,
        {call.inputs, call.weights, frozen, call.training, call.key(config_, Purpose::program)});
    for (const Tensor& term : program.select(values, "losses")) {
      if (!term) reject("The program refers to a missing value.");
      if (call.losses != nullptr) call.losses->push_back(term);
    }
    std::vector<Masked> outputs = outputs_among(program, values);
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

  [[nodiscard]] const Program& program_for(bool training) const {
    return programs_[training ? 1 : 0];
  }

  static std::vector<Masked> outputs_among(const Program& program,
                                           const std::vector<Tensor>& values) {
    const std::vector<Tensor> masks = program.select(values, "masks");
    std::vector<Masked> outputs;
    for (const Tensor& y : program.select(values)) {
      if (!y || y.rank() < 2 || y.shape()[0] != y.tape().rows()) refuse_outputs();
      const Tensor mask = outputs.size() < masks.size() ? masks[outputs.size()] : Tensor{};
      outputs.push_back(
          {y, mask ? broadcast_to(stop_gradient(mask), with_columns(y.shape(), 1)) : mask});
    }
    return outputs;
  }

  [[nodiscard]] std::vector<Shape> sample_shapes(Index rows, const std::vector<Shape>& inputs,
                                                 bool training) const {
    Tape tape = Tape::probe(rows);
    ProgramArguments arguments{{}, {}, {}, training};
    for (const Shape& sample : inputs) arguments.inputs.push_back({tape.field(sample)});
    for (const char* key : {"weights", "borrows"}) {
      for (const Config* weight : config_.list(key)) {
        arguments.weights.push_back(tape.record({tape.allocate(weight->integers("shape"))}));
      }
    }
    const Program& program = program_for(training);
    std::vector<Shape> shapes;
    for (const Masked& y : outputs_among(program, program.run(tape, arguments)))
      shapes.push_back(sample_of(y.tensor.shape()));
    return shapes;
  }

  Config config_;
  Program programs_[2];  // for inference, and for training
  std::vector<WeightSpec> weights_;
};

[[maybe_unused]] const bool kProgramRegistered = register_layer<ProgramLayer>("program");

}  // namespace
}  // namespace minnow
