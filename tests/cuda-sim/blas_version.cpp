// One version of cuBLAS. 13 needs its own driver, and has dropped the older GPUs.
#include <cublas_v2.h>

extern "C" {

cublasStatus_t sim_create_blas(cublasHandle_t* handle, int oldest_driver, int oldest_gpu);
decltype(cublasDestroy_v2) sim_cublasDestroy_v2;
decltype(cublasSetStream_v2) sim_cublasSetStream_v2;
decltype(cublasSetWorkspace_v2) sim_cublasSetWorkspace_v2;
decltype(cublasSetMathMode) sim_cublasSetMathMode;
decltype(cublasSgemm_v2) sim_cublasSgemm_v2;

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return sim_create_blas(handle, SIM_BLAS_MAJOR * 1000, SIM_BLAS_MAJOR >= 13 ? 75 : 50);
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return sim_cublasDestroy_v2(handle); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return sim_cublasSetStream_v2(handle, stream);
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  return sim_cublasSetWorkspace_v2(handle, workspace, bytes);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return sim_cublasSetMathMode(handle, mode);
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t form_a,
                              cublasOperation_t form_b, int m, int n, int k, const float* alpha,
                              const float* a, int lda, const float* b, int ldb, const float* beta,
                              float* c, int ldc) {
  return sim_cublasSgemm_v2(handle, form_a, form_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
}
