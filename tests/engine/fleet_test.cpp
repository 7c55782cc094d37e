// A trial in a fleet ends as it would alone.
#include "train/fleet.h"

#include <thread>

#include "support/checks.h"
#include "support/models.h"
#include "support/simulator.h"
#include "train/fused_executor.h"

namespace minnow::test {
namespace {

constexpr Index kRows = 45;
constexpr Index kTrials = 9;

const Tables& shared_tables() {
  static Draws draws(3);
  static const Tables tables{table_of(draws.reals(kRows * 4), 4), table_of(draws.reals(kRows))};
  return tables;
}

// Trials differ in everything. Every fourth is too wide for the fused kernel, and the sixth
// diverges.
std::unique_ptr<Trial> make_trial(Index number) {
  GraphBuilder graph{Shape{4}};
  graph.dense(0, number % 4 == 3 ? 7000 : 3 + 5 * number, number % 2 == 0 ? "relu" : "tanh");
  if (number % 3 == 0) graph.add("dropout", {graph.last()}, {{"rate", 0.2}});
  graph.dense(graph.last(), 1);
  auto trial = std::make_unique<Trial>();
  trial->number = number;
  trial->model = std::make_shared<const Model>(
      compile(graph.finish(), {head()}, number % 2 == 0 ? adam() : sgd({{"momentum", 0.5}})));
  trial->training = {shared_tables(), {0, 0, 4 + number, number}};
  for (Index row = number; row < 35; row += 1 + number % 4)
    trial->training.options.listed_rows.push_back(row);
  trial->validation = {shared_tables(), {35, 5, 4}};
  trial->held_out = {shared_tables(), {40, 5, 4}};
  trial->options.epochs = 2 + number % 3;
  trial->monitors = {of_kind("early_stopping", {{"monitor", "val_loss"s},
                                                {"patience", 0.0},
                                                {"min_delta", number % 2 * 9.0},
                                                {"start_from_epoch", 0.0},
                                                {"restore_best_weights", 1.0}})};
  Snapshot& state = trial->state.emplace();
  state.progress.learning_rate = number == 5 ? 1e30 : 1e-4 * (1 + number);
  Draws draws(number);
  for (const Weight& weight : trial->model->network.weights()) {
    const Reals reals = draws.reals(weight.count, -0.1, 0.1);
    state.write(weight, Region::weights, std::vector<float>(reals.begin(), reals.end()).data());
  }
  return trial;
}

TEST(LiveHistories, FollowsAFewTrialsAndTakesUpAnotherWhenOneEnds) {
  LiveHistories board;
  const std::vector<Logs> history{{{"loss", 2}}, {{"loss", 1}}};
  const Index late = LiveHistories::kMostTrials;
  for (Index trial = 0; trial <= late; ++trial) board.post(trial, {history[0]});
  EXPECT_EQ(board.read().count(late), 0U);
  board.remove(1);
  for (const Index trial : {Index{0}, late}) {
    board.post(trial, history);
    EXPECT_EQ(board.read().at(trial), history);
  }
}

std::vector<float> weights_in(const Trial& trial) {
  std::vector<float> all;
  for (const Weight& weight : trial.model->network.weights()) {
    all.resize(all.size() + weight.count);
    trial.state.value().read(weight, Region::weights, &all[all.size() - weight.count]);
  }
  return all;
}

class Fleets : public DeviceTest {
 protected:
  void TearDown() override { device_->pool().set_limit(Pool::kNoLimit); }

  std::unique_ptr<Fleet> open(int threads) {
    if (device_->name() == "CPU:0") return make_thread_fleet(GetParam().make, threads, kTrials);
    return make_wave_fleet(GetParam().make(threads), threads);
  }

  std::unique_ptr<Trial> alone(Index number) { return alone(make_trial(number)); }

  std::unique_ptr<Trial> alone(std::unique_ptr<Trial> trial) {
    TrialRun run(*device_, *trial, std::make_shared<TableStore>(), 1);
    run.start(make_executor(*device_, trial->model, run.feeds()), true);
    while (run.advance()) {
    }
    return trial;
  }

