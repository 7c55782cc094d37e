// Losses and metrics as they are logged, against values worked by hand.
#include <cmath>

#include "support/checks.h"
#include "support/models.h"

namespace minnow::test {
namespace {

using testing::DoubleNear;
using testing::Pair;

// Its predictions are its inputs.
Graph identity(const Shape& shape) { return GraphBuilder{shape}.finish(); }

class Metrics : public DeviceTest {
 protected:
  // In batches of 3, so that totals carry over.
  double value_of(const Config& metric, const Reals& predicted, const Reals& target,
                  const Reals& weights = {}, Index width = 1) {
    const Index target_width = length(target) * width / length(predicted);
    HeadSpec spec = head(target_width < width ? "sparse_categorical_crossentropy" : "poisson");
    spec.metrics = {{"metric", metric, true}};
    Tables tables{table_of(predicted, width), table_of(target, target_width)};
    if (!weights.empty()) tables.push_back(table_of(weights));
    PlanExecutor executor(*device_, compile(identity({width}), {spec}));
    return evaluate(executor, tables, 3).at(1).second;
  }
};

Config auc(const std::string& curve, const Settings& settings = {}) {
  return configure(settings, {{"kind", "auc"s}, {"curve", curve}, {"num_thresholds", 3.0}});
}

TEST_P(Metrics, PrecisionAndRecallCountWhatIsAboveTheThreshold) {
  const Reals predicted{0.9, 0.8, 0.7, 0.5, 0.1, 0.2, 0.3};
  const Reals target{1, 0, 1, 1, 1, 0, 1};
  const Reals weights{2, 3, 0, 1, 1, 9, 4};
  const Config precision = of_kind("precision", {{"threshold", 0.5}});
  const Config recall = of_kind("recall", {{"threshold", 0.5}});
  EXPECT_DOUBLE_EQ(value_of(precision, predicted, target), 2.0 / 3);
  EXPECT_DOUBLE_EQ(value_of(recall, predicted, target), 2.0 / 5);
  EXPECT_DOUBLE_EQ(value_of(precision, predicted, target, weights), 2.0 / 5);
  EXPECT_DOUBLE_EQ(value_of(recall, predicted, target, weights), 2.0 / 8);
  EXPECT_EQ(value_of(precision, {0.1}, {1}), 0);
  EXPECT_EQ(value_of(recall, {0.9}, {0}), 0);
}

TEST_P(Metrics, RocAreaIsTheShareOfPairsInTheRightOrder) {
  const Reals predicted{0, 0.5, 0.3, 0.9};
  const Reals target{0, 0, 1, 1};
  EXPECT_DOUBLE_EQ(value_of(auc("ROC"), predicted, target), 0.75);
  EXPECT_DOUBLE_EQ(value_of(auc("ROC"), predicted, target, {1, 0, 0, 1}), 1);
  // Both pairs with 0.3 tie below this threshold, and so does the pair of 0.9 and 1 above it.
  EXPECT_DOUBLE_EQ(
      value_of(auc("ROC", {{"thresholds", 0.6}}), {0, 0.5, 1, 0.3, 0.9}, {0, 0, 0, 1, 1}), 3.5 / 6);
  const Config fine = auc("ROC", {{"num_thresholds", 200.0}, {"from_logits", 1.0}});
  EXPECT_DOUBLE_EQ(value_of(fine, {-3, -2, 1.5, 2, 3}, {0, 1, 0, 1, 1}), 5.0 / 6);
}

TEST_P(Metrics, PrecisionRecallAreaInterpolatesTheCounts) {
  // Precision is 1 up to a recall of 1/2. From there, t true positives come with 3t - 2 in all.
  const double integral = (1 + 2 * std::log(4.0) / 3) / 3;
  EXPECT_DOUBLE_EQ(value_of(auc("PR"), {0, 0.5, 0.3, 0.9}, {0, 0, 1, 1}), (1 + integral) / 2);
}

TEST_P(Metrics, AccuracySuitsTheOutputAndItsTargets) {
  const Config accuracy = of_kind("accuracy");
  const Reals chances{0.9, 0.1, 0.2, 0.8, 0.6, 0.4, 0.5, 0.5};
  EXPECT_DOUBLE_EQ(value_of(accuracy, {0.9, 0.5, 0.2, 0.7}, {1, 1, 0, 1}), 0.75);
  EXPECT_DOUBLE_EQ(value_of(accuracy, chances, {0, 1, 1, 0}, {}, 2), 0.75);
  EXPECT_DOUBLE_EQ(value_of(accuracy, chances, {1, 0, 0, 1, 0, 1, 1, 0}, {1, 1, 5, 1}, 2), 3.0 / 8);
}

TEST_P(Metrics, RootMeanSquaredErrorTakesOneRootAtTheEnd) {
  EXPECT_DOUBLE_EQ(value_of(of_kind("root_mean_squared_error"), {1, 1, 3, 5}, {0, 0, 0, 0}), 3);
}

TEST_P(Metrics, SampleWeightsScaleTheLossAndOnlyWeightedMetrics) {
  HeadSpec spec = head();
  spec.metrics = {{"plain", of_kind("mean_absolute_error")},
                  {"weighted", of_kind("mean_absolute_error"), true}};
  PlanExecutor executor(*device_, compile(identity({2, 1}), {spec}));
  const Tables tables{table_of({1, 3, 2, 2, 4, 6}, 2), table_of(Reals(6, 0), 2),
                      table_of({1, 0, 3})};
  EXPECT_THAT(evaluate(executor, tables, 2),
              ElementsAre(Pair("loss", DoubleNear((5 + 3 * 26) / 3.0, 1e-9)), Pair("plain", 3),
                          Pair("weighted", (2 + 3 * 5) / 4.0)));
}

TEST_P(Metrics, TheLossAddsWeightedOutputsAndPenalties) {
  GraphBuilder graph{Shape{1}};
  const Index y = graph.dense(0, 1, "linear",
                              {{"kernel_regularizer", Config{{"l1", 0.5}, {"l2", 2.0}}},
                               {"activity_regularizer", Config{{"l1", 1.0}, {"l2", 0.0}}}});
  std::vector<HeadSpec> heads{head(), head("mean_absolute_error", {{"reduction", "sum"s}})};
  heads[0].loss_weight = 0.5;
  PlanExecutor executor(*device_, compile(graph.finish({y, y}), heads));
  set_weights(executor, {2, 0});
  EXPECT_THAT(evaluate(executor, {table_of({1, 2}), table_of({0, 0}), table_of({0, 0})}),
              ElementsAre(Pair("loss", 0.5 * 10 + 6 + (1 + 8) + 3), Pair("mean_squared_error", 10),
                          Pair("mean_absolute_error", 6)));
}

TEST_P(Metrics, CrossEntropyIsNotClippedWhereTheLogitsAreKnown) {
  for (const auto& [activation, loss] :
       {std::pair{"sigmoid", "binary_crossentropy"}, {"softmax", "categorical_crossentropy"}}) {
    GraphBuilder graph{Shape{2}};
    graph.add("activation", {0}, {{"activation", std::string(activation)}});
    PlanExecutor executor(*device_, compile(graph.finish(), {head(loss)}));
    const Logs logs = evaluate(executor, {table_of({40, -40}, 2), table_of({0, 1}, 2)});
    EXPECT_DOUBLE_EQ(logs[0].second, activation == "sigmoid"s ? 40 : 80);
  }
}

MINNOW_ON_EVERY_DEVICE(Metrics);

TEST(Objectives, RejectAMetricThatNeedsOtherTargetsThanTheLoss) {
  HeadSpec spec = head("sparse_categorical_crossentropy");
  spec.metrics = {{"area", auc("ROC")}};
  EXPECT_THAT(rejection_of([&] { compile(identity({2}), {spec}); }), HasSubstr("'area' needs"));
  EXPECT_THAT(rejection_of([] {
                compile(identity({2}), {head(), head()});
              }),
              HasSubstr("one loss for each"));
}

}  // namespace
}  // namespace minnow::test
