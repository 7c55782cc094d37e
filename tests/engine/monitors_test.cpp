// Early stopping and the reduction of the learning rate, by the rules of Keras 3.
#include "train/monitors.h"

#include <cmath>

#include "cpu/cpu_device.h"
#include "support/checks.h"
#include "support/models.h"

namespace minnow::test {
namespace {

class Monitors : public testing::Test {
 protected:
  std::unique_ptr<Monitor> monitor(const std::string& kind, const Settings& settings) {
    const Settings defaults{{"kind", kind},     {"monitor", "metric"s}, {"patience", 2.0},
                            {"min_delta", 0.0}, {"factor", 0.5},        {"start_from_epoch", 0.0},
                            {"min_lr", 0.0},    {"cooldown", 0.0}};
    return make_monitor(configure(settings, defaults),
                        [this](const std::string& line) { said_.push_back(line); });
  }

  // Whether the monitor asks to stop.
  bool tell(Monitor& listener, Event event, Index epoch, Logs logs) {
    bool stop = false;
    if (listener.wants(event)) listener.notify({event, epoch, logs, executor_, stop});
    logs_ = logs;
    return stop;
  }

  // The epoch that ends training, or -1. The model's weight is set to the epoch.
  Index last_epoch(const Reals& metrics, const Settings& settings = {}) {
    const auto stopper = monitor("early_stopping", settings);
    Index last = -1;
    for (Index epoch = 0; epoch < length(metrics) && last < 0; ++epoch) {
      set_weights(executor_, {static_cast<double>(epoch)});
      if (tell(*stopper, Event::epoch_end, epoch, {{"metric", metrics[epoch]}})) last = epoch;
    }
    tell(*stopper, Event::train_end, 0, {});
    return last;
  }

  // After each epoch, from a rate of 8.
  Reals rates(const Reals& metrics, const Settings& settings = {}) {
    const auto reducer = monitor("reduce_lr_on_plateau", settings);
    executor_.progress().learning_rate = 8;
    Reals all;
    for (const double metric : metrics) {
      tell(*reducer, Event::epoch_end, length(all), {{"metric", metric}});
      all.push_back(executor_.progress().learning_rate);
    }
    return all;
  }

  std::unique_ptr<Device> device_ = make_cpu_device(1, "");
  PlanExecutor executor_{*device_, compile(proportion())};
  std::vector<std::string> said_;
  Logs logs_;
};

TEST_F(Monitors, EarlyStoppingWaitsOutItsPatience) {
  EXPECT_EQ(last_epoch({5, 4, 4, 3, 3, 3, 1}), 5);
  EXPECT_EQ(last_epoch({5, 4, 3, 2}), -1);
  EXPECT_EQ(last_epoch({5, 6, 1}, {{"patience", 0.0}}), 1);
  EXPECT_EQ(last_epoch({1, 2, 3, 2, 1}, {{"maximize", 1.0}}), 4);
  EXPECT_EQ(last_epoch({5, 4.8, 4.6, 1}, {{"min_delta", 0.5}}), 2);
  EXPECT_EQ(last_epoch({1, 5, 5, 4, 4, 4}, {{"start_from_epoch", 2.0}}), 5);
  EXPECT_THAT(said_, testing::IsEmpty());
}

TEST_F(Monitors, EarlyStoppingCountsEpochsThatMissTheBaseline) {
  EXPECT_EQ(last_epoch({5, 4, 4, 4}, {{"baseline", 3.0}}), 2);
  EXPECT_EQ(last_epoch({5, 2, 4, 4}, {{"baseline", 3.0}}), 3);
}

TEST_F(Monitors, NanIsNeverTheBest) {
  EXPECT_EQ(last_epoch({NAN, 5, NAN, NAN}, {{"restore_best_weights", 1.0}}), 3);
  EXPECT_EQ(weights_of(executor_), Reals{1});
}

TEST_F(Monitors, EarlyStoppingRestoresTheBestWeightsIfAsked) {
  last_epoch({5, 3, 4, 4});
  EXPECT_EQ(weights_of(executor_), Reals{3});
  last_epoch({5, 3, 4, 4}, {{"restore_best_weights", 1.0}, {"verbose", 1.0}});
  EXPECT_EQ(weights_of(executor_), Reals{1});
  EXPECT_THAT(said_, ElementsAre("Epoch 4: early stopping", HasSubstr("Epoch 2: its weights")));
  EXPECT_EQ(last_epoch({5, 4, 3, 4}, {{"restore_best_weights", 1.0}}), -1);
  EXPECT_EQ(weights_of(executor_), Reals{2});
}

TEST_F(Monitors, ResumeFromTheirStateAndSkipEpochsWithoutTheMetric) {
  const auto first = monitor("early_stopping", {});
  tell(*first, Event::epoch_end, 0, {{"metric", 1}});
  tell(*first, Event::epoch_end, 1, {{"metric", 2}});
  const auto second = monitor("early_stopping", {});
  second->state = first->state;
  EXPECT_FALSE(tell(*second, Event::epoch_end, 2, {{"loss", 2}}));
  EXPECT_TRUE(tell(*second, Event::epoch_end, 3, {{"metric", 1.5}}));
}

TEST_F(Monitors, APlateauLowersTheRate) {
  EXPECT_EQ(rates({5, 5, 4, 4, 4, 4, 4}), (Reals{8, 8, 8, 8, 4, 4, 2}));
  EXPECT_EQ(rates(Reals(7, 1), {{"cooldown", 2.0}}), (Reals{8, 8, 4, 4, 4, 2, 2}));
  EXPECT_EQ(rates(Reals(7, 1), {{"min_lr", 3.0}}), (Reals{8, 8, 4, 4, 3, 3, 3}));
  EXPECT_EQ(rates(Reals(3, 1), {{"min_lr", 9.0}}), (Reals{8, 8, 8}));
}

TEST_F(Monitors, APlateauLogsTheRateThatTheEpochUsed) {
  rates({1, 1, 1}, {{"verbose", 1.0}});
  EXPECT_EQ(logs_, (Logs{{"metric", 1}, {"learning_rate", 8}}));
  EXPECT_THAT(said_, ElementsAre("Epoch 3: reducing the learning rate to 4"));
}

}  // namespace
}  // namespace minnow::test
