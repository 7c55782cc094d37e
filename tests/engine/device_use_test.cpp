// Whole runs keep to the Device interface, and repeat exactly.
#include <map>
#include <regex>

#include "cpu/cpu_device.h"
#include "support/checks.h"
#include "support/deferred_device.h"
#include "support/listener.h"
#include "support/models.h"

namespace minnow::test {
namespace {

// GoogleTest's own expressions lack groups and classes on Windows.
MATCHER_P(FollowsPattern, pattern, "") { return std::regex_match(arg, std::regex(pattern)); }

struct Job {
  int width = 6;
  Index batch_size = 8;
  bool resident = true;
  bool validates = true;
  int threads = 1;
};

struct Outcome {
  std::vector<Logs> history;
  Reals weights, predictions;
};

// Two epochs of two whole batches and a part.
Outcome run(Device& device, const Job& job, const std::vector<Callback*>& callbacks = {}) {
  const Index rows = 2 * job.batch_size + 3;
  Draws draws(5);
  const Tables tables{table_of(draws.reals(rows * job.width), job.width),
                      table_of(draws.integers(rows * 3, 2), 3), table_of(draws.reals(rows, 0, 2))};
  PlanExecutor executor(device, busy_model(job.width));
  randomize_weights(executor);
  executor.progress().learning_rate = 0.01;
  const Reals start = weights_of(executor);
  const auto training =
      make_table_source(device, tables, {0, rows, job.batch_size, 7, job.threads});
  const auto validation = source_of(device, tables);
  Trainer trainer(executor, callbacks);
  FitOptions options{0, 2};
  options.keeps_data = job.resident;
  trainer.fit(*training, job.validates ? validation.get() : nullptr, options);
  EXPECT_NE(weights_of(executor), start);
  return {trainer.history(), weights_of(executor), predict(executor, {tables[0]}, job.batch_size)};
}

void expect_identical(const Outcome& a, const Outcome& b) {
  EXPECT_EQ(a.history, b.history);
  EXPECT_EQ(a.weights, b.weights);
  EXPECT_EQ(a.predictions, b.predictions);
}

using Runs = DeviceTest;

TEST_P(Runs, DoNotDependOnThreadsOrOnWhereTheDataAre) {
  Job job{131, 261};
  const Outcome wanted = run(*device_, job);
  for (job.threads = 2; job.threads <= 3; ++job.threads) {
    job.resident = !job.resident;
    expect_identical(run(*GetParam().make(job.threads), job), wanted);
  }
}

TEST_P(Runs, AgreeWithThePlainestCpuToRounding) {
  const Outcome wanted = run(*make_cpu_device(1, "baseline"), {});
  const Outcome outcome = run(*device_, {});
  EXPECT_THAT(outcome.weights, Near(wanted.weights, 1e-4));
  EXPECT_THAT(outcome.predictions, Near(wanted.predictions, 1e-4));
}

TEST_P(Runs, GiveAllTheirMemoryBack) {
  const std::size_t before = device_->pool().use().current;
  run(*device_, {});
  EXPECT_EQ(device_->pool().use().current, before);
}

MINNOW_ON_EVERY_DEVICE(Runs);

TEST(DeferredRun, GivesTheResultOfTheCpu) {
  for (const bool resident : {false, true}) {
    DeferredDevice device(1);
    expect_identical(run(device, {6, 8, resident}), run(*make_cpu_device(1, ""), {6, 8, resident}));
  }
}

// The device's trace from the start of training to its end, with a mark for each event.
std::string trace_of(const Job& job) {
  const std::map<Event, char> letters{{Event::train_begin, '<'},
                                      {Event::train_batch_begin, 'B'},
                                      {Event::train_tick, 'T'},
                                      {Event::epoch_end, 'E'},
                                      {Event::train_end, '>'}};
  std::set<Event> events;
  for (const auto& entry : letters) events.insert(entry.first);
  DeferredDevice device(1);
  Listener marker(events, [&](const Moment& moment) { device.trace += letters.at(moment.event); });
  run(device, job, {&marker});
  const std::size_t start = device.trace.find('<') + 1;
  return device.trace.substr(start, device.trace.find('>') - start);
}

TEST(DeferredRun, WaitsOnlyForATickOrTheEndOfAnEpoch) {
  for (const bool resident : {false, true}) {
    EXPECT_THAT(trace_of({6, 8, resident, false}),
                FollowsPattern("([ur]+(B[ur]+(w+T)?){3}w+E){2}"));
  }
}

TEST(DeferredRun, TakesNoMemoryOnceTrainingHasBegun) {
  for (const bool resident : {false, true}) {
    EXPECT_THAT(trace_of({6, 8, resident, true}), FollowsPattern("[^a]+E"));
  }
}

TEST(DeferredDevice, SpoilsNewMemoryAndChecksAddresses) {
  DeferredDevice device(1);
  Buffer buffer = device.pool().allocate(4, "a test", "data");
  const Floats at = buffer.as<float>();
  float value = 0;
  device.download(&value, at, 1);
  EXPECT_THAT(value, testing::IsNan());
  buffer = {};
  EXPECT_THROW(device.run_one(op::fill(at, 1, 0)), std::logic_error);
  EXPECT_EQ(device.trace, "awr");
}

// So a row's prediction does not depend on the rows beside it.
TEST(CpuDevice, MakesTheSameBitsWhetherOrNotItPassesOverZeros) {
  constexpr int kWidth = 301;
  constexpr Index kRows = 40;
  GraphBuilder graph{Shape{kWidth}};
  graph.dense(0, 150, "relu");
  const auto model = std::make_shared<const Model>(compile(graph.finish()));
  Draws draws(3);
  Reals x = draws.reals(kRows * kWidth);
  for (double& value : x) value *= draws.below(6) == 0;
  for (const std::string& set : supported_instruction_sets()) {
    const auto device = make_cpu_device(2, set);
    PlanExecutor executor(*device, model);
    randomize_weights(executor);
    EXPECT_EQ(predict(executor, {table_of(x, kWidth)}),
              predict(executor, {table_of(x, kWidth)}, 1));
  }
}

TEST(CpuDevice, RefusesAnUnknownInstructionSet) {
  EXPECT_THAT(error_of(ErrorKind::device, [] { make_cpu_device(1, "mmx"); }),
              HasSubstr("\"baseline\""));
}

TEST(CpuDevice, CopiesLargeBlocksOnSeveralThreads) {
  const auto device = make_cpu_device(3, "");
  std::vector<std::int32_t> values(1100001);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::int32_t>(i);
  std::vector<std::int32_t> copy(values.size());
  const Buffer buffer = device->pool().allocate(4 * values.size(), "a test", "data");
  device->upload(buffer.as<std::int32_t>(), values.data(), length(values));
  device->download(copy.data(), buffer.as<std::int32_t>(), length(copy));
  EXPECT_TRUE(copy == values);
}

}  // namespace
}  // namespace minnow::test
