#include "nn/confusion.h"

#include <algorithm>
#include <cmath>

namespace minnow {
namespace {

constexpr Index kMostThresholds = 1000000;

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
  explicit Confusion(const Config& config)
      : score_(score_of(config)),
        from_logits_(config.flag("from_logits")),
        thresholds_(config.text("kind") == "auc" ? curve_thresholds(config)
                                                 : std::vector<float>{config.real("threshold")}) {}

  [[nodiscard]] bool sparse() const override { return false; }
  [[nodiscard]] Index total_count() const override { return 2 * (length(thresholds_) + 1); }

  void plan(Tape& tape, const Comparison& comparison, Doubles totals) const override {
    const Index count = tape.count(comparison.predicted);
    Floats predicted = comparison.predicted.data;
    if (from_logits_) {
      predicted = tape.scratch(count);
      tape.emit(op::Activate{Activation::sigmoid, comparison.predicted.data, predicted, count});
    }
    tape.emit(op::TallyBins{
        predicted, comparison.target, comparison.weights, tape.constant(thresholds_), totals, count,
        comparison.rows_per_weight() * comparison.predicted.columns(), length(thresholds_)});
  }

  [[nodiscard]] double result(const double* totals) const override {
    // above[0] holds every prediction, and above[t + 1] those above threshold t.
    std::vector<Positives> above(thresholds_.size() + 2);
    for (std::size_t bin = thresholds_.size() + 1; bin-- > 0;) {
      above[bin] = {above[bin + 1].wrong + totals[2 * bin],
                    above[bin + 1].right + totals[2 * bin + 1]};
    }
    if (score_ == Score::precision) return ratio(above[1].right, above[1].all());
    if (score_ == Score::recall) return ratio(above[1].right, above[0].right);
    if (score_ == Score::true_positives) return above[1].right;
    if (score_ == Score::false_positives) return above[1].wrong;
    if (score_ == Score::true_negatives) return totals[0];
    if (score_ == Score::false_negatives) return totals[1];
    double area = 0;
    for (std::size_t t = 1; t < thresholds_.size(); ++t) {
      const Positives low = above[t];
      const Positives high = above[t + 1];
      area += score_ == Score::roc_area
                  ? ratio(low.wrong - high.wrong, above[0].wrong) * (low.right + high.right) / 2
                  : precision_area(low, high);
    }
    return ratio(area, above[0].right);
  }

 private:
  enum class Score {
    precision,
    recall,
    roc_area,
    precision_recall_area,
    true_positives,
    false_positives,
    true_negatives,
    false_negatives
  };

  static Score score_of(const Config& config) {
    if (config.text("kind") == "auc") {
      return config.choice<Score>("curve",
                                  {{"ROC", Score::roc_area}, {"PR", Score::precision_recall_area}});
    }
    return config.choice<Score>("kind", {{"precision", Score::precision},
                                         {"recall", Score::recall},
                                         {"true_positives", Score::true_positives},
                                         {"false_positives", Score::false_positives},
                                         {"true_negatives", Score::true_negatives},
                                         {"false_negatives", Score::false_negatives}});
  }

  Score score_;
  bool from_logits_;
  std::vector<float> thresholds_;
};

}  // namespace

std::unique_ptr<Metric> make_confusion_metric(const Config& config) {
  return std::make_unique<Confusion>(config);
}

}  // namespace minnow
