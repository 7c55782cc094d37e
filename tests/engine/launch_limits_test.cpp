// Work is cut into launches that a display's watchdog allows, and the cuts change no result.
#if defined(MINNOW_TEST_GPU)

#include <set>

#include "ops/op_case.h"
#include "support/checks.h"
#include "support/simulator.h"

namespace minnow::test {
namespace {

std::vector<OpFamily> families_that_are_cut() {
  const std::set<std::string> names{"MatMul",    "ConvolveTransposed",  "Pooling",
                                    "Unpooling", "WarpGradient",        "ScatterAdd",
                                    "Recur",     "RecurGradient",       "Accumulate",
                                    "Histogram", "Elementwise",         "Argsort",
                                    "Depthwise", "DepthwiseTransposed", "DepthwiseGradient"};
  std::vector<OpFamily> families = all_families();
  const auto is_whole = [&names](const OpFamily& family) { return names.count(family.name) == 0; };
  families.erase(std::remove_if(families.begin(), families.end(), is_whole), families.end());
  return families;
}

class Slices_cuda : public testing::TestWithParam<OpFamily> {};

// With limits so small, nearly every case is cut both ways. Only a total's sums change their order.
TEST_P(Slices_cuda, ChangeNoResult) {
  constexpr std::size_t kMostBytes = 400000;
  const std::string name = GetParam().name;
  const bool is_total = name == "Accumulate" || name == "Histogram";
  const cuda::LaunchLimits limits{is_total ? 1000 : 20000, is_total ? 1 : 400};
  const auto whole = make_cuda_device(0, {false});
  const auto cut = make_cuda_device(0, {false, limits});
  const auto cut_for_blas = make_cuda_device(0, {true, limits});
  int compared = 0;
  GetParam().generate([&](const OpCase& c, const Op& operation) {
    if (HasFailure() || c.bytes() > kMostBytes) return;
    ++compared;
    const Bytes after = c.run(name == "MatMul" ? *cut_for_blas : *cut, operation);
    ASSERT_EQ(c.first_flaw(after, operation), "") << c.label();
    if (is_total) return;
    EXPECT_TRUE((name == "MatMul" ? c.run(*cut, operation) : after) == c.run(*whole, operation))
        << c.label();
  });
  EXPECT_GE(compared, 3);
}

INSTANTIATE_TEST_SUITE_P(, Slices_cuda, testing::ValuesIn(families_that_are_cut()),
                         [](const auto& test) { return test.param.name; });

// Operands of zeros, which suit every operation here.
struct Zeros {
  Device& device;
  std::vector<Buffer> buffers = {};

  Floats operator()(Index count) {
    device.clear(buffers.emplace_back(device.pool().allocate(4 * count, "a test", "operands")));
    return buffers.back().as<float>();
  }
};

struct LongWork {
  std::string name;
  std::function<Op(Zeros& zeros)> make;
  bool wants_blas = false;
};

void PrintTo(const LongWork& work, std::ostream* out) { *out << work.name; }

op::Recurrence recurrence(Zeros& zeros, Index rows, Index steps) {
  op::Recurrence net{};
  net.units = 64;
  net.directions = 1;
  net.rows = rows;
  net.steps = steps;
  net.kernels[0] = zeros(64 * 64);
  return net;
}

Op recur(Zeros& zeros, Index rows, Index steps) {
  const op::Recurrence net = recurrence(zeros, rows, steps);
  return op::Recur{net, zeros(rows * steps * 64), zeros(rows * 64),
                   Scratch{zeros(net.scratch_floats()), net.scratch_floats()}};
}

Op warp_gradient(Zeros& zeros, int source_side, bool enlarges) {
  constexpr int kSide = 100;
  Sampling sampling{};
  sampling.height = sampling.width = source_side;
  sampling.channels = 1;
  return op::WarpGradient{{sampling, 1, kSide, kSide, zeros(6), 0, enlarges},
                          zeros(kSide * kSide),
                          zeros(source_side * source_side)};
}

Op large_matmul(Zeros& zeros) {
  return op::MatMul{zeros(2048 * 512), zeros(512 * 512), zeros(2048 * 512), 2048, 512, 512};
}

const Window kWideWindow{1, {}, {8000, 4001, 4000}, 1};

const LongWork kLongWork[] = {
    {"RecurOfManySteps", [](Zeros& z) { return recur(z, 1, 256); }},
    {"RecurOfManyRows", [](Zeros& z) { return recur(z, 4000, 4); }},
    {"RecurGradient",
     [](Zeros& z) {
       const op::Recurrence net = recurrence(z, 1, 256);
       return op::RecurGradient{net, z(256 * 64), z(64), z(256 * 64),
                                Scratch{z(net.scratch_floats()), net.scratch_floats()}};
     }},
    {"ScatterAdd",
     [](Zeros& z) {
       return op::ScatterAdd{{z(9000), 1, 5, 1, 9000, 0}, z(9000), z(5)};
     }},
    {"Argsort",
     [](Zeros& z) {
       return op::Argsort{z(800000), z(800000), 25000, 32, {z(800000), 800000}};
     }},
    {"Elementwise",
     [](Zeros& z) {
       op::Elementwise o = op::fill(z(300000), 300000, 1);
       while (o.instruction_count < op::kMaxInstructions)
         o.code[o.instruction_count++] = {Function::gelu};
       return o;
     }},
    {"WarpGradient", [](Zeros& z) { return warp_gradient(z, 100, false); }},
    {"Enlargement", [](Zeros& z) { return warp_gradient(z, 1, true); }},
    {"Pooling",
     [](Zeros& z) {
       return op::Pooling{kWideWindow, op::PoolMode::sum, z(8000), z(4001)};
     }},
    {"Unpooling",
     [](Zeros& z) {
       return op::Unpooling{kWideWindow, op::PoolMode::sum, z(4001), z(8000)};
     }},
    {"Accumulate",
     [](Zeros& z) { return op::Accumulate{z(1000000), {}, {z(4).address}, 1000000, 1, 1, {}}; }},
    {"OwnMatMul", large_matmul},
    {"CublasMatMul", large_matmul, true}};

class Watchdog : public testing::TestWithParam<LongWork> {};

// At a 2,000th of the real scale: a millisecond, and limits to match.
TEST_P(Watchdog, EndsOneLongLaunchButNoSlice) {
  const auto problem = [](const cuda::LaunchLimits& limits) -> std::string {
    const Variable watchdog("CUDA_SIM_WATCHDOG", "0.001");
    try {
      const auto device = make_cuda_device(0, {GetParam().wants_blas, limits});
      Zeros zeros{*device};
      device->run_one(GetParam().make(zeros));
      device->wait();
    } catch (const Error& error) {
      simulator_function<void (*)()>("cuda_sim_recover")();
      return error.what();
    }
    return "";
  };
  const cuda::LaunchLimits real;
  EXPECT_EQ(problem({real.instructions / 2000, real.thread_instructions / 2000}), "");
  EXPECT_THAT(problem({real.instructions * 2000, real.thread_instructions * 2000}),
              HasSubstr("(702)"));
}

INSTANTIATE_TEST_SUITE_P(, Watchdog, testing::ValuesIn(kLongWork),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace minnow::test

#endif
