// Device on an NVIDIA GPU. GPUs are numbered as the driver lists them.
#pragma once

#include <functional>
#include <memory>

#include "cuda/blas.h"
#include "cuda/slices.h"
#include "device/device.h"

namespace minnow {

struct CudaOptions {
  bool wants_blas = true;  // where it loads. Otherwise matmuls take our own kernel.
  cuda::LaunchLimits limits = {};
  std::function<void()> on_slow_compile = {};
  // Results then depend on the memory that happened to be free, which the user should hear of.
  std::function<void()> on_no_room_for_blas = {};
  // Without it, even a small model's matmuls go to cuBLAS.
  bool batches_models = true;
  bool uses_graphs = true;   // for the steps of the general path
  bool allows_tf32 = false;  // in cuBLAS
};

// What each device takes from the pool for itself, unless it runs only the fused kernel.
std::size_t cuda_device_bytes(int capability, std::size_t limit, bool wants_blas);

// Shared by all devices on that GPU. Asking for it does not start CUDA.
Pool& cuda_pool(int ordinal);

// Starts CUDA and opens the GPU's context, unless that has been done.
std::unique_ptr<Device> make_cuda_device(int ordinal, const CudaOptions& options = {});

// Of a GPU on which a device has warmed up.
const cuda::CuBlas& cuda_blas(int ordinal);

bool is_gpu_open(int ordinal);

// Gives back the memory and the context of every GPU that no device is using.
void close_idle_gpus();

}  // namespace minnow
