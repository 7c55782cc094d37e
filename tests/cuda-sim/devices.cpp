// Starting the driver, asking about GPUs, and their primary contexts.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "state.h"

using namespace sim;

namespace {

constexpr std::size_t kContextBytes = std::size_t{100} << 20U;

Context& context_of(CUdevice device) {
  require(device >= 0 && static_cast<std::size_t>(device) < driver().contexts.size(),
          "no such device");
  return driver().contexts[static_cast<std::size_t>(device)];
}

// A table with a row for each kernel, which read.table() takes.
void write_profile(std::ostream&& file) {
  file << "kernel launches instructions fmas global_bytes shared_bytes\n";
  for (const auto& [name, counts] : driver().kernel_counts) {
    file << name << " " << counts.launches << " " << counts.instructions << " " << counts.fmas
         << " " << counts.global_bytes << " " << counts.shared_bytes << "\n";
  }
}

// CUDA_SIM_REPORT names a file that gets a line from each process: its launches, its calls, and its
// matmuls in cuBLAS. CUDA_SIM_PROFILE is written by the last process that has run a kernel.
void at_exit() {
  driver().exiting = true;
  if (driver().starter != getpid()) return;
  std::ofstream(setting("CUDA_SIM_REPORT"), std::ios::app)
      << driver().counts.launches << " " << calls_made << " " << driver().counts.matmuls << "\n";
  if (!driver().kernel_counts.empty()) write_profile(std::ofstream(setting("CUDA_SIM_PROFILE")));
}

}  // namespace

SIM_EXPORT void cuda_sim_counts(Counts* counts) { *counts = driver().counts; }

SIM_EXPORT void cuda_sim_kernel_counts(const char* kernel, KernelCounts* counts) {
  *counts = driver().kernel_counts[kernel];
}

// No real driver can do this. It lets one process try many faults.
SIM_EXPORT void cuda_sim_recover() {
  for (Context& context : driver().contexts) context.fault = CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDriverGetVersion(int* version) {
  SIM_TRY(planned_failure("cuDriverGetVersion"));
  *version = driver_version();
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGetErrorName(CUresult /*status*/, const char** name) {
  *name = "CUDA_ERROR_SIMULATED";
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuInit(unsigned flags) {
  require(flags == 0, "cuInit with flags");
  Driver& state = driver();
  if (state.starter != 0 && state.starter != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  SIM_TRY(planned_failure("cuInit"));
  // The environment is read once, however that turns out.
  if (state.starter == 0) {
    state.starter = getpid();
    for (const Gpu& gpu : visible_gpus()) state.contexts.push_back({gpu});
    std::atexit(at_exit);
  }
  return state.contexts.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetCount(int* count) {
  SIM_TRY(enter("cuDeviceGetCount"));
  *count = static_cast<int>(driver().contexts.size());
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  SIM_TRY(enter("cuDeviceGet"));
  context_of(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  SIM_TRY(enter("cuDeviceGetName"));
  std::snprintf(name, static_cast<std::size_t>(size), "%s", context_of(device).gpu.name().c_str());
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  SIM_TRY(enter("cuDeviceGetPCIBusId"));
  std::snprintf(text, static_cast<std::size_t>(size), "0000:%02X:00.0",
                context_of(device).gpu.slot + 1);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  SIM_TRY(enter("cuDeviceGetUuid"));
  std::string digits = context_of(device).gpu.uuid().substr(4);
  digits.erase(std::remove(digits.begin(), digits.end(), '-'), digits.end());
  for (std::size_t i = 0; i < sizeof uuid->bytes; ++i) {
    uuid->bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice device) {
  SIM_TRY(enter("cuDeviceTotalMem"));
  *bytes = context_of(device).gpu.bytes;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  SIM_TRY(enter("cuDeviceGetAttribute"));
  const Gpu& gpu = context_of(device).gpu;
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = gpu.capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = gpu.capability % 10; break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = gpu.integrated ? 1 : 0; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: *value = gpu.exclusive ? 3 : 0; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = gpu.shared_bytes(); break;
    default: violation("an attribute that is not simulated");
  }
  return CUDA_SUCCESS;
}

// This does not make the context current.
SIM_EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  SIM_TRY(enter("cuDevicePrimaryCtxRetain"));
  Context& context = context_of(device);
  SIM_TRY(context.fault);
  if (context.retains == 0 && !take_memory(context.gpu, kContextBytes)) {
    return context.gpu.exclusive ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_ERROR_OUT_OF_MEMORY;
  }
  ++context.retains;
  *handle = reinterpret_cast<CUcontext>(&context);
  return CUDA_SUCCESS;
}

// Hardware would clean up, but not while another library holds the context too.
SIM_EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  enter("cuDevicePrimaryCtxRelease");
  Context& context = context_of(device);
  require(context.retains > 0, "a context released more often than it was retained");
  if (--context.retains > 0) return CUDA_SUCCESS;
  for (const Object* object : context.objects) {
    require(!object->alive, "memory or a handle outlives its context");
  }
  context.objects.clear();
  give_memory(context.gpu, kContextBytes);
  return CUDA_SUCCESS;
}

// These two only change the thread's own stack, so a fault that comes then shows at a later call.
SIM_EXPORT CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  ContextStack& stack = context_stack();
  require(stack.size < std::size(stack.contexts), "contexts that are pushed and never popped");
  stack.contexts[stack.size++] = reinterpret_cast<Context*>(handle);
  enter_context("cuCtxPushCurrent");
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  enter_context("cuCtxPopCurrent");
  *handle = reinterpret_cast<CUcontext>(&current());
  --context_stack().size;
  return CUDA_SUCCESS;
}
