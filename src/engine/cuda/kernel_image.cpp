#include "cuda/kernel_image.h"

// This and kernel_bytes.h are written by cuda/toolkit.sh.
#include "cuda_build.h"

minnow::cuda::KernelImage minnow::cuda::kernel_image() {
#if defined(MINNOW_CUDA_VERSION)
  // PTX must end with a zero.
  alignas(16) static const unsigned char bytes[] = {
#include "kernel_bytes.h"
      0};
  return {bytes, MINNOW_CUDA_VERSION, MINNOW_CUDA_HOME, MINNOW_CUDA_ARCHITECTURES};
#else
  return {};
#endif
}
