// Metrics that count true and false positives at thresholds: precision, recall and AUC.
#include <algorithm>
#include <cmath>
#include <optional>

#include "nn/metric.h"

namespace minnow {
namespace {

constexpr Index kMostThresholds = 1000000;
constexpr float kTail = 0.025F;
constexpr double kMostTiedPairs = 0.2;

double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

// The predictions above one threshold.
struct Positives {
  double wrong = 0;
  double right = 0;

  [[nodiscard]] double all() const { return wrong + right; }
};

// The ends lie just outside 0 and 1, so that the curve reaches both of its corners.
std::vector<float> curve_thresholds(const Config& config) {
  std::vector<float> thresholds{-kFuzz, 1 + kFuzz};
  if (config.has("thresholds")) {
    for (const double value : config.numbers("thresholds")) {
      if (!(value >= 0 && value <= 1)) reject("`thresholds` must be between 0 and 1.");
      thresholds.push_back(static_cast<float>(value));
    }
  } else {
    const Index count = config.integer("num_thresholds");
    if (count > kMostThresholds) reject("`num_thresholds` must be a million at most.");
    for (Index i = 1; i < count - 1; ++i) {
      thresholds.push_back(static_cast<float>(i) / static_cast<float>(count - 1));
    }
  }
  std::sort(thresholds.begin(), thresholds.end());
  return thresholds;
}

// Between two thresholds, precision follows the curve on which true and false positives both grow
// evenly (Davis and Goadrich, 2006).
double precision_area(Positives low, Positives high) {
  const double slope = ratio(low.right - high.right, low.all() - high.all());
  const double intercept = high.right - slope * high.all();
  const double growth = low.all() > 0 && high.all() > 0 ? low.all() / high.all() : 1;
  return slope * (low.right - high.right + intercept * std::log(growth));
}

class Confusion final : public Metric {
 public:
  Confusion(const Config& config, Index columns, bool sparse_targets)
      : statistic_(statistic_of(config)),
        from_logits_(config.flag("from_logits")),
        thresholds_(config.text("kind") == "auc" ? curve_thresholds(config)
                                                 : std::vector<float>{config.real("threshold")}),
        evenly_spaced_(config.text("kind") == "auc" && !config.has("thresholds")),
        sparse_(sparse_targets && config.has("class_id")) {
    if (config.has("class_id")) class_ = config.integer("class_id");
    if (class_ && (*class_ < 0 || *class_ >= columns)) {
      reject("`class_id` is " + std::to_string(*class_) +
             ", but the output's units count from 0 to " + std::to_string(columns - 1) + ".");
    }
  }

  [[nodiscard]] bool sparse() const override { return sparse_; }
  [[nodiscard]] Index total_count() const override { return 2 * (length(thresholds_) + 1); }

  void plan(const Comparison& comparison, Doubles totals) const override {
    auto [predicted, target, weights] = comparison;
    Tape& tape = predicted.tape();
    if (class_) {
      predicted = slice(predicted, -1, *class_, 1);
      target =
          sparse_ ? equal(target, static_cast<double>(*class_)) : slice(target, -1, *class_, 1);
    }
    if (from_logits_) predicted = sigmoid(predicted);
    const Index count = predicted.count();
    const Tensor thresholds =
        tape.constant({thresholds_.begin(), thresholds_.end()}, {length(thresholds_)});
    tape.emit(op::Histogram{data_of(predicted), data_of(target), data_of(weights),
                            data_of(thresholds), totals, count,
                            weights ? count / weights.count() : 1, length(thresholds_)});
  }

  [[nodiscard]] double result(const double* totals) const override {
    // above[0] holds every prediction, and above[t + 1] those above threshold t.
    std::vector<Positives> above(thresholds_.size() + 2);
    for (std::size_t bin = thresholds_.size() + 1; bin-- > 0;) {
      above[bin] = {above[bin + 1].wrong + totals[2 * bin],
                    above[bin + 1].right + totals[2 * bin + 1]};
    }
    if (statistic_ == Statistic::precision) return ratio(above[1].right, above[1].all());
    if (statistic_ == Statistic::recall) return ratio(above[1].right, above[0].right);
    if (statistic_ == Statistic::true_positives) return above[1].right;
    if (statistic_ == Statistic::false_positives) return above[1].wrong;
    if (statistic_ == Statistic::true_negatives) return totals[0];
    if (statistic_ == Statistic::false_negatives) return totals[1];
    double area = 0;
    for (std::size_t t = 1; t < thresholds_.size(); ++t) {
      const Positives low = above[t];
      const Positives high = above[t + 1];
      area += statistic_ == Statistic::roc_area
                  ? ratio(low.wrong - high.wrong, above[0].wrong) * (low.right + high.right) / 2
                  : precision_area(low, high);
    }
    return ratio(area, above[0].right);
  }

  // A positive and a negative between the same thresholds count as tied. Near 0 and 1, their odds
  // can still be far apart.
  [[nodiscard]] bool is_coarse(const double* totals) const override {
    if (!evenly_spaced_) return false;
    Positives all;
    double tied = 0;
    for (std::size_t bin = 1; bin < thresholds_.size(); ++bin) {
      const Positives own{totals[2 * bin], totals[2 * bin + 1]};
      all = {all.wrong + own.wrong, all.right + own.right};
      if (thresholds_[bin] < kTail || thresholds_[bin - 1] > 1 - kTail) {
        tied += own.wrong * own.right;
      }
    }
    return ratio(tied, all.wrong * all.right) > kMostTiedPairs;
  }

 private:
  enum class Statistic {
    precision,
    recall,
    roc_area,
    precision_recall_area,
    true_positives,
    false_positives,
    true_negatives,
    false_negatives
  };

  static Statistic statistic_of(const Config& config) {
    if (config.text("kind") == "auc") {
      return config.choice<Statistic>(
          "curve", {{"ROC", Statistic::roc_area}, {"PR", Statistic::precision_recall_area}});
    }
    return config.choice<Statistic>("kind", {{"precision", Statistic::precision},
                                             {"recall", Statistic::recall},
                                             {"true_positives", Statistic::true_positives},
                                             {"false_positives", Statistic::false_positives},
                                             {"true_negatives", Statistic::true_negatives},
                                             {"false_negatives", Statistic::false_negatives}});
  }

  Statistic statistic_;
  bool from_logits_;
  std::vector<float> thresholds_;
  bool evenly_spaced_;
  bool sparse_;
  std::optional<Index> class_;  // without one, all units are pooled
};

}  // namespace

std::unique_ptr<Metric> make_confusion_metric(const Config& config, Index columns,
                                              bool sparse_targets) {
  return std::make_unique<Confusion>(config, columns, sparse_targets);
}

}  // namespace minnow
