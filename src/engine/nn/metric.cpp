#include "nn/metric.h"

#include <cmath>

#include "nn/confusion.h"

namespace minnow {
namespace {

// The weighted mean of a value that each row has.
class Mean : public Metric {
 public:
  [[nodiscard]] Index total_count() const final { return 2; }

  void plan(Tape& tape, const Comparison& comparison, Doubles totals) const final {
    tape.emit(op::Tally{row_values(tape, comparison),
                        comparison.weights,
                        totals,
                        tape.lines(comparison.predicted),
                        comparison.rows_per_weight(),
                        1,
                        {}});
  }

  [[nodiscard]] double result(const double* totals) const override {
    return totals[1] == 0 ? 0 : totals[0] / totals[1];
  }

 private:
  virtual Floats row_values(Tape& tape, const Comparison& comparison) const = 0;
};

class MeanLoss : public Mean {
 public:
  explicit MeanLoss(const Config& config) : loss_(config) {}
  [[nodiscard]] bool sparse() const final { return loss_.sparse(); }

 private:
  Floats row_values(Tape& tape, const Comparison& comparison) const final {
    return loss_.plan(tape, comparison);
  }

  Loss loss_;
};

class RootMeanSquaredError final : public MeanLoss {
 public:
  RootMeanSquaredError() : MeanLoss({{"kind", std::string("mean_squared_error")}}) {}
  [[nodiscard]] double result(const double* totals) const override {
    return std::sqrt(MeanLoss::result(totals));
  }
};

class ClassAccuracy final : public Mean {
 public:
  explicit ClassAccuracy(bool sparse_targets) : sparse_(sparse_targets) {}
  [[nodiscard]] bool sparse() const override { return sparse_; }

 private:
  Floats row_values(Tape& tape, const Comparison& comparison) const override {
    // Softmax keeps the order of a row, so a training step can do without it.
    const Tensor& y = comparison.predicted;
    const Floats scores = y.squash == Tensor::Squash::softmax ? y.logits : y.data;
    const Floats values = tape.scratch(tape.lines(y));
    tape.emit(
        op::ClassMatch{scores, comparison.target, values, tape.lines(y), y.columns(), sparse_});
    return values;
  }

  bool sparse_;
};

}  // namespace

std::unique_ptr<Metric> make_metric(const Config& config, Index columns, bool sparse_targets) {
  const std::string& kind = config.text("kind");
  if (kind == "accuracy" && columns == 1 && !sparse_targets) {
    return std::make_unique<MeanLoss>(
        Config{{"kind", std::string("binary_accuracy")}, {"threshold", 0.5}});
  }
  if (kind == "accuracy") return std::make_unique<ClassAccuracy>(sparse_targets);
  if (kind == "categorical_accuracy") return std::make_unique<ClassAccuracy>(false);
  if (kind == "sparse_categorical_accuracy") return std::make_unique<ClassAccuracy>(true);
  if (kind == "root_mean_squared_error") return std::make_unique<RootMeanSquaredError>();
  const bool has_threshold = config.has("threshold") && kind != "binary_accuracy";
  if (kind == "auc" || has_threshold) return make_confusion_metric(config);
  return std::make_unique<MeanLoss>(config);
}

}  // namespace minnow
