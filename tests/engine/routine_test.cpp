// Steps that run as CUDA graphs, predictions that share a wait, and TF32.
#if defined(MINNOW_TEST_GPU)

#include "cuda/gpus.h"
#include "support/checks.h"
#include "support/listener.h"
#include "support/models.h"
#include "support/simulator.h"

namespace minnow::test {
namespace {

constexpr int kWidth = 6;
constexpr Index kRows = 43;

CudaOptions options_with(bool uses_graphs, bool batches_models = false) {
  CudaOptions options;
  options.uses_graphs = uses_graphs;
  options.batches_models = batches_models;
  return options;
}

// With dropout and Adam, which read the step. Between the fits, the workspace moves.
Reals trained(const CudaOptions& options) {
  Draws draws(5);
  const Tables tables{table_of(draws.reals(kRows * kWidth), kWidth),
                      table_of(draws.integers(kRows * 3, 2), 3)};
  const auto device = make_cuda_device(0, options);
  PlanExecutor executor(*device, busy_model(kWidth));
  randomize_weights(executor);
  executor.progress().learning_rate = 0.01;
  Reals outcome;
  for (const Index predicted_rows : {kRows, Index{4}}) {
    Trainer trainer(executor, {});
    trainer.fit(*make_table_source(*device, tables, {0, kRows, 8, 7}), nullptr, {0, 1});
    evaluate(executor, tables);
    const Reals predictions = predict(executor, {tables[0]}, predicted_rows);
    outcome.insert(outcome.end(), predictions.begin(), predictions.end());
    outcome.push_back(trainer.history().back()[0].second);
  }
  return outcome;
}

TEST(Graphs_cuda, GiveTheBitsOfPlainLaunches) {
  for (const bool batches_models : {false, true}) {
    EXPECT_EQ(trained(options_with(true, batches_models)),
              trained(options_with(false, batches_models)));
  }
}

TEST(Graphs, GiveWayToPlainLaunchesIfTheDriverRefuses) {
  const auto graph_launches_for = [wanted = trained(options_with(false))](bool uses_graphs) {
    const std::uint64_t before = counts_now().graph_launches;
    EXPECT_EQ(trained(options_with(uses_graphs)), wanted);
    return counts_now().graph_launches - before;
  };
  EXPECT_GT(graph_launches_for(true), 0U);
  EXPECT_EQ(graph_launches_for(false), 0U);
  for (const std::string call :
       {"cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiate"}) {
    const Variable failure("CUDA_SIM_FAIL", "2:" + call);
    EXPECT_EQ(graph_launches_for(true), 0U) << call;
  }
}

// A matmul, and then a kernel that reads the step.
struct SmallRoutine {
  std::unique_ptr<Device> device;
  Buffer memory = device->pool().allocate(bytes_of<float>(16), "a test", "operands");
  Floats at = memory.as<float>();
  std::vector<Op> ops{op::MatMul{at, at, at + 4, 2, 2, 2},
                      op::CheckFinite{at + 4, 4, Fault::loss, {(at + 8).address}}};
  std::unique_ptr<Routine> routine = device->routine(ops, {false, 8});
};

TEST(Graphs, EndTheirCaptureWhicheverCallFails) {
  for (const int status : {2, 700}) {
    for (int call = 1; call <= 10; ++call) {
      SmallRoutine small{make_cuda_device(0)};
      small.device->clear(small.memory);
      for (int step = 0; step < 3; ++step) small.routine->run({});
      bool has_failed = false;
      try {
        const Variable failure("CUDA_SIM_FAIL",
                               std::to_string(status) + ":" + std::to_string(call));
        small.routine->run({});
        small.device->wait();
      } catch (const Error&) {
        has_failed = true;
      }
      // The first six calls make the graph.
      if (status == 700 || call <= 6) {
        EXPECT_EQ(has_failed, status == 700) << call;
      }
      simulator_function<void (*)()>("cuda_sim_recover")();
      small.routine->run({});
      small.device->wait();
    }
  }
}

TEST(Graphs, KeepTheHostFromRunningFarAhead) {
  SmallRoutine small{make_cuda_device(0)};
  const Variable dry("CUDA_SIM_DRY", "1");
  const auto waits_in = [&](int steps, double multiplications) {
    small.routine = small.device->routine(small.ops, {false, multiplications});
    const std::uint64_t before = counts_now().waits;
    for (int step = 0; step < steps; ++step) small.routine->run({});
    return counts_now().waits - before;
  };
  EXPECT_THAT(waits_in(5000, 8), testing::AnyOf(3U, 4U));
  EXPECT_EQ(waits_in(23, 2e10), 10U);
}

TEST(Graphs, AreNotMadeOfLongSteps) {
  SmallRoutine small{make_cuda_device(0)};
  small.device->clear(small.memory);
  small.routine = small.device->routine(small.ops, {false, 1e11});
  const std::uint64_t before = counts_now().graph_launches;
  for (int step = 0; step < 9; ++step) small.routine->run({});
  EXPECT_EQ(counts_now().graph_launches, before);
}

Graph copy_of(Index width) {
  GraphBuilder graph{Shape{width}};
  graph.add("activation", {0}, {{"activation", std::string("relu")}});
  return graph.finish();
}

// Batches of 0.8 MB fill the room for downloads, and one of 2.4 MB exceeds it.
TEST(Predictions_cuda, ArriveInOrderWhateverTheirSize) {
  constexpr Index kWide = 100000;
  const Reals x = Draws(1).integers(7 * kWide, 1000);
  const auto device = make_cuda_device(0);
  PlanExecutor executor(*device, compile(copy_of(kWide)));
  for (const Index batch_size : {2, 6}) {
    EXPECT_TRUE(predict(executor, {table_of(x, kWide)}, batch_size) == x);
  }
}

TEST(Predictions_cuda, OutlastAnotherPredictionAndAnInterrupt) {
  const auto device = make_cuda_device(0);
  PlanExecutor outer(*device, compile(copy_of(1)));
  PlanExecutor inner(*device, compile(copy_of(1)));
  const auto predict_with = [&](const std::function<void()>& between) {
    Listener listener({Event::predict_batch_end}, [&](const Moment&) { between(); });
    Reals all;
    Trainer(outer, {&listener})
        .predict(*source_of(*device, {table_of({1, 2, 3})}, 1), 0,
                 [&](std::size_t, const float* values, Index) { all.push_back(*values); });
    return all;
  };
  const auto predict_other = [&] { EXPECT_EQ(predict(inner, {table_of({9})}), Reals{9}); };
  EXPECT_THROW(predict_with([] { throw std::runtime_error("an interrupt"); }), std::runtime_error);
  EXPECT_EQ(predict_with(predict_other), (Reals{1, 2, 3}));
}

// Devices share a handle of cuBLAS, and each keeps its own setting.
TEST(Tf32, RoundsTheFactorsOfCublasOnlyWhereItIsAllowed) {
  constexpr float kFactor = 1 + 0x1p-12F;
  for (const bool allows_tf32 : {false, true, false}) {
    CudaOptions options;
    options.allows_tf32 = allows_tf32;
    SmallRoutine small{make_cuda_device(0, options)};
    small.device->run_one(op::fill(small.at, 16, kFactor));
    small.device->run_one(small.ops[0]);
    float result = 0;
    small.device->download(&result, small.at + 4, 1);
    const bool rounds = allows_tf32 && cuda::list_gpus()[0].capability >= 80;
    EXPECT_EQ(result, rounds ? 2 : 2 * kFactor * kFactor);
  }
}

}  // namespace
}  // namespace minnow::test

#endif
