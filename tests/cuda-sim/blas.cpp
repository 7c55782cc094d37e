// cuBLAS's calls. They share the driver's state, so they live in its library under names of their
// own, and each version of cuBLAS is blas_version.cpp on top of that.
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ptx/launch.h"
#include "state.h"

using namespace sim;

namespace {

// The real one takes a workspace of its own, outside any pool.
constexpr std::size_t kOwnBytes = std::size_t{8} << 20U;

struct Blas : Object {
  CUstream stream = nullptr;
  std::uint64_t workspace = 0;
  std::size_t workspace_bytes = 0;
  bool allows_tf32 = false;
};

// To the nearest with 10 bits after the point.
float as_tf32(float x) {
  if (!std::isfinite(x)) return x;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000U) & ~0x1FFFU);
}

cublasStatus_t status_of(CUresult result) {
  if (result == CUDA_SUCCESS) return CUBLAS_STATUS_SUCCESS;
  return result == CUDA_ERROR_OUT_OF_MEMORY ? CUBLAS_STATUS_ALLOC_FAILED
                                            : CUBLAS_STATUS_EXECUTION_FAILED;
}

// Column-major. `rows` and `columns` are those after the transposition.
struct Matrix {
  std::uint64_t address;
  std::size_t row_step, column_step, bytes;

  Matrix(const float* pointer, bool transposed, int rows, int columns, int leading)
      : address(reinterpret_cast<std::uint64_t>(pointer)),
        row_step(transposed ? static_cast<std::size_t>(leading) : 1),
        column_step(transposed ? 1 : static_cast<std::size_t>(leading)),
        bytes(sizeof(float) * (static_cast<std::size_t>(rows - 1) * row_step +
                               static_cast<std::size_t>(columns - 1) * column_step + 1)) {
    require(leading >= (transposed ? columns : rows), "a leading dimension that is too small");
  }

  [[nodiscard]] float* in(const Context& context) const {
    return reinterpret_cast<float*>(locate(context, address, bytes, sizeof(float)));
  }
  [[nodiscard]] bool overlaps(const Matrix& other) const {
    return address < other.address + other.bytes && other.address < address + bytes;
  }
};

void multiply(const Context& context, const Matrix& a, const Matrix& b, const Matrix& c,
              std::size_t m, std::size_t n, std::size_t k, bool in_tf32) {
  const auto rounded = [in_tf32](float x) { return in_tf32 ? as_tf32(x) : x; };
  const float* left = a.in(context);
  const float* right = b.in(context);
  std::vector<float> packed(m * k);
  for (std::size_t p = 0; p < k; ++p) {
    for (std::size_t i = 0; i < m; ++i)
      packed[p * m + i] = rounded(left[i * a.row_step + p * a.column_step]);
  }
  for (std::size_t j = 0; j < n; ++j) {
    float* column = c.in(context) + j * c.column_step;
    std::fill_n(column, m, 0.0F);
    // Backwards, since nothing may count on the order of a sum.
    for (std::size_t p = k; p-- > 0;) {
      const float factor = rounded(right[p * b.row_step + j * b.column_step]);
      for (std::size_t i = 0; i < m; ++i) column[i] += packed[p * m + i] * factor;
    }
  }
}

}  // namespace

SIM_EXPORT cublasStatus_t sim_create_blas(cublasHandle_t* handle, int oldest_driver,
                                          int oldest_gpu) {
  refuse_in_capture();
  if (const CUresult result = enter_context("cublasCreate")) return status_of(result);
  require(driver_version() >= oldest_driver && current().gpu.capability >= oldest_gpu,
          "a cuBLAS that is too new for the driver or the GPU");
  if (!take_memory(current().gpu, kOwnBytes)) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = reinterpret_cast<cublasHandle_t>(make<Blas>());
  return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t sim_cublasDestroy_v2(cublasHandle_t handle) {
  const CUresult result = enter_release("cublasDestroy");
  use<Blas>(handle).alive = false;
  give_memory(current().gpu, kOwnBytes);
  return status_of(result);
}

// As the real one does, this forgets the workspace.
SIM_EXPORT cublasStatus_t sim_cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  if (const CUresult result = enter_context("cublasSetStream")) return status_of(result);
  use<Blas>(handle).stream = stream;
  use<Blas>(handle).workspace = 0;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t sim_cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace,
                                                    std::size_t bytes) {
  if (const CUresult result = enter_context("cublasSetWorkspace")) return status_of(result);
  auto& blas = use<Blas>(handle);
  blas.workspace = reinterpret_cast<std::uint64_t>(workspace);
  blas.workspace_bytes = bytes;
  require(blas.workspace % 256 == 0 && bytes >= 16384,
          "a workspace that is misaligned or too small");
  return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t sim_cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  if (const CUresult result = enter_context("cublasSetMathMode")) return status_of(result);
  require(mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_TF32_TENSOR_OP_MATH,
          "a mode of cuBLAS that is not simulated");
  use<Blas>(handle).allows_tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t sim_cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t form_a,
                                             cublasOperation_t form_b, int m, int n, int k,
                                             const float* alpha, const float* a, int lda,
                                             const float* b, int ldb, const float* beta, float* c,
                                             int ldc) {
  if (const CUresult result = enter_context("cublasSgemm")) return status_of(result);
  const auto& blas = use<Blas>(handle);
  require(m > 0 && n > 0 && k > 0 && *alpha == 1 && *beta == 0, "a matmul that is not simulated");
  require(blas.workspace != 0, "a matmul with no workspace, for which cuBLAS takes its own");
  const Matrix left(a, form_a != CUBLAS_OP_N, m, k, lda);
  const Matrix right(b, form_b != CUBLAS_OP_N, k, n, ldb);
  const Matrix result(c, false, m, n, ldc);
  require(!result.overlaps(left) && !result.overlaps(right), "a matmul that overlaps its factors");
  require(blas.workspace_bytes >= std::stoul(setting("CUDA_SIM_WORKSPACE", "0")),
          "a workspace that is smaller than was asked for");
  const bool in_tf32 = blas.allows_tf32 && current().gpu.capability >= 80;
  use<Stream>(blas.stream)
      .push_matmul([=, &context = current(), at = blas.workspace, bytes = blas.workspace_bytes] {
        // Whatever was in the workspace is lost. Spoiling its ends is enough to show that.
        char* workspace = locate(context, at, bytes, 256);
        std::memset(workspace, 0xFF, 4096);
        std::memset(workspace + bytes - 4096, 0xFF, 4096);
        multiply(context, left, right, result, static_cast<std::size_t>(m),
                 static_cast<std::size_t>(n), static_cast<std::size_t>(k), in_tf32);
        watch(context, 1.0 * m * n * k / ptx::kLanes / ptx::kInstructionsPerCycle);
      });
  return CUBLAS_STATUS_SUCCESS;
}
