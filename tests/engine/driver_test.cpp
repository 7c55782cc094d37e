// Finding NVIDIA's libraries, and what the engine makes of a driver's ways.
#if defined(MINNOW_TEST_GPU)

#include <filesystem>

#include "cuda/gpus.h"
#include "cuda/libraries.h"
#include "cuda/readings.h"
#include "support/checks.h"
#include "support/simulator.h"

namespace minnow::test {
namespace {

using testing::Contains;

constexpr std::size_t kMebibyte = 1 << 20;

// Of zeros.
void multiply_squares(Device& device, Index side) {
  device.warm_up();
  const Buffer memory = device.pool().allocate(bytes_of<float>(2 * side * side), "a test", "data");
  device.clear(memory);
  const Floats at = memory.as<float>();
  device.run_one(op::MatMul{at, at, at + side * side, side, side, side});
  device.wait();
}

TEST(Driver_cuda, NamesItsFileAndHasNvml) {
  const cuda::Gpu gpu = cuda::list_gpus().at(0);
  EXPECT_TRUE(std::filesystem::is_regular_file(cuda::driver_path())) << cuda::driver_path();
  EXPECT_GE(std::stoi(cuda::driver_release()), 525);
  EXPECT_GT(cuda::read_gpus({gpu.uuid})[0].free_bytes, 0);
}

// Or the tests of cuBLAS would be tests of our own matmul.
TEST(Driver_cuda, HasCublas) {
  make_cuda_device(0)->warm_up();
  EXPECT_TRUE(cuda_blas(0).is_open()) << cuda_blas(0).note();
}

TEST(Search, LooksPastAStaleToolkit) {
  const Variable stale("CUDA_HOME", "stale");
  const Variable good("CUDA_PATH", "good");
  const cuda::Candidates candidates = cuda::blas_candidates(12);
#if defined(_WIN32)
  EXPECT_THAT(candidates, Contains("good\\bin\\cublas64_12.dll"));
  EXPECT_THAT(cuda::blas_candidates(13), Contains("good\\bin\\x64\\cublas64_13.dll"));
  const Variable path("PATH", ".;relative;C:\\tools");
  EXPECT_EQ(cuda::blas_candidates(12).back(), "C:\\tools\\cublas64_12.dll");
  EXPECT_THAT(cuda::blas_candidates(12), testing::Not(Contains(".\\cublas64_12.dll")));
#else
  EXPECT_THAT(candidates, Contains("good/lib64/libcublas.so.12"));
  EXPECT_THAT(candidates, Contains("/usr/local/cuda/lib64/libcublas.so.12"));
  EXPECT_THAT(cuda::driver_candidates(),
              ElementsAre("/usr/lib/wsl/lib/libcuda.so.1", "libcuda.so.1"));
#endif
}

TEST(Statuses, ThatEndAContextSaySo) {
  cuda::driver();
  for (const int status : {226, 700, 702, 710, 714, 719, 721, 810, 911}) {
    EXPECT_THAT(cuda::driver_error("call", status).what(), HasSubstr("can't use it again"));
  }
  EXPECT_THAT(cuda::driver_error("call", 701).what(), testing::Not(HasSubstr("use it again")));
}

TEST(Workspace, IsWhatNvidiaAdvisesOrASmallShareOfTheLimit) {
  EXPECT_EQ(cuda_device_bytes(61, Pool::kNoLimit, true), 4 * kMebibyte);
  EXPECT_EQ(cuda_device_bytes(90, Pool::kNoLimit, true), 32 * kMebibyte);
  EXPECT_EQ(cuda_device_bytes(120, 128 * kMebibyte, true), 8 * kMebibyte);
  EXPECT_EQ(cuda_device_bytes(90, 2 * kMebibyte, true), kMebibyte);
  EXPECT_EQ(cuda_device_bytes(90, Pool::kNoLimit, false), kMebibyte);
  make_cuda_device(0)->warm_up();
  const Variable least("CUDA_SIM_WORKSPACE", std::to_string(4 * kMebibyte));
  const std::uint64_t before = counts_now().matmuls;
  multiply_squares(*make_cuda_device(0), 8);
  EXPECT_EQ(counts_now().matmuls, before + 1);
}

// After cuBLAS, one launch usually does both.
TEST(Driver_cuda, AppliesAGateBeforeASumTakesItsPlace) {
  constexpr Index kSide = 64;
  constexpr Index kCount = kSide * kSide;
  const std::unique_ptr<Device> device = make_cuda_device(0);
  const Buffer memory = device->pool().allocate(bytes_of<float>(4 * kCount), "a test", "data");
  const Floats a = memory.as<float>();
  const Floats b = a + kCount;
  const Floats c = b + kCount;
  const Floats gate = c + kCount;
  const Floats sum = gate + kSide / 2;
  const Op ops[] = {op::fill(a, kCount, 1), op::fill(b, kCount, -1), op::fill(gate, kCount, 1),
                    op::MatMul{a, b, c, kSide, kSide, kSide, false, false, {}, false, gate},
                    op::Reduce{Reduction::sum, c, sum, 1, kSide, kSide}};
  device->run(ops, std::size(ops), {});
  std::vector<float> sums(kSide);
  device->download(sums.data(), sum, kSide);
  EXPECT_THAT(sums, testing::Each(-kCount));
}

TEST(OwnMatMul, SpendsMostOfItsInstructionsOnFmas) {
  constexpr Index kSide = 256;
  const sim::KernelCounts before = kernel_counts("minnow_matmul");
  multiply_squares(*make_cuda_device(0, {/*wants_blas=*/false}), kSide);
  const sim::KernelCounts after = kernel_counts("minnow_matmul");
  EXPECT_EQ(after.fmas - before.fmas, kSide * kSide * kSide / 32);
  EXPECT_GT(after.fmas - before.fmas, 0.6 * (after.instructions - before.instructions));
  // Each factor is read once for each tile across the other.
  EXPECT_EQ(after.global_bytes - before.global_bytes, bytes_of<float>((2 * 4 + 1) * kSide * kSide));
}

TEST(SlowCompile, IsReportedWhileItGoesOn) {
  for (const int seconds : {0, 3}) {
    close_idle_gpus();
    const Variable compiling("CUDA_SIM_JIT", std::to_string(seconds));
    int reports = 0;
    make_cuda_device(0, {true, {}, [&reports] { ++reports; }});
    EXPECT_EQ(reports, seconds > 0 ? 1 : 0);
  }
}

}  // namespace
}  // namespace minnow::test

#endif
