// The operations of dense networks, and of every training step. device/ops.h has the conventions.
#pragma once

#include <tuple>

#include "core/formulas.h"
#include "core/random.h"
#include "device/step.h"

namespace minnow {

namespace op {

// y[i] = value
struct Fill {
  Floats y;
  Index count;
  float value;
  static auto reads() { return std::tie(); }
  auto writes() { return std::tie(y); }
};

// y = a + b. `y` may be `a`.
struct Add {
  Floats a, b, y;
  Index count;
  auto reads() { return std::tie(a, b); }
  auto writes() { return std::tie(y); }
};

// Copies `rows` runs of `columns` floats between matrices with their own row lengths.
struct CopyBlock {
  Floats x, y;
  Index rows, columns, x_stride, y_stride;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

// y[i, ] = x[indices[i], ]
struct Gather {
  Floats x;
  Indices indices;
  Floats y;
  Index rows, columns;
  auto reads() { return std::tie(x, indices); }
  auto writes() { return std::tie(y); }
};

// c = a b, where c is m by n and k is the inner length. A transposed factor is stored as its
// transpose. Then, in order: add the optional `bias` to each row, apply ReLU if `rectify`, and
// zero each element whose counterpart in the optional `gate` is not positive.
struct MatMul {
  Floats a, b, c;
  Index m, n, k;
  bool transpose_a = false;
  bool transpose_b = false;
  Floats bias = {};
  bool rectify = false;
  Floats gate = {};
  auto reads() { return std::tie(a, b, bias, gate); }
  auto writes() { return std::tie(c); }
};

// y[j] = the sum over i of x[i, j], each times factor[i, j] if the optional `factor` is given.
struct ColumnSum {
  Floats x, y;
  Index rows, columns;
  Floats factor = {};
  auto reads() { return std::tie(x, factor); }
  auto writes() { return std::tie(y); }
};

// y[i, j] = x[i, j] * scale[j] + shift[j]. Both vectors are optional.
struct ScaleColumns {
  Floats x, scale, shift, y;
  Index rows, columns;
  auto reads() { return std::tie(x, scale, shift); }
  auto writes() { return std::tie(y); }
};

struct Activate {
  Activation activation;
  Floats x, y;
  Index count;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

// `at` is the activation's input if slope_needs_input(), and its output otherwise.
struct ActivateGradient {
  Activation activation;
  Floats at, dy, dx;
  Index count;
  auto reads() { return std::tie(at, dy); }
  auto writes() { return std::tie(dx); }
};

// y = min(x, ceiling) above the threshold, and slope * (x - threshold) up to it. With the optional
// `dy`, y is its product with the derivative.
struct Ramp {
  Floats x, y;
  Index count;
  float slope, threshold, ceiling;
  Floats dy = {};
  auto reads() { return std::tie(x, dy); }
  auto writes() { return std::tie(y); }
};

// Over each row.
struct Softmax {
  Floats x, y;
  Index rows, columns;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

struct SoftmaxGradient {
  Floats y, dy, dx;
  Index rows, columns;
  auto reads() { return std::tie(y, dy); }
  auto writes() { return std::tie(dx); }
};

// y[i] = x[i] / (1 - rate), or 0 if the low word of random_bits(random_bits(key, step), place) is
// below threshold(). `place` is i plus `row_length` for each row before the step's first. It is its
// own gradient.
struct Dropout {
  Floats x, y;
  Index count;
  float rate;
  Key key;
  Index row_length = 0;
  [[nodiscard]] std::uint32_t threshold() const {
    return static_cast<std::uint32_t>(static_cast<double>(rate) * 0x1p32);
  }
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

// The mean and the population variance of each column.
struct ColumnMoments {
  Floats x, mean, variance;
  Index rows, columns;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(mean, variance); }
};

// y[i, j] = (x[i, j] - mean[j]) / max(sqrt(variance[j] + epsilon), floor). `mean` is optional.
// With `invert`, y[i, j] = x[i, j] * that divisor + mean[j].
struct StandardizeColumns {
  Floats x, mean, variance, y;
  Index rows, columns;
  float epsilon;
  float floor = 0;
  bool invert = false;
  auto reads() { return std::tie(x, mean, variance); }
  auto writes() { return std::tie(y); }
};

// The gradient of standardizing columns by their own moments. `y` is the standardized matrix.
struct StandardizeColumnsGradient {
  Floats y, dy, variance, dx;
  Index rows, columns;
  float epsilon;
  auto reads() { return std::tie(y, dy, variance); }
  auto writes() { return std::tie(dx); }
};

// Standardizes each row by its own moments, and keeps 1 / sqrt(variance + epsilon) of each.
struct StandardizeRows {
  Floats x, y, inverse_deviation;
  Index rows, columns;
  float epsilon;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y, inverse_deviation); }
};

struct StandardizeRowsGradient {
  Floats y, dy, inverse_deviation, dx;
  Index rows, columns;
  auto reads() { return std::tie(y, dy, inverse_deviation); }
  auto writes() { return std::tie(dx); }
};

// What the losses share. values[i] is the loss of row i. The optional `gradient` is that of
// scale * the sum of weights[i / rows_per_weight] * values[i], with `weights` optional.
struct LossOperands {
  Floats predicted, target, values;
  Index rows, columns;
  Floats gradient = {};
  Floats weights = {};
  Index rows_per_weight = 1;
  float scale = 1;
  auto reads() { return std::tie(predicted, target, weights); }
  auto writes() { return std::tie(values, gradient); }
};

// A row's loss is the mean discrepancy of its elements.
struct ElementLoss : LossOperands {
  Discrepancy kind;
  float parameter;
};

// With `sparse`, `target` holds one class number for each row, and is not smoothed. Without
// `from_logits`, a row is divided by its sum and kept kFuzz from 0 and 1.
struct CrossEntropy : LossOperands {
  bool sparse;
  bool from_logits;
  float smoothing;
};

// values[i] = 1 if the first largest element of row i is in the target's column, and 0 if not.
struct ClassMatch {
  Floats predicted, target, values;
  Index rows, columns;
  bool sparse;
  auto reads() { return std::tie(predicted, target); }
  auto writes() { return std::tie(values); }
};

// totals[0] += scale * the sum of weight * value, and totals[1] += the sum of the weights, which
// are as in LossOperands. Sets the optional `fault` if the first sum is not finite.
struct Tally {
  Floats values, weights;
  Doubles totals;
  Index rows, rows_per_weight;
  double scale;
  FaultPtr fault;
  auto reads() { return std::tie(values, weights); }
  auto writes() { return std::tie(totals, fault); }
};

// Adds the weight of each prediction to counts[2 * bin + (target != 0)], where `bin` is the
// number of the ascending `thresholds` that are below the prediction.
struct TallyBins {
  Floats predicted, target, weights, thresholds;
  Doubles counts;
  Index count, elements_per_weight, threshold_count;
  auto reads() { return std::tie(predicted, target, weights, thresholds); }
  auto writes() { return std::tie(counts); }
};

// value[0] = l1 * the sum of |x| + l2 * the sum of x^2
struct Penalty {
  Floats x, value;
  Index count;
  float l1, l2;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(value); }
};

struct PenaltyGradient {
  Floats x, dx;
  Index count;
  float l1, l2;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(dx); }
};

// Clips x in place: its Euclidean norm if `by_norm`, and each element if not. An element that is
// not finite stays so.
struct Clip {
  Floats x;
  Index count;
  float limit;
  bool by_norm;
  static auto reads() { return std::tie(); }
  auto writes() { return std::tie(x); }
};

// Sets `fault` to `cause` on a NaN or an infinity, or on a gradient beyond the step's limit.
struct Guard {
  Floats x;
  Index count;
  Fault::Cause cause;
  FaultPtr fault;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(fault); }
};

// average = momentum * average + (1 - momentum) * x, unless `fault` is set.
struct MovingAverage {
  Floats x, average;
  Index count;
  float momentum;
  FaultPtr fault;
  auto reads() { return std::tie(x, fault); }
  auto writes() { return std::tie(average); }
};

// One optimizer step in place, unless `fault` is set. A slot that is null reads as zero. The rule
// uses the step's corrected rate, and weight decay its plain one.
struct Update {
  UpdateSettings settings;
  Floats weights, gradients;
  Floats slots[kMaxSlots];
  Index count;
  FaultPtr fault;
  auto reads() { return std::tie(gradients, fault); }
  auto writes() { return std::tie(weights, slots[0], slots[1], slots[2]); }
};

}  // namespace op

}  // namespace minnow
