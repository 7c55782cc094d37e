#include "nn/loss.h"

namespace minnow {

Loss::Loss(const Config& config) : from_logits_(config.flag("from_logits")) {
  struct Kind {
    Form form;
    Discrepancy discrepancy;
    const char* parameter;
  };
  const auto element = [](Discrepancy discrepancy, const char* parameter = nullptr) {
    return Kind{Form::elementwise, discrepancy, parameter};
  };
  const auto kind = config.choice<Kind>(
      "kind", {{"mean_squared_error", element(Discrepancy::squared)},
               {"mean_absolute_error", element(Discrepancy::absolute)},
               {"mean_absolute_percentage_error", element(Discrepancy::absolute_percentage)},
               {"huber", element(Discrepancy::huber, "delta")},
               {"quantile", element(Discrepancy::quantile, "quantile")},
               {"poisson", element(Discrepancy::poisson)},
               {"binary_crossentropy", element(Discrepancy::binary, "label_smoothing")},
               {"binary_accuracy", element(Discrepancy::binary_match, "threshold")},
               {"categorical_crossentropy", {Form::categorical, {}, "label_smoothing"}},
               {"sparse_categorical_crossentropy", {Form::sparse, {}, nullptr}}});
  form_ = kind.form;
  discrepancy_ = kind.discrepancy;
  if (kind.parameter != nullptr) parameter_ = config.real(kind.parameter);
}

Floats Loss::plan(Tape& tape, const Comparison& comparison, float gradient_scale) const {
  const Tensor& predicted = comparison.predicted;
  const bool binary = form_ == Form::elementwise && discrepancy_ == Discrepancy::binary;
  const bool has_logits =
      binary ? predicted.squash == Tensor::Squash::sigmoid
             : form_ != Form::elementwise && predicted.squash == Tensor::Squash::softmax;
  const bool uses_logits = has_logits && !from_logits_;
  const bool on_logits = uses_logits || from_logits_;

  const Index rows = tape.lines(predicted);
  op::LossOperands operands{uses_logits ? predicted.logits : predicted.data, comparison.target,
                            tape.scratch(rows), rows, predicted.columns()};
  const auto emit = [&] {
    if (form_ == Form::elementwise) {
      const Discrepancy kind = binary && on_logits ? Discrepancy::binary_logits : discrepancy_;
      tape.emit(op::ElementLoss{operands, kind, parameter_});
    } else {
      tape.emit(op::CrossEntropy{operands, sparse(), on_logits, parameter_});
    }
  };
  if (gradient_scale == 0 || !tape.tracks(operands.predicted)) {
    emit();
    return operands.values;
  }
  tape.contribute(operands.predicted, tape.count(predicted), [&](Floats gradient) {
    operands.gradient = gradient;
    operands.weights = comparison.weights;
    operands.rows_per_weight = comparison.rows_per_weight();
    operands.scale = gradient_scale;
    emit();
  });
  return operands.values;
}

}  // namespace minnow
