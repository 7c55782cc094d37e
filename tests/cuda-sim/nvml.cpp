// NVML. It counts GPUs along the bus, sees hidden ones too, and shares only the ledger with the
// driver. Not every toolkit has its header, so the types are the engine's.
#include <unistd.h>

#include <cstdio>

#include "cuda/api.h"
#include "machine.h"
#include "rules.h"

using namespace sim;
using namespace minnow::cuda;

namespace {

[[maybe_unused]] constexpr Status kNotSupported = 3;
constexpr Status kNotFound = 6;
constexpr Status kDriverNotLoaded = 9;

int starter = 0;
int starts = 0;

Gpu gpu_of(Handle handle) {
  require(starts > 0 && starter == getpid(), "a call to NVML that this process has not started");
  return installed_gpus().at(reinterpret_cast<std::size_t>(handle) - 1);
}

}  // namespace

SIM_EXPORT Status nvmlInit_v2() {
  if (setting("CUDA_SIM_NVML") == "broken") return kDriverNotLoaded;
  starter = getpid();
  ++starts;
  return 0;
}

SIM_EXPORT Status nvmlShutdown() {
  require(starts-- > 0, "NVML shut down more often than it was started");
  return 0;
}

// The first release of the driver for each major version of CUDA.
SIM_EXPORT Status nvmlSystemGetDriverVersion(char* text, unsigned size) {
  const int major = driver_version() / 1000;
  std::snprintf(text, size, "%s", major < 12 ? "450.36" : major == 12 ? "525.60" : "580.65");
  return 0;
}

SIM_EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, Handle* handle) {
  for (const Gpu& gpu : installed_gpus()) {
    if (gpu.uuid() != uuid) continue;
    *handle = reinterpret_cast<Handle>(static_cast<std::size_t>(gpu.slot) + 1);
    gpu_of(*handle);
    return 0;
  }
  return kNotFound;
}

SIM_EXPORT Status nvmlDeviceGetIndex(Handle handle, unsigned* index) {
  *index = static_cast<unsigned>(gpu_of(handle).slot);
  return 0;
}

SIM_EXPORT Status nvmlDeviceGetMemoryInfo(Handle handle, NvmlMemory* memory) {
  const Gpu gpu = gpu_of(handle);
  const std::size_t used = used_bytes(gpu);
  *memory = {gpu.bytes, gpu.bytes - used, used};
  return 0;
}

SIM_EXPORT Status nvmlDeviceGetUtilizationRates(Handle handle, NvmlLoad* load) {
  *load = {holdings(gpu_of(handle)).empty() ? 0U : 50U, 0};
  return 0;
}

SIM_EXPORT Status nvmlDeviceGetTemperature(Handle handle, int /*sensor*/, unsigned* celsius) {
  *celsius = 40 + static_cast<unsigned>(gpu_of(handle).slot);
  return 0;
}

#if !defined(SIM_OLD_NVML)
// Old, small GPUs have no power meter.
SIM_EXPORT Status nvmlDeviceGetPowerUsage(Handle handle, unsigned* milliwatts) {
  if (gpu_of(handle).capability < 70) return kNotSupported;
  *milliwatts = 75500;
  return 0;
}
#endif

// The first try is always too small, as when the list grows between calls.
SIM_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v2(Handle handle, unsigned* count,
                                                          NvmlProcess* processes) {
  static bool grows = false;
  const std::vector<Holding> held = holdings(gpu_of(handle));
  grows = !grows;
  if (grows || *count < held.size()) {
    *count = static_cast<unsigned>(held.size());
    return kNvmlTooSmall;
  }
  *count = 0;
  for (const Holding& one : held) {
    processes[(*count)++] = {static_cast<unsigned>(one.process), one.bytes, ~0U, ~0U};
  }
  return 0;
}
