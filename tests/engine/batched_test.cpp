// Models that miss the fused kernel share the launches of each operation, and end as if alone.
#if defined(MINNOW_TEST_GPU)

#include <map>

#include "ops/op_case.h"
#include "support/checks.h"
#include "support/models.h"
#include "support/simulator.h"
#include "train/fleet.h"
#include "train/fused_executor.h"
#include "train/wave_batches.h"

namespace minnow::test {
namespace {

constexpr Index kRows = 40;
constexpr Index kTokens = 8;
constexpr int kWords = 400;
constexpr Index kDiverging = 3;

const Tables& shared_tables() {
  static Draws draws(5);
  static const Tables tables{table_of(draws.integers(kRows * kTokens, kWords), kTokens),
                             table_of(draws.integers(kRows, 3))};
  return tables;
}

// Too large for any GPU's fused kernel. Its first matmul is cut into parts, which need scratch.
std::unique_ptr<Trial> make_trial(Index number, const Config& optimizer, int units = 256) {
  GraphBuilder graph{Shape{kTokens}};
  graph.add("embedding", {0},
            {{"input_dim", kWords}, {"output_dim", 64.0}, {"embeddings_initializer", Config{}}});
  graph.dense(graph.add("flatten", {graph.last()}), 8, "tanh");
  graph.dense(graph.last(), units, "relu");
  graph.dense(graph.add("dropout", {graph.last()}, {{"rate", 0.1 + 0.02 * number}}), 3, "softmax");
  HeadSpec spec = head("sparse_categorical_crossentropy");
  spec.metrics = {{"accuracy", of_kind("accuracy")}};
  Model model{"a model", Network(graph.finish(), 100 + number)};
  model.objective.emplace(std::vector<HeadSpec>{spec}, model.network.output_shapes());
  model.optimizer.emplace(optimizer);

  auto trial = std::make_unique<Trial>();
  trial->number = number;
  trial->model = std::make_shared<const Model>(std::move(model));
  trial->training = {shared_tables(), {number, 6, 4, number}};
  trial->validation = {shared_tables(), {32, 4, 4}};
  Snapshot& state = trial->state.emplace();
  state.progress.learning_rate = 1e-3 * (1 + number);
  Draws draws(number);
  for (const Weight& weight : trial->model->network.weights()) {
    const Reals reals = draws.reals(weight.count, -0.2, 0.2);
    state.write(weight, Region::weights, std::vector<float>(reals.begin(), reals.end()).data());
  }
  return trial;
}

// They also differ in their rows and in when they stop, and one has another shape.
std::unique_ptr<Trial> varied_trial(Index number) {
  std::unique_ptr<Trial> trial = make_trial(number, adam(), number == 2 ? 300 : 256);
  trial->training.options.rows = 5 + 3 * (number % 3);
  trial->held_out = {shared_tables(), {36, 3, 4}};
  trial->options.epochs = number == 1 ? 9 : 1 + number % 2;
  trial->options.keeps_data = number != 4;
  trial->monitors = {of_kind("early_stopping", {{"monitor", "val_loss"s},
                                                {"patience", 0.0},
                                                {"min_delta", 9.0},
                                                {"start_from_epoch", 0.0},
                                                {"restore_best_weights", 1.0}})};
  if (number == kDiverging) trial->state->progress.learning_rate = 1e30;
  return trial;
}

// The weights and the optimizer's slots.
std::vector<float> state_in(const Trial& trial) {
  std::vector<float> all;
  for (const Weight& weight : trial.model->network.weights()) {
    std::vector<Region> regions{Region::weights};
    for (const Slot& slot : trial.model->slots_of(weight))
      regions.push_back(slot_region(slot.number));
    for (const Region region : regions) {
      all.resize(all.size() + weight.count);
      trial.state.value().read(weight, region, &all[all.size() - weight.count]);
    }
  }
  return all;
}

std::unique_ptr<Trial> alone(std::unique_ptr<Trial> trial) {
  const std::unique_ptr<Device> device = make_cuda_device(0);
  TrialRun run(*device, *trial, std::make_shared<TableStore>(), 1);
  run.start(make_executor(*device, trial->model, run.feeds()), true);
  while (run.advance()) {
  }
  return trial;
}

Trials together(Index count, const std::function<std::unique_ptr<Trial>(Index)>& make,
                const CudaOptions& options = {}) {
  const std::unique_ptr<Fleet> fleet = make_wave_fleet(make_cuda_device(0, options), 2);
  for (Index number = 0; number < count; ++number) fleet->add(make(number));
  Trials ended(count);
  for (Index done = 0; done < count;) {
    for (auto& trial : fleet->collect(false)) {
      ended[trial->number].swap(trial);
      ++done;
    }
  }
  return ended;
}

void expect_same(const Trial& got, const Trial& wanted) {
  SCOPED_TRACE(got.number);
  EXPECT_STREQ(got.error ? got.error->what() : "", wanted.error ? wanted.error->what() : "");
  EXPECT_EQ(got.part_rows, 0);
  EXPECT_EQ(got.history, wanted.history);
  EXPECT_EQ(got.held_out_metrics, wanted.held_out_metrics);
  EXPECT_EQ(got.state->progress.steps, wanted.state->progress.steps);
  EXPECT_TRUE(state_in(got) == state_in(wanted));
}

std::unique_ptr<Trial> brief_trial(Index number) { return make_trial(number, sgd()); }

TEST(Batched_cuda, EndsEachModelAsIfAlone) {
  const Trials ended = together(6, varied_trial);
  for (const auto& trial : ended) {
    EXPECT_EQ(trial->error.has_value(), trial->number == kDiverging);
    expect_same(*trial, *alone(varied_trial(trial->number)));
  }
  EXPECT_EQ(ended[1]->history.size(), 2U);
  EXPECT_EQ(cuda_pool(0).use().current, 0U);
}

// Alone and streamed, a model gets its rows from the host, a step at a time.
TEST(Batched_cuda, EndsTheSameWhereTheGpuShufflesAndStepsShareARecord) {
  constexpr Index kManyRows = 700;
  Draws draws(2);
  const Tables tables{table_of(draws.reals(kManyRows * 2), 2), table_of(draws.reals(kManyRows))};
  // The second is too wide for the fused kernel.
  for (const int units : {3, 700}) {
    const auto make = [&](Index number) {
      GraphBuilder graph{Shape{2}};
      graph.add("dropout", {0}, {{"rate", 0.2}});
      graph.dense(graph.dense(graph.last(), units, "relu"), 1);
      auto trial = std::make_unique<Trial>();
      trial->number = number;
      trial->model = std::make_shared<const Model>(
          compile(graph.finish(), {head()}, adam({{"decay", number == 1 ? 0.1 : 0.0}})));
      trial->training = {tables, {number, 260 + number, 64, number}};
      for (std::int32_t row = 0; number == 2 && row < kManyRows; row += 2) {
        trial->training.options.listed_rows.push_back(row);
      }
      trial->validation = {tables, {500, 150, 64}};
      trial->options.epochs = 2;
      trial->options.steps_per_epoch = number == 3 ? 3 : 0;
      Snapshot& state = trial->state.emplace();
      state.progress.learning_rate = 0.01;
      for (const Weight& weight : trial->model->network.weights()) {
        const Reals reals = Draws(number).reals(weight.count, -0.2, 0.2);
        state.write(weight, Region::weights, std::vector<float>(reals.begin(), reals.end()).data());
      }
      return trial;
    };
    for (const auto& trial : together(4, make)) {
      std::unique_ptr<Trial> streamed = make(trial->number);
      streamed->options.keeps_data = false;
      EXPECT_EQ(trial->history.size(), 2U);
      expect_same(*trial, *alone(std::move(streamed)));
    }
  }
}

TEST(Batched_cuda, StopsAtAWholeStep) {
  const std::unique_ptr<Fleet> fleet = make_wave_fleet(make_cuda_device(0), 1, /*turn=*/{});
  for (Index number = 0; number < 2; ++number) {
    std::unique_ptr<Trial> endless = brief_trial(number);
    endless->options.epochs = 1000000;
    fleet->add(std::move(endless));
  }
  while (fleet->collect(false).empty() && fleet->progress() == 0) {
  }
  const Trials stopped = fleet->stop();
  ASSERT_EQ(stopped.size(), 2U);
  for (const auto& trial : stopped) {
    std::unique_ptr<Trial> wanted = brief_trial(trial->number);
    wanted->options.epochs = static_cast<Index>(trial->state->progress.steps) / 2;
    EXPECT_GT(wanted->options.epochs, 0);
    EXPECT_TRUE(state_in(*trial) == state_in(*alone(std::move(wanted))));
  }
}

// Runs an operation as a batch of one, with no rows to feed.
class AsAJob : public Device {
 public:
  [[nodiscard]] std::string name() const override { return gpu_->name(); }
  Pool& pool() override { return gpu_->pool(); }
  void wait() override { gpu_->wait(); }

