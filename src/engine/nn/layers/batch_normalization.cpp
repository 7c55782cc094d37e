// Standardizes each feature: by the batch's moments in training, and by their moving averages
// otherwise or when frozen.
#include "nn/affine.h"
#include "nn/broadcast.h"
#include "nn/masks.h"

namespace minnow {
namespace {

// a - b * factor, where `b` is spread over the matrix and `factor` is optional.
Floats less(Tape& tape, Floats a, Floats b, const Spread& spread, Floats factor = {}) {
  const Floats product = tape.scratch(spread.count());
  const Floats negated = tape.scratch(spread.count());
  const Floats difference = tape.scratch(spread.count());
  broadcast_into(tape, op::Combine::multiply, factor, b, spread, product);
  broadcast_into(tape, op::Combine::multiply, product, tape.filled(1, -1),
                 Spread::over_all(1, spread.count()), negated);
  tape.emit(op::Add{a, negated, difference, spread.count()});
  return difference;
}

// The moments of the steps that the mask keeps. Returns each step's share in them.
Floats masked_moments(Tape& tape, const Tensor& x, Floats mean, Floats variance) {
  const Index rows = tape.lines(x);
  const Index columns = x.columns();
  const Floats shares = per_kept_step(tape, x.mask, x.mask, rows);
  tape.emit(op::MatMul{shares, x.data, mean, 1, columns, rows});
  const Floats centred = less(tape, x.data, mean, {{rows, 1, columns}, {0, 0, 1}});
  const Floats squares =
      broadcast(tape, op::Combine::multiply, centred, centred, Spread::by_element(rows, columns));
  tape.emit(op::MatMul{shares, squares, variance, 1, columns, rows});
  return shares;
}

// The gradient of the standardized `y`, less what reaches the input through those moments.
Floats without_moments(Tape& tape, const Tensor& y, Floats dy, Floats shares) {
  const Index rows = tape.lines(y);
  const Index columns = y.columns();
  const Floats sums = tape.scratch(2 * columns);
  const Floats through = tape.scratch(rows * columns);
  tape.emit(op::ColumnSum{dy, sums, rows, columns, y.data});
  tape.emit(op::ColumnSum{dy, sums + columns, rows, columns});
  tape.emit(op::ScaleColumns{y.data, sums, sums + columns, through, rows, columns});
  return less(tape, dy, shares, Spread::by_row(rows, columns), through);
}

class BatchNormalization final : public StepwiseLayer {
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
    if (!learns && x.shape.size() > 1 && !tape.tracks_any(call.weights))
      return folded(tape, call, moving);
    return affine_.apply(tape, learns ? by_batch(tape, x, moving) : standardize(tape, x, moving),
                         call);
  }

 private:
  // One scale and one shift for each feature, which a convolution can take over.
  Tensor folded(Tape& tape, const Call& call, const FixedMoments& moving) const {
    const Index columns = moving.columns;
    const auto image_of = [&](float value, Floats mean, Floats beta) {
      const Floats standard = tape.scratch(columns);
      const Floats result = tape.scratch(columns);
      tape.emit(op::StandardizeColumns{tape.filled(columns, value), mean, moving.variance, standard,
                                       1, columns, epsilon_});
      tape.emit(op::ScaleColumns{standard, affine_.gamma(call), beta, result, 1, columns});
      return result;
    };
    const Floats scale = image_of(1, {}, {});
    return scale_and_shift(tape, call.inputs[0], scale,
                           image_of(0, moving.mean, affine_.beta(call)));
  }

  Tensor by_batch(Tape& tape, const Tensor& x, const FixedMoments& moving) const {
    const Index rows = tape.lines(x);
    const Index columns = x.columns();
    const Floats mean = tape.scratch(2 * columns);
    const Floats variance = mean + columns;
    const FaultPtr fault = start_of<Fault>(Region::fault);
    Tensor y = tape.tensor(x.shape);
    tape.couple_rows();
    const Floats shares = x.mask ? masked_moments(tape, x, mean, variance) : Floats{};
    if (!shares) tape.emit(op::ColumnMoments{x.data, mean, variance, rows, columns});
    tape.emit(op::StandardizeColumns{x.data, mean, variance, y.data, rows, columns, epsilon_});
    if (!tape.training()) return y;
    tape.emit(op::Guard{mean, 2 * columns, Fault::statistics, fault});
    tape.commit(op::MovingAverage{mean, moving.mean, columns, momentum_, fault});
    tape.commit(op::MovingAverage{variance, moving.variance, columns, momentum_, fault});
    tape.on_backward(y.data, {x.data}, [=, &tape, epsilon = epsilon_](Floats dy) {
      tape.contribute(x.data, rows * columns, [&](Floats dx) {
        if (shares) {
          const Floats centred = without_moments(tape, y, dy, shares);
          return tape.emit(
              op::StandardizeColumns{centred, {}, variance, dx, rows, columns, epsilon});
        }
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
