// Optimizers' settings and schedules, against values worked by hand from the Keras 3 formulas.
#include <cmath>

#include "support/checks.h"
#include "support/models.h"
#include "support/programs.h"
#include "train/fused_executor.h"

namespace minnow::test {
namespace {

class Optimizers : public DeviceTest {
 protected:
  // The weight starts at 1 and its gradient is always -2.
  double after_two_steps(const Config& optimizer) {
    PlanExecutor executor(*device_,
                          compile(proportion(), {head("mean_absolute_error")}, optimizer));
    set_weights(executor, {1});
    executor.progress().learning_rate = 0.5;
    for (int step = 0; step < 2; ++step) train_step(executor, {table_of({2}), table_of({100})});
    return weights_of(executor)[0];
  }
};

TEST_P(Optimizers, FollowTheirRules) {
  const Config::Entry epsilon{"epsilon", 1.0};
  const Config::Entry rho{"rho", 0.75};
  const double change = 2 / std::sqrt(2.0);  // Adadelta's first
  const std::pair<Config, double> cases[] = {
      {sgd(), 3},
      {sgd({{"momentum", 0.5}}), 3.5},
      {sgd({{"momentum", 0.5}, {"nesterov", 1.0}}), 1 + 1.5 + 1.75},
      {sgd({{"weight_decay", 0.5}}), 1.75 * 0.75 + 1},
      {adam({{"epsilon", 0.0}}), 2},
      {adam({{"epsilon", 0.0}, {"amsgrad", 1.0}}), 2},
      {of_kind("rmsprop", {epsilon, rho, {"momentum", 0.0}}),
       1 + 1 / std::sqrt(2) + 1 / std::sqrt(2.75)},
      {of_kind("rmsprop", {epsilon, rho, {"momentum", 0.5}, {"centered", 1.0}}),
       1 + 1.5 / std::sqrt(1.75) + 1 / std::sqrt(2.75 - 0.875 * 0.875)},
      {of_kind("adagrad", {epsilon, {"initial_accumulator_value", 4.0}}),
       1 + 1.0 / 3 + 1 / std::sqrt(13)},
      {of_kind("adadelta", {epsilon, rho}), 1 + change / 2 + std::sqrt(1.5 / 2.75)},
      {of_kind("adamax", {epsilon, {"beta_1", 0.5}, {"beta_2", 0.75}}), 1 + 2.0 / 3},
      {of_kind("lion", {{"beta_1", 0.5}, {"beta_2", 0.75}, {"weight_decay", 0.5}}),
       1.25 * 0.75 + 0.5},
      {of_kind("lamb", {epsilon, {"beta_1", 0.5}, {"beta_2", 0.75}}), 1.5 * 1.5},
      {sgd({{"schedule",
             of_kind("piecewise_constant_decay", {{"boundaries", 0.0}, {"values", Reals{2, 3}}})}}),
       11}};
  for (const auto& entry : cases) {
    EXPECT_NEAR(after_two_steps(entry.first), entry.second, 1e-5) << "case " << &entry - cases;
  }
}

TEST_P(Optimizers, ClipByValueByWeightOrOverall) {
  const auto step = [this](const Settings& clipping) {
    GraphBuilder graph{Shape{2}};
    graph.dense(0, 1);
    PlanExecutor executor(*device_, compile(graph.finish(), {head()}, sgd(clipping)));
    executor.progress().learning_rate = 1;
    // The kernel's gradient is -(3, 4), and the bias's is -12.
    train_step(executor, {table_of({0.25, 1.0 / 3}, 2), table_of({6})});
    return weights_of(executor);
  };
  EXPECT_THAT(step({}), Near({3, 4, 12}));
  EXPECT_THAT(step({{"clipvalue", 3.5}}), Near({3, 3.5, 3.5}));
  EXPECT_THAT(step({{"clipnorm", 1.0}}), Near({0.6, 0.8, 1}));
  EXPECT_THAT(step({{"global_clipnorm", 6.5}}), Near({1.5, 2, 6}));
}

TEST_P(Optimizers, ClipAGradientWhoseSquareOverflowsButNotAnInfiniteOne) {
  const auto step = [this](const std::string& clipping, double x) {
    PlanExecutor executor(
        *device_, compile(proportion(), {head("mean_absolute_error")}, sgd({{clipping, 0.5}})));
    executor.progress().learning_rate = 1;
    train_step(executor, {table_of({x, x}), table_of({1, 1})});
    return weights_of(executor);
  };
  for (const char* clipping : {"clipnorm", "global_clipnorm", "clipvalue"}) {
    EXPECT_THAT(step(clipping, 1e25), Near({0.5})) << clipping;
    PlanExecutor executor(*device_, compile(proportion(), {head()}, sgd({{clipping, 0.5}})));
    error_of(ErrorKind::diverged, [&] {
      train_step(executor, {table_of({1e30}), table_of({1e18})});
    });
  }
}

// Every gradient is -1, and every weight starts at 2.
Reals after_a_step(Device& device, const Settings& first, const Settings& second, double x = 1) {
  GraphBuilder graph{Shape{1}};
  graph.add("add", {graph.dense(0, 1, "linear", first), graph.dense(0, 1, "linear", second)});
  const auto model =
      std::make_shared<const Model>(compile(graph.finish(), {head("mean_absolute_error")},
                                            sgd({{"weight_decay", 0.25}, {"momentum", 0.5}})));
  const auto source = source_of(device, {table_of({x}), table_of({100})});
  const auto executor = make_executor(device, model, {{Mode::train, source.get()}});
  set_weights(*executor, {2, 2, 2, 2});
  executor->progress().learning_rate = 1;
  try {
    Trainer(*executor, {}).fit(*source, nullptr, {});
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::diverged);
  }
  return weights_of(*executor);
}

TEST_P(Optimizers, GiveEachWeightItsOwnRateAndDecay) {
  EXPECT_EQ(after_a_step(*device_, {}, {}), (Reals{2.5, 2.5, 2.5, 2.5}));
  EXPECT_EQ(after_a_step(*device_, {{"bias_weight_decay", 0.0}},
                         {{"kernel_rate_multiplier", 0.5}, {"bias_rate_multiplier", 0.0}}),
            (Reals{2.5, 3, 2.25, 2}));
}

TEST_P(Optimizers, ConstrainAWeightAfterEachUpdateThatIsTaken) {
  ProgramBuilder at_most_one;
  const Config constraint = at_most_one.program(
      {at_most_one.add("minimum", {at_most_one.input(0), at_most_one.number(1)})});
  const Settings settings{{"bias_constraint", Config{{"program", constraint}}}};
  EXPECT_EQ(after_a_step(*device_, settings, {}), (Reals{2.5, 1, 2.5, 2.5}));
  EXPECT_EQ(after_a_step(*device_, settings, {}, 3e38), (Reals{2, 2, 2, 2}));
}

TEST_P(Optimizers, TakeAConstraintThatReadsItsWeightInAnotherOrder) {
  ProgramBuilder flip;
  const Config constraint =
      flip.program({flip.add("transpose", {flip.input(0)}, {{"order", Reals{1, 0}}})});
  GraphBuilder graph{Shape{40}};
  graph.dense(0, 40, "linear",
              {{"use_bias", 0.0}, {"kernel_constraint", Config{{"program", constraint}}}});
  PlanExecutor executor(*device_, compile(graph.finish()));
  randomize_weights(executor);
  const Reals before = weights_of(executor);
  train_step(executor, {table_of(Reals(40), 40), table_of(Reals(40), 40)});
  const Reals after = weights_of(executor);
  for (Index i = 0; i < 1600; ++i) ASSERT_EQ(after[i], before[i % 40 * 40 + i / 40]) << i;
}

MINNOW_ON_EVERY_DEVICE(Optimizers);

TEST(OptimizerGroups, PlanARandomConstraintForTheEndOfASplitBatch) {
  ProgramBuilder noise;
  const Config constraint =
      noise.program({noise.sized("random_uniform", {}, {2}, {{"by_row", 1.0}})});
  GraphBuilder graph{Shape{2}};
  graph.dense(0, 2, "linear", {{"bias_constraint", Config{{"program", constraint}}}});
  const Plan plan = make_plan(compile(graph.finish()), {Mode::train, 0, false, 8});
  EXPECT_EQ(std::get<op::Elementwise>(plan.ops.back()).row_length, 0);
}

TEST(OptimizerGroups, ThatMakeNoSenseAreRejected) {
  ProgramBuilder total;
  const Config scalar = total.program({total.add("sum", {total.input(0)})});
  for (const Config::Entry& setting :
       {Config::Entry{"kernel_constraint", Config{{"program", scalar}}},
        {"bias_rate_multiplier", -1.0},
        {"kernel_weight_decay", -1.0}}) {
    GraphBuilder graph{Shape{2}};
    graph.dense(0, 2, "linear", {setting});
    EXPECT_THAT(rejection_of([&] { compile(graph.finish()); }), HasSubstr("Layer 'dense_1'"));
  }
}

Reals rates(const std::string& kind, const Settings& settings, const Reals& steps) {
  const Schedule schedule = make_schedule(
      configure(settings, {{"kind", kind}, {"initial_learning_rate", 8.0}, {"decay_steps", 10.0}}));
  Reals values;
  for (const double step : steps) values.push_back(schedule(step));
  return values;
}

TEST(Schedules, DecaySmoothlyOrInStairs) {
  const Settings smooth{{"decay_rate", 0.25}};
  const Settings stairs{{"decay_rate", 0.25}, {"staircase", 1.0}};
  EXPECT_THAT(rates("exponential_decay", smooth, {0, 5, 20}), Near({8, 4, 0.5}));
  EXPECT_THAT(rates("exponential_decay", stairs, {9, 10, 19}), Near({8, 2, 2}));
  EXPECT_THAT(rates("inverse_time_decay", smooth, {0, 24, 40}), Near({8, 5, 4}));
  EXPECT_THAT(rates("inverse_time_decay", stairs, {9, 49}), Near({8, 4}));
}

TEST(Schedules, CountABoundaryWithThePieceBeforeIt) {
  const Settings settings{{"boundaries", Reals{2, 5}}, {"values", Reals{3, 2, 1}}};
  EXPECT_EQ(rates("piecewise_constant_decay", settings, {0, 2, 3, 5, 6}), (Reals{3, 3, 2, 2, 1}));
}

TEST(Schedules, PolynomialDecayEndsOrCycles) {
  Settings settings{{"end_learning_rate", 4.0}, {"power", 2.0}};
  EXPECT_THAT(rates("polynomial_decay", settings, {0, 5, 10, 15}), Near({8, 5, 4, 4}));
  settings.emplace_back("cycle", 1.0);
  EXPECT_THAT(rates("polynomial_decay", settings, {0, 10, 15, 20}), Near({8, 4, 4.25, 4}));
}

TEST(Schedules, CosineDecayWarmsUpOnlyWithATarget) {
  Settings settings{{"alpha", 0.25}, {"warmup_steps", 4.0}};
  EXPECT_THAT(rates("cosine_decay", settings, {0, 5, 10, 99}), Near({8, 5, 2, 2}));
  settings.emplace_back("warmup_target", 16.0);
  EXPECT_THAT(rates("cosine_decay", settings, {0, 1, 4, 9, 14}), Near({8, 10, 16, 10, 4}));
}

TEST(Schedules, CosineDecayRestartsOnTheFirstStepOfEachPeriod) {
  const auto restarts = [](double growth, const Reals& steps) {
    return rates("cosine_decay_restarts",
                 {{"first_decay_steps", 10.0}, {"t_mul", growth}, {"m_mul", 0.5}, {"alpha", 0.0}},
                 steps);
  };
  EXPECT_THAT(restarts(1, {0, 5, 10, 25}), Near({8, 4, 4, 1}));
  EXPECT_THAT(restarts(2, {5, 10, 20, 30, 70}), Near({4, 4, 2, 2, 1}));
  EXPECT_THAT(restarts(3, {10, 40, 130, 400, 1210}), Near({4, 2, 1, 0.5, 0.25}));
}

TEST(Schedules, ATableIsStraightBetweenItsStepsAndLevelBeyond) {
  EXPECT_EQ(rates("table", {{"values", Reals{3, 1, 2}}}, {0, 1, 2, 9}), (Reals{3, 1, 2, 2}));
  const Config::Entry values{"values", Reals{0, 8, 4}};
  EXPECT_EQ(rates("table", {values, {"steps", Reals{2, 6, 8}}}, {0, 3, 6, 7, 9}),
            (Reals{0, 2, 8, 6, 4}));
  rejection_of([&] { rates("table", {values, {"steps", Reals{2, 2, 8}}}, {}); });
  rejection_of([&] { rates("table", {values, {"steps", Reals{2, 8}}}, {}); });
}

TEST(Schedules, AndOptimizersRejectImpossibleSettings) {
  rejection_of([] { rates("exponential_decay", {{"decay_rate", 1.0}, {"decay_steps", 0.0}}, {}); });
  rejection_of([] {
    rates("piecewise_constant_decay", {{"boundaries", 1.0}, {"values", 1.0}}, {});
  });
  rejection_of([] { Optimizer{sgd({{"momentum", 1.5}})}; });
  rejection_of([] { Optimizer{adam({{"epsilon", 1e300}})}; });
  EXPECT_THAT(rejection_of([] { Optimizer{of_kind("lynx")}; }), HasSubstr("\"lynx\""));
}

}  // namespace
}  // namespace minnow::test