  void expect_as_alone(Fleet& fleet) {
    for (Index number = 0; number < kTrials; ++number) fleet.add(make_trial(number));
    Trials ended;
    while (length(ended) < kTrials) {
      for (auto& trial : fleet.collect(false)) ended.push_back(std::move(trial));
    }
    EXPECT_NEAR(fleet.progress(), kTrials, 1e-3);
    device_->pool().set_limit(Pool::kNoLimit);
    for (const auto& trial : ended) {
      const std::unique_ptr<Trial> wanted = alone(trial->number);
      EXPECT_EQ(trial->error.has_value(), trial->number == 5);
      EXPECT_EQ(trial->part_rows, 0);
      EXPECT_EQ(trial->history, wanted->history);
      EXPECT_EQ(trial->held_out_metrics, wanted->held_out_metrics);
      EXPECT_EQ(trial->state->progress.steps, wanted->state->progress.steps);
      EXPECT_TRUE(weights_in(*trial) == weights_in(*wanted)) << trial->number;
    }
  }
};

TEST_P(Fleets, EndEachTrialAsIfAlone) {
  const std::size_t before = device_->pool().use().current;
  for (const int threads : {1, 3}) expect_as_alone(*open(threads));
  EXPECT_EQ(device_->pool().use().current, before);
  EXPECT_EQ(alone(1)->history.size(), 2U);
  EXPECT_EQ(alone(1)->held_out_metrics.size(), 1U);
}

TEST_P(Fleets, RunFewerAtOnceBeforeTheySplitABatch) {
  Pool& pool = device_->pool();
  const std::unique_ptr<Fleet> fleet = open(3);
  pool.reset_peak();
  alone(7);
  pool.set_limit(pool.use().peak + 4096);
  pool.trim();
  expect_as_alone(*fleet);
}

TEST_P(Fleets, StopAtAWholeStep) {
  const std::unique_ptr<Fleet> fleet = open(2);
  std::unique_ptr<Trial> endless = make_trial(2);
  endless->monitors.clear();
  endless->options.epochs = 1000000;
  fleet->add(std::move(endless));
  while (fleet->collect(false).empty() && fleet->progress() == 0) {
  }
  const Trials stopped = fleet->stop();
  ASSERT_EQ(stopped.size(), 1U);
  const std::unique_ptr<Trial> wanted = make_trial(2);
  wanted->monitors.clear();
  wanted->validation.reset();
  wanted->options = {0, 1, static_cast<Index>(stopped[0]->state->progress.steps)};
  TrialRun run(*device_, *wanted, std::make_shared<TableStore>(), 1);
  run.start(make_executor(*device_, wanted->model, run.feeds()), true);
  while (run.advance()) {
  }
  EXPECT_TRUE(weights_in(*stopped[0]) == weights_in(*wanted));
}

TEST_P(Fleets, RunTheCallersCallbacksOnItsThread) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto halve_rate = [caller](const TrialRun& /*run*/, const Moment& moment) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    moment.executor.progress().learning_rate /= 2;
    return true;
  };
  const auto steered = [&](Index number) {
    std::unique_ptr<Trial> trial = make_trial(number);
    trial->caller_callbacks = {{0, {Event::epoch_begin, Event::train_batch_end}, halve_rate}};
    return trial;
  };
  const std::unique_ptr<Fleet> fleet = open(3);
  for (const Index number : {0, 1, 2, 4}) fleet->add(steered(number));
  for (Index ended = 0; ended < 4;) {
    for (const auto& trial : fleet->collect(false)) {
      ++ended;
      EXPECT_TRUE(weights_in(*trial) == weights_in(*alone(steered(trial->number))));
      EXPECT_FALSE(weights_in(*trial) == weights_in(*alone(trial->number)));
    }
  }
}

TEST_P(Fleets, PassOnWhatTheCallersCallbackThrows) {
  struct Foreign {};
  const std::unique_ptr<Fleet> fleet = open(3);
  for (const Index number : {0, 2, 4}) {
    std::unique_ptr<Trial> trial = make_trial(number);
    const auto fail = [](const TrialRun& /*run*/, const Moment& /*moment*/) -> bool {
      throw Foreign{};
    };
    trial->caller_callbacks = {{1, {Event::epoch_end}, fail}};
    fleet->add(std::move(trial));
  }
  EXPECT_THROW(while (fleet->collect(false).empty()) continue, Foreign);
  const Trials stopped = fleet->stop();
  ASSERT_FALSE(stopped.empty());
  for (const auto& trial : stopped) {
    EXPECT_FALSE(trial->error || trial->has_ended);
    EXPECT_LE(trial->history.size(), 1U);
  }
}

MINNOW_ON_EVERY_DEVICE(Fleets);

#if defined(MINNOW_TEST_GPU)

TEST(EpochCost, InAWaveIsNotPaidForTrialsThatHaveEnded) {
  const auto downloaded = [](Index others) {
    const std::uint64_t before = counts_now().downloaded;
    const std::unique_ptr<Fleet> fleet = make_wave_fleet(make_cuda_device(0), 1);
    for (Index i = 0; i <= others; ++i) {
      std::unique_ptr<Trial> trial = make_trial(8);
      trial->monitors.clear();
      trial->options.epochs = i == others / 2 ? 40 : 1;
      fleet->add(std::move(trial));
    }
    for (Index ended = 0; ended <= others;) ended += length(fleet->collect(false));
    return counts_now().downloaded - before;
  };
  EXPECT_LT(downloaded(10), 2 * downloaded(0));
}

// A trial for the fused kernel, one that is batched, and the same on the general path.
TEST(LostGpu, LeavesATrialAtItsLastWholeEpoch) {
  for (const Index path : {0, 1, 2}) {
    const auto fleet_of = [path](Index epochs) {
      CudaOptions options;
      options.batches_models = path < 2;
      std::unique_ptr<Fleet> fleet = make_wave_fleet(make_cuda_device(0, options), 1);
      std::unique_ptr<Trial> trial = make_trial(path == 0 ? 2 : 3);
      trial->monitors.clear();
      trial->options.epochs = epochs;
      fleet->add(std::move(trial));
      return fleet;
    };
    const std::unique_ptr<Fleet> doomed = fleet_of(1000000);
    while (doomed->collect(false).empty() && doomed->progress() == 0) {
    }
    Trials lost;
    {
      const Variable failing("CUDA_SIM_FAIL", "700:cuLaunchKernel");
      error_of(ErrorKind::device, [&] {
        while (doomed->collect(false).empty()) {
        }
      });
      lost = doomed->stop();
    }
    simulator_function<void (*)()>("cuda_sim_recover")();
    ASSERT_EQ(lost.size(), 1U);
    ASSERT_GT(lost[0]->history.size(), 0U);
    Trials whole;
    for (const auto fleet = fleet_of(length(lost[0]->history)); whole.empty();) {
      whole = fleet->collect(false);
    }
    EXPECT_EQ(lost[0]->history, whole[0]->history);
    EXPECT_EQ(lost[0]->state->progress.steps, whole[0]->state->progress.steps);
    EXPECT_TRUE(weights_in(*lost[0]) == weights_in(*whole[0]));
  }
}

#endif

}  // namespace
}  // namespace minnow::test
