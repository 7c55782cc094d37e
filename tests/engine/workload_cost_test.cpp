// What whole workloads ask of a GPU, as the simulator counts it. The performance vignette gives the
// figures, which these tests record as properties: see --gtest_output.
#if defined(MINNOW_TEST_GPU)

#include "support/checks.h"
#include "support/models.h"
#include "support/simulator.h"
#include "train/fleet.h"
#include "train/fused_executor.h"

namespace minnow::test {
namespace {

using namespace std::string_literals;

double recorded(const std::string& name, double figure) {
  testing::Test::RecordProperty(name, std::to_string(figure));
  return figure;
}

// The warp instructions of these kernels, during `work`.
template <class Work>
double instructions_of(std::initializer_list<const char*> kernels, const Work& work) {
  const auto total = [&] {
    std::uint64_t sum = 0;
    for (const char* kernel : kernels) sum += kernel_counts(kernel).instructions;
    return static_cast<double>(sum);
  };
  const double before = total();
  work();
  return total() - before;
}

Model classifier(const Graph& graph) {
  HeadSpec spec = head("sparse_categorical_crossentropy");
  spec.metrics = {{"accuracy", of_kind("accuracy")}};
  return compile(graph, {spec}, adam());
}

// The network of the benchmarks `tiny` and `fleet`.
Graph letters_graph() {
  GraphBuilder graph{Shape{16}};
  for (int i = 0; i < 3; ++i) graph.dense(graph.last(), 28, "relu");
  graph.dense(graph.last(), 26, "softmax");
  return graph.finish();
}

Tables letters(Index rows) {
  Draws draws(1);
  return {table_of(draws.reals(rows * 16), 16), table_of(draws.integers(rows, 26))};
}

void train_fleet(Index models, Index rows, Index epochs) {
  const std::unique_ptr<Fleet> fleet = make_wave_fleet(make_cuda_device(0), 1);
  const auto model = std::make_shared<const Model>(classifier(letters_graph()));
  const Tables tables = letters(rows);
  for (Index number = 0; number < models; ++number) {
    auto trial = std::make_unique<Trial>();
    trial->model = model;
    trial->training = {tables, {0, rows, 32, number}};
    trial->options.epochs = epochs;
    Snapshot& state = trial->state.emplace();
    state.progress.learning_rate = 1e-3;
    Draws draws(number);
    for (const Weight& weight : model->network.weights()) {
      const Reals reals = draws.reals(weight.count, -0.3, 0.3);
      state.write(weight, Region::weights, std::vector<float>(reals.begin(), reals.end()).data());
    }
    fleet->add(std::move(trial));
  }
  for (Index done = 0; done < models;) {
    for (const auto& trial : fleet->collect(false)) {
      EXPECT_EQ(length(trial->history), epochs);
      ++done;
    }
  }
}

TEST(WorkloadCost, OfAFusedStep) {
  constexpr Index kModels = 4;
  constexpr Index kSteps = 16;
  const std::uint64_t shuffles = kernel_counts("minnow_shuffle").launches;
  const double instructions = instructions_of({"minnow_fused", "minnow_shuffle"},
                                              [] { train_fleet(kModels, 32 * kSteps, 1); });
  EXPECT_EQ(kernel_counts("minnow_shuffle").launches, shuffles + 1);
  EXPECT_GT(instructions, kModels * kSteps * 249088 / 32);
  EXPECT_LT(recorded("instructions", instructions / kModels / kSteps), 45000);
}

TEST(WorkloadCost, OfAFleetsUploads) {
  const Variable dry("CUDA_SIM_DRY", "1");
  const std::uint64_t before = counts_now().uploaded;
  train_fleet(256, 16000, 4);
  EXPECT_LT(recorded("bytes", static_cast<double>(counts_now().uploaded - before)), 15e6);
}

// Half of each review is padding.
TEST(WorkloadCost, OfAnEmbeddingsGradient) {
  constexpr Index kWords = 20000;
  constexpr Index kWidth = 128;
  constexpr Index kPicks = 32 * 100;
  const auto device = make_cuda_device(0);
  const Buffer memory = device->pool().allocate(
      bytes_of<float>(kPicks + (kPicks + kWords) * kWidth), "a test", "operands");
  device->clear(memory);
  Draws draws(1);
  std::vector<float> words(kPicks);
  for (Index i = 0; i < kPicks; ++i) words[i] = i % 100 < 50 ? 0 : draws.below(kWords);
  const Floats indices = memory.as<float>();
  const Floats picks = indices + kPicks;
  device->upload(indices, words.data(), kPicks);
  device->wait();
  const double instructions = instructions_of(
      {"minnow_scatter_add", "minnow_scatter_by_warps", "minnow_elementwise", "minnow_quads",
       "minnow_bundles"},
      [&] {
        device->run_one(op::ScatterAdd{
            {indices, 1, kWords, kWidth, kPicks, 0}, picks, picks + kPicks * kWidth});
        device->wait();
      });
  EXPECT_THAT(recorded("instructions", instructions),
              testing::AllOf(testing::Gt(kPicks), testing::Lt(2e6)));
}

// The last rows are no whole quads, and go by bundles.
TEST(WorkloadCost, OfAnElement) {
  const auto device = make_cuda_device(0);
  for (const Shape& shape : {Shape{32, 100}, {1000, 100}, {999, 101}}) {
    const Index rows = shape[0];
    const Index columns = shape[1];
    const bool by_quads = columns % 4 == 0;
    const Index count = rows * columns;
    const Buffer memory = device->pool().allocate(bytes_of<float>(3 * count), "a test", "operands");
    device->clear(memory);
    device->wait();
    const Floats a = memory.as<float>();
    const auto map = [&](Function function, Floats b = {}) {
      return op::dense_map(function, a, b, a + 2 * count, count);
    };
    const auto cost = [&](const std::string& name, const op::Elementwise& o) {
      const double instructions =
          instructions_of({"minnow_elementwise", "minnow_quads", "minnow_bundles"}, [&] {
            device->run_one(o);
            device->wait();
          });
      EXPECT_GT(instructions, count / 32);
      return recorded(name + "_" + std::to_string(count), 32 * instructions / count);
    };
    EXPECT_LT(cost("fill", op::fill(a, count, 0)), 20);
    EXPECT_LT(cost("relu", map(Function::relu)), 20);
    EXPECT_LT(cost("add", map(Function::add, a + count)), 20);
    op::Elementwise bias = map(Function::add, a + count);
    bias.rank = 2;
    bias.extents[0] = bias.inputs[0].strides[1] = bias.outputs[0].strides[1] = columns;
    bias.extents[1] = rows;
    EXPECT_LT(cost("bias", bias), by_quads ? 20 : 21);
    EXPECT_LT(cost("sigmoid", map(Function::sigmoid)), by_quads ? 42 : 51);
  }
}

// From opening the model to closing it, where each buffer that is freed takes a wait.
TEST(WorkloadCost, OfPredictingTenThousandRows) {
  close_idle_gpus();
  make_cuda_device(0)->warm_up();
  const std::uint64_t before = counts_now().waits;
  {
    const auto device = make_cuda_device(0);
    PlanExecutor executor(*device, Model{"a model", Network(letters_graph(), 1)});
    EXPECT_EQ(length(predict(executor, {letters(10000)[0]}, 32)), 10000 * 26);
  }
  EXPECT_LT(recorded("waits", static_cast<double>(counts_now().waits - before)), 5);
}

// The calls of a step of four convolutions on 32 images of 150 by 150. Nothing runs, so the plan
// needs no memory.
TEST(WorkloadCost, OfAConvolutionalStep) {
  GraphBuilder graph{Shape{150, 150, 3}};
  for (const double filters : {32, 64, 128, 128}) {
    graph.add("conv2d", {graph.last()},
              {{"kernel_size", Reals{3, 3}},
               {"strides", Reals{1, 1}},
               {"padding", "valid"s},
               {"filters", filters},
               {"activation", "relu"s}});
    graph.add("max_pooling2d", {graph.last()},
              {{"pool_size", Reals{2, 2}}, {"strides", Reals{2, 2}}, {"padding", "valid"s}});
  }
  graph.dense(graph.add("flatten", {graph.last()}), 512, "relu");
  graph.dense(graph.last(), 2, "softmax");
  const Plan plan = make_plan(classifier(graph.finish()), {Mode::train, 32});
  const auto device = make_cuda_device(0);
  device->warm_up();
  const Variable dry("CUDA_SIM_DRY", "1");
  const auto calls_of = [](const auto& work) {
    const std::uint64_t before = counts_now().queueing_calls;
    work();
    return static_cast<double>(counts_now().queueing_calls - before);
  };
  const auto routine = device->routine(plan.ops, {false, multiplications_in(plan)});
  EXPECT_LE(recorded("plain", calls_of([&] { routine->run({}); })), 37);
  for (int step = 0; step < 3; ++step) routine->run({});
  EXPECT_EQ(recorded("graph", calls_of([&] { routine->run({}); })), 2);
  device->wait();
}

}  // namespace
}  // namespace minnow::test

#endif
