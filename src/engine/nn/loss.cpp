#include "nn/loss.h"

namespace minnow {
namespace {

// The formulas are Keras 3's.

Tensor squared_error(const Tensor& predicted, const Tensor& target, float /*setting*/) {
  return square(predicted - target);
}

Tensor absolute_error(const Tensor& predicted, const Tensor& target, float /*setting*/) {
  return absolute(predicted - target);
}

Tensor percentage_error(const Tensor& predicted, const Tensor& target, float /*setting*/) {
  const Tensor percent = 100 / maximum(absolute(target), kFuzz);
  return absolute(predicted - target) * percent;
}

Tensor huber_loss(const Tensor& predicted, const Tensor& target, float delta) {
  const Tensor error = predicted - target;
  const Tensor slope = clip(stop_gradient(error), -delta, delta);
  return slope * (error - 0.5 * slope);
}

Tensor quantile_loss(const Tensor& predicted, const Tensor& target, float quantile) {
  const Tensor error = predicted - target;
  return error * where(less(stop_gradient(error), 0), -quantile, 1 - quantile);
}

Tensor poisson_loss(const Tensor& predicted, const Tensor& target, float /*setting*/) {
  return predicted - target * log(predicted + kFuzz);
}

Tensor smoothed(const Tensor& target, float smoothing, Index classes) {
  return target * (1 - smoothing) + smoothing / static_cast<float>(classes);
}

// A clipped probability passes no gradient.
Tensor clipped_probability(const Tensor& p) { return clip(p, kFuzz, 1 - kFuzz); }

Tensor binary_cross_entropy(const Tensor& predicted, const Tensor& target, float smoothing) {
  const Tensor label = smoothed(target, smoothing, 2);
  const Tensor p = clipped_probability(predicted);
  const Tensor of_positive = label * log(p);
  const Tensor of_negative = log(1 - p);
  return -(of_positive + (1 - label) * of_negative);
}

Tensor binary_cross_entropy_of_logits(const Tensor& logits, const Tensor& target, float smoothing) {
  return sigmoid_cross_entropy(logits, smoothed(target, smoothing, 2));
}

Tensor binary_match(const Tensor& predicted, const Tensor& target, float threshold) {
  return equal(less(threshold, predicted), target);
}

// These two give the loss of each row, from values that they scale to sum to 1.
Tensor categorical_cross_entropy(const Tensor& predicted, const Tensor& target, float smoothing) {
  const Tensor logs = log(clipped_probability(predicted / sum(predicted, {-1})));
  return -sum(smoothed(target, smoothing, predicted.columns()) * logs, {-1});
}

Tensor sparse_cross_entropy(const Tensor& predicted, const Tensor& target, float /*setting*/) {
  const Tensor total = sum(predicted, {-1});
  return -log(clipped_probability(gather(predicted, target, -1, /*batched=*/true) / total));
}

Index rows_per_weight(const Tensor& values, const Tensor& weights) {
  return weights ? values.count() / weights.count() : 1;
}

}  // namespace

void accumulate(const Tensor& values, const Tensor& weights, Doubles totals, double scale,
                FaultPtr fault) {
  values.tape().emit(op::Accumulate{data_of(values), data_of(weights), totals, values.count(),
                                    rows_per_weight(values, weights), scale, fault});
}

Loss::Loss(const Config& config)
    : sparse_(config.flag("sparse")), from_logits_(config.flag("from_logits")) {
  if (config.has("target_shape")) target_shape_ = config.integers("target_shape");
  if (config.has("program")) {
    program_.emplace(config.child("program"));
    return;
  }
  struct Kind {
    Formula formula;
    const char* setting = nullptr;
  };
  const auto kind = config.choice<Kind>(
      "kind", {{"mean_squared_error", {squared_error}},
               {"mean_absolute_error", {absolute_error}},
               {"mean_absolute_percentage_error", {percentage_error}},
               {"huber", {huber_loss, "delta"}},
               {"quantile", {quantile_loss, "quantile"}},
               {"poisson", {poisson_loss}},
               {"binary_crossentropy", {binary_cross_entropy, "label_smoothing"}},
               {"binary_accuracy", {binary_match, "threshold"}},
               {"categorical_crossentropy", {categorical_cross_entropy, "label_smoothing"}},
               {"sparse_categorical_crossentropy", {sparse_cross_entropy}}});
  formula_ = kind.formula;
  sparse_ = formula_ == sparse_cross_entropy;
  if (kind.setting != nullptr) setting_ = config.real(kind.setting);
}

Shape Loss::target_shape(const Shape& output) const {
  if (target_shape_.empty()) return sparse_ ? with_columns(output, 1) : output;
  return filled_from(target_shape_, output);
}

Loss::Result Loss::plan(const Comparison& comparison, double scale) const {
  Tensor x = comparison.predicted;
  if (program_) {
    const Tensor given =
        program_->only_output(program_->run_on_batch(x.tape(), {{{comparison.target}, {x}}}));
    const Tensor values = broadcast_to(given, with_columns(x.shape(), 1));
    return {values, {values, comparison.weights ? Operand(comparison.weights * scale) : scale}};
  }
  Formula formula = formula_;
  if (sparse_ || formula == categorical_cross_entropy) {
    const Tensor logits = from_logits_ ? x : softmax_logits(x);
    if (logits) return softmax_cross_entropy(logits, comparison, scale);
  } else if (formula == binary_cross_entropy && (from_logits_ || sigmoid_logits(x))) {
    if (!from_logits_) x = sigmoid_logits(x);
    formula = binary_cross_entropy_of_logits;
  }
  // The gradient is taken at once, so that it fuses with the loss.
  const Tensor terms = formula(x, comparison.target, setting_);
  const double share = scale / static_cast<double>(terms.columns());
  const Operand weights = comparison.weights ? Operand(comparison.weights * share) : share;
  const Seed seed{x, gradient({terms, weights}, x)};
  return {mean(terms, {-1}), seed};
}

Loss::Result Loss::softmax_cross_entropy(const Tensor& logits, const Comparison& comparison,
                                         double scale) const {
  Tape& tape = logits.tape();
  const Tensor values = tape.record({tape.allocate(with_columns(logits.shape(), 1))});
  const Tensor slopes = tape.record({tape.allocate(logits.shape())});
  tape.emit(op::CrossEntropy{
      data_of(logits), data_of(comparison.target), values.view().data, logits.lines(),
      logits.columns(), sparse_, setting_, slopes.view().data, data_of(comparison.weights),
      rows_per_weight(values, comparison.weights), static_cast<float>(scale)});
  return {values, {logits, slopes}};
}

}  // namespace minnow
