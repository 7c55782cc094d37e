// The fused kernel against the general path, which the other tests hold against references.
#if defined(MINNOW_TEST_GPU)

#include <set>

#include "cuda/cuda_device.h"
#include "ops/op_case.h"
#include "support/checks.h"
#include "support/models.h"
#include "train/fused_executor.h"

namespace minnow::test {
namespace {

struct Sample {
  std::shared_ptr<const Model> model;
  Tables tables;
  Index batch_size;
};

// Odd and even widths take different paths through the matmuls. All fit in 48 KiB.
Sample random_sample(Key seed) {
  Draws draws(seed);
  const Index batch_size = 1 + draws.below(seed % 2 == 0 ? 9 : 40);
  const Index rows = 2 * batch_size + draws.below(batch_size);
  const int width = 1 + draws.below(12);
  const Tables::value_type x = table_of(draws.reals(rows * width), width);
  const Tables::value_type weights = table_of(draws.reals(rows, 0, 2));
  if (seed % 6 == 0) {
    return {std::make_shared<const Model>(busy_model(width)),
            {x, table_of(draws.integers(rows * 3, 2), 3), weights},
            batch_size + 4};
  }
  const char* activations[] = {"relu", "tanh", "gelu", "softmax", "selu"};
  GraphBuilder graph{Shape{width}};
  for (Index depth = draws.below(3); depth >= 0; --depth) {
    graph.dense(graph.last(), 1 + draws.below(20), activations[draws.below(5)]);
  }
  const bool classifies = seed % 2 == 1;
  const int units = 2 + draws.below(35);
  graph.dense(graph.last(), units, classifies ? (seed % 4 == 1 ? "softmax" : "sigmoid") : "linear");
  const Config optimizers[] = {
      adam({{"clipnorm", 0.1}}), sgd({{"momentum", 0.9}, {"clipvalue", 0.05}}),
      of_kind("adagrad", {{"epsilon", 1e-7}, {"initial_accumulator_value", 0.1}})};
  HeadSpec spec = head(classifies ? "sparse_categorical_crossentropy" : "mean_squared_error");
  spec.metrics = {{"accuracy", of_kind("accuracy")}};
  const auto y = classifies ? table_of(draws.integers(rows, units))
                            : table_of(draws.reals(rows * units), units);
  return {
      std::make_shared<const Model>(compile(graph.finish(), {spec}, optimizers[draws.below(3)])),
      {x, y, weights},
      batch_size};
}

// The weights, and then every metric.
Reals outcome_of(Device& device, const Sample& sample, bool fused, bool resident) {
  const auto training =
      make_table_source(device, sample.tables, {0, sample.tables[0]->rows(), sample.batch_size, 7});
  const auto validation = source_of(device, sample.tables, sample.batch_size);
  const std::unique_ptr<Executor> executor =
      fused ? make_executor(device, sample.model,
                            {{Mode::train, training.get()}, {Mode::evaluate, validation.get()}})
            : std::make_unique<PlanExecutor>(device, sample.model);
  EXPECT_EQ(dynamic_cast<FusedExecutor*>(executor.get()) != nullptr, fused);
  randomize_weights(*executor);
  executor->progress().learning_rate = 0.002;
  FitOptions options{0, 2};
  options.keeps_data = resident;
  Trainer trainer(*executor, {});
  trainer.fit(*training, validation.get(), options);
  Reals outcome = weights_of(*executor);
  for (const Logs& logs : trainer.history()) {
    for (const auto& metric : logs)
      outcome.push_back(metric.second / (1 + std::abs(metric.second)));
  }
  return outcome;
}

// Runs an operation in the fused kernel, whose fast memory is the block that was last uploaded.
class InOneBlock : public Device {
 public:
  [[nodiscard]] std::string name() const override { return gpu_->name(); }
  Pool& pool() override { return gpu_->pool(); }
  void wait() override { gpu_->wait(); }

  void upload_bytes(std::uint64_t to, const void* from, std::size_t bytes) override {
    block_ = {to};
    floats_ = static_cast<std::int32_t>(bytes / sizeof(float));
    gpu_->upload_bytes(to, from, bytes);
  }

  void download_bytes(void* to, std::uint64_t from, std::size_t bytes) override {
    gpu_->download_bytes(to, from, bytes);
  }

  void run(const Op* ops, std::size_t /*count*/, const Step& step) override {
    struct Launch {
      FusedJob job;
      FusedStep batch;
      std::uint64_t opcode;
      unsigned char operation[sizeof(Op)];
    };
    const Buffer buffer = pool().allocate(sizeof(Launch), "a test", "a launch");
    const std::uint64_t start = buffer.as<char>().address;
    Launch launch{{block_, {}, start + offsetof(Launch, batch), 1, 0, floats_, 0, floats_, 0},
                  {step, {start + offsetof(Launch, opcode)}, 1, 0, 0, 0},
                  ops->index(),
                  {}};
    Op moved = *ops;
    for_each_address(moved,
                     [&](std::uint64_t& at, Access) { at += kFastMemoryStart - block_.address; });
    std::visit([&](const auto& o) { std::memcpy(launch.operation, &o, sizeof o); }, moved);
    gpu_->upload_bytes(start, &launch, sizeof launch);
    gpu_->fused()->run_fused({start}, 1, kFastMemoryStart + bytes_of<float>(floats_));
  }

 private:
  std::unique_ptr<Device> gpu_ = make_cuda_device(0);
  Floats block_;
  std::int32_t floats_ = 0;
};

TEST(Fused_cuda, MeetsTheContractsOfScansAndSorts) {
  constexpr std::size_t kMostBytes = 40000;
  InOneBlock device;
  for (const OpFamily& family : ordered_families()) {
    int checked = 0;
    family.generate([&](const OpCase& c, const Op& operation) {
      if (c.bytes() > kMostBytes) return;
      ++checked;
      EXPECT_EQ(c.first_flaw(c.run(device, operation), operation), "") << c.label();
    });
    EXPECT_GE(checked, 20) << family.name;
  }
}

TEST(Fused_cuda, AgreesWithTheGeneralPathOnEveryOperation) {
  const std::unique_ptr<Device> device = make_cuda_device(0);
  std::set<std::size_t> covered;
  // No built-in layer has these, which the test above holds to their references.
  for (const OpFamily& family : ordered_families()) covered.insert(family.alternative);
  for (Key seed = 0; seed < 24; ++seed) {
    const Sample sample = random_sample(seed);
    const Reals outcome = outcome_of(*device, sample, true, true);
    EXPECT_THAT(outcome, Near(outcome_of(*device, sample, false, true), 1e-5)) << seed;
    EXPECT_EQ(outcome, outcome_of(*device, sample, true, false)) << seed;
    for (const Op& operation : make_plan(*sample.model, {Mode::train, 2, true}).ops)
      covered.insert(operation.index());
  }
  for (std::size_t i = 0; i < kFusedOps; ++i) EXPECT_EQ(covered.count(i), 1U) << kOpNames[i];
}

TEST(Fused_cuda, TakesAnEpochThatFillsSeveralLaunches) {
  const std::unique_ptr<Device> device = make_cuda_device(0);
  Draws draws(1);
  const Sample sample{std::make_shared<const Model>(compile(proportion())),
                      {table_of(draws.reals(400)), table_of(draws.reals(400))},
                      1};
  EXPECT_THAT(outcome_of(*device, sample, true, false),
              Near(outcome_of(*device, sample, false, true), 1e-5));
}

}  // namespace
}  // namespace minnow::test

#endif
