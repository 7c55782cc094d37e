#include "nn/metric.h"

#include <cmath>
#include <utility>

namespace minnow {
namespace {

// The weighted mean of a value that each row has.
class Mean : public Metric {
 public:
  [[nodiscard]] Index total_count() const final { return 2; }

  void plan(const Comparison& comparison, Doubles totals) const final {
    accumulate(row_values(comparison), comparison.weights, totals);
  }

  [[nodiscard]] double result(const double* totals) const override {
    return totals[1] == 0 ? 0 : totals[0] / totals[1];
  }

 private:
  [[nodiscard]] virtual Tensor row_values(const Comparison& comparison) const = 0;
};

class MeanLoss : public Mean {
 public:
  explicit MeanLoss(const Config& config) : loss_(config) {}
  [[nodiscard]] bool sparse() const final { return loss_.sparse(); }

 private:
  [[nodiscard]] Tensor row_values(const Comparison& comparison) const final {
    return loss_.plan(comparison).values;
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
  [[nodiscard]] Tensor row_values(const Comparison& comparison) const override {
    // Softmax keeps the order of a row, so a training step can do without it.
    const Tensor logits = softmax_logits(comparison.predicted);
    const Tensor chosen = reduce(Reduction::argmax, logits ? logits : comparison.predicted, {-1});
    const Tensor& target = comparison.target;
    return equal(chosen, sparse_ ? target : reduce(Reduction::argmax, target, {-1}));
  }

  bool sparse_;
};

// Of the values that a custom step gives it as the prediction.
class Tracker final : public Mean {
 public:
  explicit Tracker(bool sums) : sums_(sums) {}
  [[nodiscard]] bool sparse() const override { return false; }
  [[nodiscard]] double result(const double* totals) const override {
    return sums_ ? totals[0] : Mean::result(totals);
  }

 private:
  [[nodiscard]] Tensor row_values(const Comparison& comparison) const override {
    return comparison.predicted;
  }

  bool sums_;
};

Config binary_accuracy() { return {{"kind", std::string("binary_accuracy")}, {"threshold", 0.5}}; }

// Independent units can stand for one class of several, or for several labels, and only the targets
// tell which. This is the class accuracy if each row of the pass has one label, and else the
// binary.
class LabelAccuracy final : public Metric {
 public:
  explicit LabelAccuracy(Index columns) : share_(1 / static_cast<float>(columns)) {}

  [[nodiscard]] bool sparse() const override { return false; }
  [[nodiscard]] Index total_count() const override { return 6; }

  void plan(const Comparison& comparison, Doubles totals) const override {
    by_class_.plan(comparison, totals);
    by_label_.plan(comparison, totals + 2);
    // The share of each row's labels that are on, against that of a single label.
    const Tensor shares = mean(less(0.5, comparison.target), {-1});
    distance_.plan({shares, shares.tape().full({}, share_), comparison.weights}, totals + 4);
  }

  [[nodiscard]] double result(const double* totals) const override {
    // A row without exactly one label is off by a whole share, and others only by rounding.
    const auto rounding = static_cast<double>(share_) * 1e-6;
    return distance_.result(totals + 4) <= rounding ? by_class_.result(totals)
                                                    : by_label_.result(totals + 2);
  }

 private:
  float share_;
  ClassAccuracy by_class_{false};
  MeanLoss by_label_{binary_accuracy()};
  RootMeanSquaredError distance_;
};

// Gives a metric the probabilities that an output's logits stand for.
class OnLogits final : public Metric {
 public:
  OnLogits(const Config& config, std::unique_ptr<Metric> metric)
      : activation_(config), metric_(std::move(metric)) {}

  [[nodiscard]] bool sparse() const override { return metric_->sparse(); }
  [[nodiscard]] Index total_count() const override { return metric_->total_count(); }

  void plan(const Comparison& comparison, Doubles totals) const override {
    metric_->plan({activation_(comparison.predicted), comparison.target, comparison.weights},
                  totals);
  }

  [[nodiscard]] double result(const double* totals) const override {
    return metric_->result(totals);
  }
  [[nodiscard]] bool is_coarse(const double* totals) const override {
    return metric_->is_coarse(totals);
  }

 private:
  Activation activation_;
  std::unique_ptr<Metric> metric_;
};

std::unique_ptr<Metric> metric_of_kind(const Config& config, Index columns, bool sparse_targets) {
  if (config.has("result")) return make_totals_metric(config);
  if (config.has("program")) return std::make_unique<MeanLoss>(config);
  const std::string& kind = config.text("kind");
  if (kind == "mean" || kind == "sum") return std::make_unique<Tracker>(kind == "sum");
  if (kind == "accuracy" && columns == 1 && !sparse_targets) {
    return std::make_unique<MeanLoss>(binary_accuracy());
  }
  if (kind == "accuracy") return std::make_unique<ClassAccuracy>(sparse_targets);
  if (kind == "label_accuracy") return std::make_unique<LabelAccuracy>(columns);
  if (kind == "categorical_accuracy") return std::make_unique<ClassAccuracy>(false);
  if (kind == "sparse_categorical_accuracy") return std::make_unique<ClassAccuracy>(true);
  if (kind == "root_mean_squared_error") return std::make_unique<RootMeanSquaredError>();
  const bool has_threshold = config.has("threshold") && kind != "binary_accuracy";
  if (kind == "auc" || has_threshold) return make_confusion_metric(config, columns, sparse_targets);
  return std::make_unique<MeanLoss>(config);
}

}  // namespace

std::unique_ptr<Metric> make_metric(const Config& config, Index columns, bool sparse_targets) {
  auto metric = metric_of_kind(config, columns, sparse_targets);
  if (!config.has("activation")) return metric;
  return std::make_unique<OnLogits>(config, std::move(metric));
}

}  // namespace minnow
