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

// Operands that are aligned and in multiples of four take other loops than the rest.
TEST(Fused_cuda, MultipliesInEveryLayoutAndAlignment) {
  constexpr Index kRoom = 2 * 36 * 36 + 4;
  InOneBlock device;
  Draws draws(1);
  const Buffer memory = device.pool().allocate(bytes_of<float>(4 * kRoom), "a test", "operands");
  const Floats start = memory.as<float>();
  for (int trial = 0; trial < 200; ++trial) {
    const auto size = [&] {
      return draws.below(4) > 0 ? 4 + 4 * draws.below(9) : 1 + draws.below(36);
    };
    const Index a = draws.below(8) / 7;
    const Index b = kRoom + draws.below(8) / 7;
    op::MatMul o{start + a, start + b, start + 3 * kRoom, size(),
                 size(),    size(),    trial % 2 == 1,    trial % 4 > 1};
    const bool has_epilogue = draws.below(2) == 0;
    if (has_epilogue) {
      o.bias = o.gate = start + 2 * kRoom;
      o.relu = draws.below(2) == 0;
    } else {
      o.batches = 2;
      o.a_stride = o.m * o.k;
      o.b_stride = o.k * o.n;
    }
    // Sums of small whole numbers are exact in any order.
    std::vector<float> before(4 * kRoom);
    for (float& value : before) value = static_cast<float>(draws.below(9) - 3);
    std::vector<float> wanted = before;
    for (Index at = 0; at < o.batches * o.m * o.n; ++at) {
      const Index batch = at / o.n / o.m;
      const Index i = at / o.n % o.m;
      const Index j = at % o.n;
      double sum = sum_of(o.k, [&](Index p) {
        return before[a + batch * o.a_stride + (o.transpose_a ? p * o.m + i : i * o.k + p)] *
               before[b + batch * o.b_stride + (o.transpose_b ? j * o.k + p : p * o.n + j)];
      });
      if (has_epilogue) sum = before[2 * kRoom + at] > 0 ? sum + before[2 * kRoom + j] : 0;
      wanted[3 * kRoom + at] = static_cast<float>(o.relu ? std::max(sum, 0.0) : sum);
    }
    device.upload(start, before.data(), length(before));
    device.run_one(o);
    device.download(before.data(), start, length(before));
    ASSERT_TRUE(before == wanted) << trial;
  }
}

TEST(Fused_cuda, ShufflesAsTheHostDoes) {
  const std::vector<Index> counts{1, 2, 63, 64, 65, 300, 5000};
  // Under the second limits, each launch takes one step of one shuffle.
  for (const cuda::LaunchLimits& limits : {cuda::LaunchLimits{}, cuda::LaunchLimits{1, 1}}) {
    const std::unique_ptr<Device> device = make_cuda_device(0, {false, limits});
    const auto take = [&](std::size_t bytes) {
      return device->pool().allocate(bytes, "a test", "rows");
    };
    std::vector<Buffer> buffers;
    std::vector<Shuffle> shuffles;
    std::vector<std::vector<std::int32_t>> wanted;
    for (const Index count : counts) {
      const bool lists = count % 2 == 0;
      std::vector<std::int32_t> rows = row_sequence(7, count);
      for (std::int32_t& row : rows) row *= lists ? 3 : 1;
      const Indices order =
          buffers.emplace_back(take(bytes_of<std::int32_t>(2 * count))).as<std::int32_t>();
      device->upload(order + count, rows.data(), count);
      BatchOrder host(rows, 1, count);
      host.start(5, 0);
      wanted.push_back(host.rows());
      shuffles.push_back({order, lists ? order + count : Indices{}, *host.key(), 7, narrow(count)});
    }
    const Buffer jobs = take(bytes_of<Shuffle>(length(shuffles)));
    device->upload(jobs.as<Shuffle>(), shuffles.data(), length(shuffles));
    device->fused()->shuffle(jobs.as<Shuffle>(), length(shuffles), counts.back());
    for (std::size_t i = 0; i < counts.size(); ++i) {
      std::vector<std::int32_t> order(counts[i]);
      device->download(order.data(), shuffles[i].order, counts[i]);
      EXPECT_EQ(order, wanted[i]) << counts[i];
    }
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