  void upload_bytes(std::uint64_t to, const void* from, std::size_t bytes) override {
    gpu_->upload_bytes(to, from, bytes);
  }

  void download_bytes(void* to, std::uint64_t from, std::size_t bytes) override {
    gpu_->download_bytes(to, from, bytes);
  }

  void run(const Op* ops, std::size_t count, const Step& step) override {
    const auto take = [this](std::size_t bytes) { return pool().allocate(bytes, "a test", "job"); };
    const auto record = [&](Floats scratch) {
      return gpu_->batched()->record({ops, ops + count}, 1, scratch);
    };
    const Buffer scratch = take(bytes_of<float>(record({}).scratch_floats));
    const Recording recording = record(scratch.as<float>());
    const Buffer program = take(bytes_of<std::uint64_t>(length(recording.program)));
    const Buffer steps = take(sizeof(FusedStep));
    const Buffer jobs = take(sizeof(BatchedJob));
    const FusedStep batch{step, {}, 0, 0, 0, 0};
    const BatchedJob job{program.as<std::uint64_t>(), steps.as<FusedStep>(), 0, {}, 0};
    upload(job.program, recording.program.data(), length(recording.program));
    upload(job.step, &batch, 1);
    upload(jobs.as<BatchedJob>(), &job, 1);
    gpu_->batched()->run_batched(recording.launches, jobs.as<BatchedJob>(), 1);
  }

