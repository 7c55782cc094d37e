// What layers compute and what they refuse. Their gradients are in gradients_test.cpp.
#include <cmath>

#include "support/checks.h"
#include "support/models.h"

namespace minnow::test {
namespace {

Graph single(const std::string& kind, const Shape& input, const Settings& settings = {}) {
  GraphBuilder graph{input};
  graph.add(kind, {0}, settings);
  return graph.finish();
}

using Layers = DeviceTest;

TEST_P(Layers, DenseWorksAlongTheLastAxis) {
  PlanExecutor executor(
      *device_, compile(single("dense", {2, 2}, {{"units", 3.0}, {"activation", "relu"s}})));
  set_weights(executor, {1, 2, 3, 4, 5, -6, 10, 20, 1});
  EXPECT_EQ(predict(executor, {table_of({1, 0, 1, 1}, 4)}), (Reals{11, 22, 4, 15, 27, 0}));
}

TEST_P(Layers, ConcatenateJoinsAlongItsAxis) {
  const auto joined = [this](double axis) {
    GraphBuilder graph{Shape{2, 2}, Shape{2, 2}};
    graph.add("concatenate", {0, 1}, {{"axis", axis}});
    PlanExecutor executor(*device_, compile(graph.finish()));
    return predict(executor, {table_of({1, 2, 3, 4}, 4), table_of({5, 6, 7, 8}, 4)});
  };
  EXPECT_EQ(joined(2), (Reals{1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_EQ(joined(-1), (Reals{1, 2, 5, 6, 3, 4, 7, 8}));
}

TEST_P(Layers, BatchNormalizationLearnsItsMomentsUnlessFrozen) {
  Graph graph = single("batch_normalization", {1}, {{"momentum", 0.75}, {"epsilon", 0.25}});
  const Tables batch{table_of({2, 6}), table_of({0, 0})};
  PlanExecutor executor(*device_, compile(graph));
  set_weights(executor, {3, 10, 0, 1});
  train_step(executor, batch);
  EXPECT_EQ(weights_of(executor), (Reals{3, 10, 1, 1.75}));
  EXPECT_THAT(predict(executor, {table_of({3})}), Near({10 + 3 * 2 / std::sqrt(2.0)}, 1e-5));

  graph.layers[0].trainable = false;
  PlanExecutor frozen(*device_, compile(graph));
  set_weights(frozen, {3, 10, 0, 1});
  frozen.progress().learning_rate = 1;
  train_step(frozen, batch);
  EXPECT_EQ(weights_of(frozen), (Reals{3, 10, 0, 1}));
}

// Far from zero, the mean of squares has lost the variance.
TEST_P(Layers, NormalizationsFindTheVarianceFarFromZero) {
  const Reals x{999, 1001, 1001, 999};
  PlanExecutor by_sample(*device_, compile(single("layer_normalization", {2}, {{"epsilon", 3.0}})));
  set_weights(by_sample, {1, 1, 0, 0});
  EXPECT_EQ(predict(by_sample, {table_of(x, 2)}), (Reals{-0.5, 0.5, 0.5, -0.5}));
  PlanExecutor by_batch(*device_, compile(single("batch_normalization", {2}, {{"momentum", 0.0}})));
  train_step(by_batch, {table_of({9999, 1, 10001, 1}, 2), table_of(x, 2)});
  EXPECT_EQ(weights_of(by_batch), (Reals{0, 0, 0, 0, 10000, 1, 1, 0}));
}

TEST_P(Layers, ReluHasItsSlopeThresholdAndCeiling) {
  const Settings settings{{"negative_slope", 0.5}, {"threshold", 1.0}, {"max_value", 3.0}};
  PlanExecutor executor(*device_, compile(single("re_lu", {5}, settings)));
  EXPECT_EQ(predict(executor, {table_of({-1, 1, 2, 3, 4}, 5)}), (Reals{-1, 0, 2, 3, 3}));
}

// Stored models resume from their seed.
TEST_P(Layers, DropoutDropsTheElementsWhoseWordsAreBelowItsRate) {
  constexpr Index kWidth = 500;
  constexpr float kRate = 0.3F;
  Graph graph = single("dropout", {kWidth}, {{"rate", kRate}});
  graph.nodes[0].training = true;
  PlanExecutor executor(*device_, compile(graph));
  const Reals y = predict(executor, {table_of(Reals(2 * kWidth, 1), kWidth)});
  const Key key = random_bits(derive_key(42, Purpose::dropout, 1), 0);
  for (Index i = 0; i < 2 * kWidth; ++i) {
    const bool kept = static_cast<std::uint32_t>(random_bits(key, i)) >= std::floor(kRate * 0x1p32);
    ASSERT_EQ(y[i], kept ? 1 / (1 - kRate) : 0) << i;
  }
}

TEST_P(Layers, NormalizationUsesGivenMomentsBothWays) {
  Settings settings{{"mean", Reals{1, 2}}, {"variance", 4.0}};
  PlanExecutor forward(*device_, compile(single("normalization", {2}, settings)));
  EXPECT_THAT(predict(forward, {table_of({5, 0}, 2)}), Near({2, -1}));
  settings.emplace_back("invert", 1.0);
  PlanExecutor inverse(*device_, compile(single("normalization", {2}, settings)));
  EXPECT_THAT(predict(inverse, {table_of({2, -1}, 2)}), Near({5, 0}));
}

TEST_P(Layers, DropoutActsOnlyInTrainingWithANewMaskEachStep) {
  constexpr Index kWidth = 4000;
  PlanExecutor executor(*device_, compile(single("dropout", {kWidth}, {{"rate", 0.2}})));
  const Tables batch{table_of(Reals(kWidth, 1), kWidth), table_of(Reals(kWidth, 0), kWidth)};
  EXPECT_EQ(evaluate(executor, batch)[0].second, 1);
  Trainer trainer(executor, {});
  trainer.fit(*source_of(*device_, batch), nullptr, {0, 2});
  // The mean square is 0.8 / 0.8^2, with a standard error of 0.01.
  EXPECT_NEAR(trainer.history()[0][0].second, 1.25, 0.04);
  EXPECT_NE(trainer.history()[0], trainer.history()[1]);
}

MINNOW_ON_EVERY_DEVICE(Layers);

TEST(Shapes, AreInferred) {
  const auto output = [](const Graph& graph) { return Network(graph, 0).output_shapes()[0]; };
  EXPECT_EQ(output(single("flatten", {2, 3, 4})), Shape{24});
  EXPECT_EQ(output(single("reshape", {2, 6}, {{"target_shape", Reals{-1, 4}}})), (Shape{3, 4}));
  EXPECT_EQ(output(single("dense", {2, 3}, {{"units", 7.0}})), (Shape{2, 7}));
}

TEST(Shapes, ThatDoNotFitAreRejectedWithTheLayersName) {
  const auto refusal = [](const std::string& kind, const std::vector<Shape>& inputs,
                          const Settings& settings = {}) {
    GraphBuilder graph(inputs);
    graph.add(kind, inputs.size() == 1 ? std::vector<Index>{0} : std::vector<Index>{0, 1},
              settings);
    const std::string message = rejection_of([&] { Network(graph.finish(), 0); });
    EXPECT_THAT(message, testing::StartsWith("Layer '" + kind + "_"));
    return message;
  };
  EXPECT_THAT(refusal("add", {{2}, {3}}), HasSubstr("(2) and (3)"));
  EXPECT_THAT(refusal("concatenate", {{2, 2}, {3, 2}}), HasSubstr("only along `axis`"));
  EXPECT_THAT(refusal("concatenate", {{2}, {2}}, {{"axis", 1.0}}),
              HasSubstr("Axis 1 is the batch"));
  EXPECT_THAT(refusal("reshape", {{7}}, {{"target_shape", Reals{2, -1}}}), HasSubstr("hold 7"));
  EXPECT_THAT(refusal("flatten", {{2}, {2}}), HasSubstr("takes one input, not 2"));
  EXPECT_THAT(refusal("dense", {{2}}), HasSubstr("`units` is missing"));
  EXPECT_THAT(refusal("dense", {{2}}, {{"units", 1.5}}),
              HasSubstr("`units` is missing or invalid"));
  EXPECT_THAT(refusal("dense", {{65536}}, {{"units", 65536.0}}), HasSubstr("more than"));
  EXPECT_THAT(refusal("dropout", {{2}}, {{"rate", 1.0}}), HasSubstr("below 1"));
  EXPECT_THAT(refusal("layer_normalization", {{2, 2}}, {{"axis", 2.0}}), HasSubstr("last axis"));
  EXPECT_THAT(refusal("mystery", {{2}}), HasSubstr("unknown kind"));
}

TEST(Graphs, ThatAreMalformedAreRejected) {
  GraphBuilder graph{Shape{2}, Shape{3}};
  const Index y = graph.dense(0, 2);
  EXPECT_THAT(rejection_of([&] { Network(graph.finish({y + 1}), 0); }), HasSubstr("missing part"));
  graph.reuse(y, {1});
  EXPECT_THAT(rejection_of([&] { Network(graph.finish(), 0); }), HasSubstr("different weights"));
}

}  // namespace
}  // namespace minnow::test
