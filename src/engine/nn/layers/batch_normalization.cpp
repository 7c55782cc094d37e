// Standardizes each feature: by the batch's moments in training, and by their moving averages
// otherwise or when frozen.
#include "nn/affine.h"

namespace minnow {
namespace {

class BatchNormalization final : public Layer {
 public:
  explicit BatchNormalization(const Config& config)
      : config_(config),
        affine_(config),
        momentum_(config.real("momentum")),
        epsilon_(config.real("epsilon")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature = affine_.signature(only_input(inputs));
    for (const char* name : {"moving_mean", "moving_variance"}) {
      signature.weights.push_back(weight_of(config_, name, {signature.output.back()}));
      signature.weights.back().learned = false;
    }
    return signature;
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    const FixedMoments moving{call.weights.end()[-2], call.weights.back(), x.columns(), epsilon_};
    const bool learns = call.training && !call.frozen;
    return affine_.apply(tape, learns ? by_batch(tape, x, moving) : standardize(tape, x, moving),
                         call);
  }

 private:
  Tensor by_batch(Tape& tape, const Tensor& x, const FixedMoments& moving) const {
    const Index rows = tape.lines(x);
    const Index columns = x.columns();
    const Floats mean = tape.scratch(2 * columns);
    const Floats variance = mean + columns;
    const FaultPtr fault = start_of<Fault>(Region::fault);
    Tensor y = tape.tensor(x.shape);
    tape.couple_rows();
    tape.emit(op::ColumnMoments{x.data, mean, variance, rows, columns});
    tape.emit(op::StandardizeColumns{x.data, mean, variance, y.data, rows, columns, epsilon_});
    if (!tape.training()) return y;
    tape.emit(op::Guard{mean, 2 * columns, Fault::statistics, fault});
    tape.commit(op::MovingAverage{mean, moving.mean, columns, momentum_, fault});
    tape.commit(op::MovingAverage{variance, moving.variance, columns, momentum_, fault});
    tape.on_backward(y.data, {x.data}, [=, &tape, epsilon = epsilon_](Floats dy) {
      tape.contribute(x.data, rows * columns, [&](Floats dx) {
        tape.emit(op::StandardizeColumnsGradient{y.data, dy, variance, dx, rows, columns, epsilon});
      });
    });
    return y;
  }

  Config config_;
  Affine affine_;
  float momentum_;
  float epsilon_;
};

[[maybe_unused]] const bool kBatchNormalizationRegistered =
    register_layer<BatchNormalization>("batch_normalization");

}  // namespace
}  // namespace minnow