 private:
  std::unique_ptr<Device> gpu_ = make_cuda_device(0);
};

TEST(Batched_cuda, KernelsGiveTheBitsOfThePlainOnes) {
  constexpr std::size_t kMostBytes = 60000;
  AsAJob batched;
  const std::unique_ptr<Device> plain = make_cuda_device(0, {/*wants_blas=*/false});
  std::map<std::size_t, int> compared{{Op(op::Pooling{}).index(), 0},
                                      {Op(op::Unpooling{}).index(), 0}};
  for (std::size_t fused = 0; fused < kFusedOps; ++fused) compared[fused] = 0;
  for (const OpFamily& family : all_families()) {
    if (compared.count(family.alternative) == 0) continue;
    family.generate([&](const OpCase& c, const Op& operation) {
      if (HasFailure() || c.bytes() > kMostBytes) return;
      ++compared[family.alternative];
      EXPECT_TRUE(c.run(batched, operation) == c.run(*plain, operation)) << c.label();
    });
  }
  EXPECT_THAT(compared, testing::Each(testing::Pair(testing::_, testing::Ge(3))));
}

TEST(BatchedCost, OfAnEpochIsTheSameForTwoModelsAndForEight) {
  const auto calls_of = [](Index count, Index epochs) {
    const sim::Counts before = counts_now();
    together(count, [epochs](Index number) {
      std::unique_ptr<Trial> trial = brief_trial(number);
      trial->options.epochs = epochs;
      return trial;
    });
    const sim::Counts after = counts_now();
    return std::array{after.launches - before.launches, after.matmuls - before.matmuls,
                      after.waits - before.waits, after.uploads - before.uploads,
                      after.allocations - before.allocations};
  };
  for (const Index count : {2, 8}) {
    // The weights go up through buffers that fill at other moments, unless they start empty.
    close_idle_gpus();
    auto calls = calls_of(count, 2);
    close_idle_gpus();
    const auto first = calls_of(count, 1);
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] -= first[i];
    // Two steps of training and one of validation.
    EXPECT_THAT(calls, ElementsAre(68, 0, 5, 2, 0)) << count;
  }
}

TEST(BatchedWave, ShrinksUnderAMemoryLimitAndThenGivesWayToOneModelAtATime) {
  Pool& pool = cuda_pool(0);
  const Trials wanted = together(4, brief_trial);
  const auto launches_within = [&](std::size_t limit, const auto& make, const Trials& free) {
    const std::uint64_t before = kernel_counts("minnow_feed").launches;
    pool.set_limit(limit);
    const Trials tight = together(length(free), make);
    pool.set_limit(Pool::kNoLimit);
    for (const auto& trial : tight) expect_same(*trial, *free[trial->number]);
    return kernel_counts("minnow_feed").launches - before;
  };
  // Two waves of three steps.
  EXPECT_EQ(launches_within(1500000, brief_trial, wanted), 6U);

  // A wave has room for a whole batch in its queue, which a PlanExecutor does without.
  const auto wide = [](Index /*number*/) {
    constexpr Index kWidth = 40000;
    constexpr Index kBatch = 12;
    GraphBuilder graph{Shape{kWidth}};
    graph.dense(0, 1);
    auto trial = std::make_unique<Trial>();
    trial->model = std::make_shared<const Model>(compile(graph.finish()));
    Draws draws(1);
    trial->training = {
        {table_of(draws.reals(kBatch * kWidth), kWidth), table_of(draws.reals(kBatch))},
        {0, kBatch, kBatch}};
    trial->state.emplace().progress.learning_rate = 0.01;
    return trial;
  };
  const Trials free = together(1, wide);
  EXPECT_EQ(launches_within(3600000, wide, free), 0U);
}

TEST(BatchedWave, CutsALongLaunchBetweenModels) {
  const auto launches_of = [](Index count, Trials& ended) {
    const std::uint64_t before = kernel_counts("minnow_batched_matmul").launches;
    // The longest tile has 256 steps, so no launch has room for two.
    ended = together(count, brief_trial, {true, {2000000, 1000000}});
    return kernel_counts("minnow_batched_matmul").launches - before;
  };
  Trials ended;
  const std::uint64_t of_one = launches_of(1, ended);
  const std::uint64_t of_three = launches_of(3, ended);
  EXPECT_GT(of_three, of_one);
  EXPECT_LT(of_three, 3 * of_one);
  expect_same(*ended[2], *alone(brief_trial(2)));
}

TEST(BatchedWave, LeavesLargeMatmulsToCublas) {
  GraphBuilder graph{Shape{512}};
  graph.dense(0, 512);
  const Model model = compile(graph.finish());
  const auto takes = [&model](const BatchKind& kind) {
    return is_batchable(model, kind, make_plan(model, kind));
  };
  EXPECT_TRUE(takes({Mode::train, 128}));
  EXPECT_TRUE(takes({Mode::evaluate, 128}));
  EXPECT_FALSE(takes({Mode::train, 129}));
  EXPECT_FALSE(takes({Mode::predict, 128}));
}

TEST(StepBatches, KeepEachLanesOrderAndLetShortLanesWait) {
  std::vector<std::size_t> forms;
  std::vector<std::vector<std::size_t>> lanes;
  for (const StepBatch& batch : batch_steps({{0, 1}, {0, 0, 0, 1}, {2}, {0, 0, 1}})) {
    forms.push_back(batch.form);
    lanes.push_back(batch.lanes);
  }
  EXPECT_THAT(forms, ElementsAre(0, 0, 0, 1, 2));
  EXPECT_EQ(lanes, (decltype(lanes){{0, 1, 3}, {1, 3}, {1}, {0, 1, 3}, {2}}));
}

}  // namespace
}  // namespace minnow::test

#endif
