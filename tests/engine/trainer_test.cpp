// The loop over epochs and batches.
#include <cmath>

#include "support/checks.h"
#include "support/listener.h"
#include "support/models.h"

namespace minnow::test {
namespace {

using testing::Pair;

// With x = 1 and this rate, a step takes the weight halfway to its target.
class Training : public DeviceTest {
 protected:
  Training() { executor_.progress().learning_rate = 0.25; }

  std::unique_ptr<BatchSource> targets(const Reals& y) {
    return source_of(*device_, {table_of(Reals(y.size(), 1)), table_of(y)}, 1);
  }

  PlanExecutor executor_{*device_, compile(proportion())};
};

TEST_P(Training, TellsOfEventsInOrder) {
  const char* const names[] = {"fit(",     ")fit",     "epoch(", ")epoch",  "step(",
                               ")step",    "test(",    ")test",  "metric(", ")metric",
                               "predict(", ")predict", "guess(", ")guess"};
  std::set<Event> events;
  for (std::size_t i = 0; i < std::size(names); ++i) events.insert(static_cast<Event>(i));
  std::string heard;
  Listener listener(events, [&](const Moment& moment) {
    heard += names[static_cast<int>(moment.event)] + std::to_string(moment.index) + " ";
  });
  Trainer trainer(executor_, {&listener});
  trainer.fit(*targets({1, 2}), targets({1}).get(), {3, 5, 0, 0, [](Index e) { return e == 4; }});
  EXPECT_EQ(heard,
            "fit(0 epoch(3 step(0 )step0 step(1 )step1 )epoch3 epoch(4 step(0 )step0 step(1 )step1 "
            "test(0 metric(0 )metric0 )test0 )epoch4 )fit0 ");
  EXPECT_THAT(trainer.history(),
              ElementsAre(ElementsAre(testing::Key("loss")),
                          ElementsAre(testing::Key("loss"), testing::Key("val_loss"))));
  heard.clear();
  trainer.predict(*source_of(*device_, {table_of({1, 2, 3})}, 1), 2, [](auto...) {});
  EXPECT_EQ(heard, "predict(0 guess(0 )guess0 guess(1 )guess1 )predict0 ");
}

TEST_P(Training, LogsRunningMeansAndWhatCallbacksAdd) {
  Reals losses;
  Listener batches({Event::train_batch_end},
                   [&](const Moment& moment) { losses.push_back(moment.logs.at(0).second); });
  Listener epochs({Event::epoch_end},
                  [](const Moment& moment) { moment.logs.emplace_back("extra", 7); });
  Trainer trainer(executor_, {&batches, &epochs});
  trainer.fit(*targets({8, 8}), targets({7, 100}).get(), {0, 1, 0, 1});
  EXPECT_EQ(losses, (Reals{64, 40}));
  EXPECT_THAT(trainer.history()[0],
              ElementsAre(Pair("loss", 40), Pair("val_loss", 1), Pair("extra", 7)));
  EXPECT_EQ(weights_of(executor_), Reals{6});
}

TEST_P(Training, StopsAfterScoringTheEpochInWhichItIsAskedTo) {
  Listener stopper({Event::train_batch_end}, [](const Moment& moment) { moment.stop = true; });
  Trainer trainer(executor_, {&stopper});
  trainer.fit(*targets({8, 8, 8}), targets({4, 6}).get(), {0, 5});
  EXPECT_EQ(executor_.progress().steps, 1U);
  EXPECT_THAT(trainer.history(), ElementsAre(ElementsAre(Pair("loss", 64), Pair("val_loss", 2))));
}

TEST_P(Training, LeavesWholeStepsWhenACallbackThrows) {
  Listener thrower({Event::train_batch_begin}, [](const Moment& moment) {
    if (moment.index == 2) reject("Interrupted.");
  });
  rejection_of([&] { Trainer(executor_, {&thrower}).fit(*targets({8, 8, 8}), nullptr, {}); });
  EXPECT_EQ(executor_.progress().steps, 2U);
  EXPECT_EQ(weights_of(executor_), Reals{6});
}

TEST_P(Training, GoesOnThroughTheDataWithStepsPerEpoch) {
  Trainer(executor_, {}).fit(*targets({8, 16, 32}), nullptr, {0, 2, 2});
  // 4, 10, 21, and round to the first row.
  EXPECT_EQ(weights_of(executor_), Reals{14.5});
  Trainer(executor_, {}).fit(*targets({8, 16, 32}), nullptr, {2, 3, 2});
  EXPECT_EQ(weights_of(executor_), Reals{23.625});
}

TEST_P(Training, TakesBatchesOfAnySizeFromAGenerator) {
  // More sizes than the executor keeps plans for, and each needs a larger workspace.
  constexpr Index kBatches = 20;
  Index next = 0;
  const auto source = make_generator_source(*device_, [&next]() -> Tables {
    const Index rows = 100 * (++next % (kBatches + 1));
    if (rows == 0) return {};
    return {table_of(Reals(rows, 1)), table_of(Reals(rows, 8))};
  });
  executor_.progress().learning_rate = 0.025;
  Trainer(executor_, {}).fit(*source, nullptr, {0, 2});
  EXPECT_EQ(executor_.progress().steps, 2U * kBatches);
  EXPECT_THAT(weights_of(executor_), Near({8 * (1 - std::pow(0.95, 2 * kBatches))}, 1e-4));
}

TEST_P(Training, RejectsAnExhaustedGeneratorAndDataOfTheWrongWidth) {
  const auto empty = make_generator_source(*device_, [] { return Tables{}; });
  EXPECT_THAT(rejection_of([&] { Trainer(executor_, {}).fit(*empty, nullptr, {}); }),
              HasSubstr("run out of batches"));
  EXPECT_THAT(rejection_of([&] {
                train_step(executor_, {table_of({1, 2}, 2), table_of({1})});
              }),
              HasSubstr("widths (2, 1)"));
}

TEST_P(Training, RecoversFromRunningOutOfMemory) {
  const Tables small{table_of({1}), table_of({8})};
  const Tables large{table_of(Reals(5000, 1)), table_of(Reals(5000, 8))};
  train_step(executor_, small);
  device_->pool().set_limit(1);
  EXPECT_THAT(error_of(ErrorKind::out_of_memory, [&] { train_step(executor_, large); }),
              HasSubstr("activations of the model"));
  device_->pool().set_limit(Pool::kNoLimit);
  train_step(executor_, small);
  EXPECT_EQ(weights_of(executor_), Reals{6});
}

MINNOW_ON_EVERY_DEVICE(Training);

class Divergence : public DeviceTest {
 protected:
  std::string report(Executor& executor, const Reals& x, const Reals& y, Index batch_size,
                     const FitOptions& options = {}) {
    const auto source = source_of(*device_, {table_of(x), table_of(y)}, batch_size);
    return error_of(ErrorKind::diverged,
                    [&] { Trainer(executor, {}).fit(*source, nullptr, options); });
  }
};

TEST_P(Divergence, LeavesTheModelAtItsLastSoundStep) {
  const Reals x(7, 1);
  const Reals y{1, 2, 3, 4, 1e30, 5, 6};
  PlanExecutor executor(*device_, compile(proportion(), {head()}, adam()));
  PlanExecutor sound(*device_, compile(proportion(), {head()}, adam()));
  executor.progress() = sound.progress() = {70, 10, 0.1};
  EXPECT_THAT(report(executor, x, y, 1, {0, 3, 3}),
              testing::AllOf(HasSubstr("epoch 2, batch 2: the loss is not finite"),
                             HasSubstr("learning rate")));
  EXPECT_EQ(executor.progress().steps, 74U);
  EXPECT_EQ(executor.progress().updates, 14U);

  Trainer(sound, {}).fit(*source_of(*device_, {table_of(x), table_of(y)}, 1), nullptr, {0, 1, 4});
  const Weight& weight = sound.model().network.weights()[0];
  for (const Region region : {Region::weights, slot_region(0), slot_region(1)}) {
    EXPECT_EQ(read(executor, weight, region), read(sound, weight, region));
  }
  executor.settle();
  EXPECT_EQ(executor.progress().updates, 14U);
}

TEST_P(Divergence, CatchesAHugeGradientOrRateUnderAFiniteLoss) {
  for (const auto& [x, rate] : {std::pair{1e25, 0.1}, {1.0, 1e38}, {1.0, 1e300}}) {
    PlanExecutor executor(*device_, compile(proportion()));
    executor.progress().learning_rate = rate;
    EXPECT_THAT(report(executor, {x}, {10}, 1),
                testing::AllOf(HasSubstr("epoch 1, batch 1: the update is too large"),
                               HasSubstr("had not changed any weight")));
    EXPECT_EQ(weights_of(executor), Reals{0});
  }
}

TEST_P(Divergence, KeepsMovingStatisticsFinite) {
  GraphBuilder graph{Shape{1}};
  graph.add("batch_normalization", {0});
  PlanExecutor executor(*device_, compile(graph.finish()));
  set_weights(executor, {1, 0, 0, 1});
  EXPECT_THAT(report(executor, {1e25, -1e25, 1, 2}, {0, 0, 0, 0}, 2), HasSubstr("variance"));
  EXPECT_EQ(weights_of(executor), (Reals{1, 0, 0, 1}));
}

TEST_P(Divergence, IsNoErrorInEvaluation) {
  PlanExecutor executor(*device_, compile(proportion()));
  EXPECT_EQ(evaluate(executor, {table_of({1}), table_of({1e30})})[0].second, INFINITY);
  EXPECT_EQ(executor.settle().cause, Fault::none);
}

MINNOW_ON_EVERY_DEVICE(Divergence);

}  // namespace
}  // namespace minnow::test
