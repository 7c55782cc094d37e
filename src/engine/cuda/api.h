// The calls that the engine makes to NVIDIA's libraries, declared here so that it builds without
// their headers. A test holds these declarations against the real ones.
//
// Each symbol is pinned by its exported name. A bare name is often an older interface, and every
// name here exists in the first driver for CUDA 12.
#pragma once

#include <cstddef>
#include <cstdint>

namespace minnow::cuda {

using Status = int;
using Handle = void*;
using Address = unsigned long long;

struct Uuid {
  unsigned char bytes[16];
};

struct NvmlMemory {
  unsigned long long total, free, used;
};
struct NvmlLoad {
  unsigned gpu, memory;
};
struct NvmlProcess {
  unsigned id;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNoDevice = 100;
inline constexpr Status kNvmlTooSmall = 7;
inline constexpr Status kBlasOutOfMemory = 3;
inline constexpr int kIntegratedAttribute = 18;
inline constexpr int kMajorAttribute = 75;
inline constexpr int kMinorAttribute = 76;
inline constexpr int kSharedOptInAttribute = 97;
inline constexpr int kKernelSharedAttribute = 8;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
// The keys of a launch's list of extras, which ends with 0.
inline constexpr std::uintptr_t kArgumentKey = 1;
inline constexpr std::uintptr_t kArgumentSizeKey = 2;
inline constexpr int kThreadLocalCapture = 1;
inline constexpr int kBlasDefaultMath = 0;
inline constexpr int kBlasTf32Math = 3;
inline constexpr int kBlasPlain = 0;
inline constexpr int kBlasTransposed = 1;

// X(member, exported symbol, parameters). Every function returns a Status, 0 for success.
// clang-format off
#define MINNOW_DRIVER_CALLS(X)                                                                     \
  X(init,               cuInit,                       (unsigned))                                  \
  X(version,            cuDriverGetVersion,           (int*))                                      \
  X(error_name,         cuGetErrorName,               (Status, const char**))                      \
  X(device_count,       cuDeviceGetCount,             (int*))                                      \
  X(device,             cuDeviceGet,                  (int*, int))                                 \
  X(device_name,        cuDeviceGetName,              (char*, int, int))                           \
  X(device_attribute,   cuDeviceGetAttribute,         (int*, int, int))                            \
  X(device_memory,      cuDeviceTotalMem_v2,          (std::size_t*, int))                         \
  X(device_uuid,        cuDeviceGetUuid_v2,           (Uuid*, int))                                \
  X(device_bus_id,      cuDeviceGetPCIBusId,          (char*, int, int))                           \
  X(retain_context,     cuDevicePrimaryCtxRetain,     (Handle*, int))                              \
  X(release_context,    cuDevicePrimaryCtxRelease_v2, (int))                                       \
  X(push_context,       cuCtxPushCurrent_v2,          (Handle))                                    \
  X(pop_context,        cuCtxPopCurrent_v2,           (Handle*))                                   \
  X(memory_info,        cuMemGetInfo_v2,              (std::size_t*, std::size_t*))                \
  X(allocate,           cuMemAlloc_v2,                (Address*, std::size_t))                     \
  X(deallocate,         cuMemFree_v2,                 (Address))                                   \
  X(allocate_pinned,    cuMemAllocHost_v2,            (void**, std::size_t))                       \
  X(deallocate_pinned,  cuMemFreeHost,                (void*))                                     \
  X(copy_to_device,     cuMemcpyHtoDAsync_v2,         (Address, const void*, std::size_t, Handle)) \
  X(copy_to_host,       cuMemcpyDtoHAsync_v2,         (void*, Address, std::size_t, Handle))       \
  X(fill_bytes,         cuMemsetD8Async,              (Address, unsigned char, std::size_t,        \
                                                       Handle))                                    \
  X(create_stream,      cuStreamCreate,               (Handle*, unsigned))                         \
  X(destroy_stream,     cuStreamDestroy_v2,           (Handle))                                    \
  X(wait_for_stream,    cuStreamSynchronize,          (Handle))                                    \
  X(create_event,       cuEventCreate,                (Handle*, unsigned))                         \
  X(destroy_event,      cuEventDestroy_v2,            (Handle))                                    \
  X(record_event,       cuEventRecord,                (Handle, Handle))                            \
  X(wait_for_event,     cuEventSynchronize,           (Handle))                                    \
  X(load_module,        cuModuleLoadData,             (Handle*, const void*))                      \
  X(unload_module,      cuModuleUnload,               (Handle))                                    \
  X(find_kernel,        cuModuleGetFunction,          (Handle*, Handle, const char*))              \
  X(set_kernel_limit,   cuFuncSetAttribute,           (Handle, int, int))                          \
  X(begin_capture,      cuStreamBeginCapture_v2,      (Handle, int))                               \
  X(end_capture,        cuStreamEndCapture,           (Handle, Handle*))                           \
  X(instantiate,        cuGraphInstantiateWithFlags,  (Handle*, Handle, unsigned long long))       \
  X(destroy_graph,      cuGraphDestroy,               (Handle))                                    \
  X(destroy_executable, cuGraphExecDestroy,           (Handle))                                    \
  X(launch_graph,       cuGraphLaunch,                (Handle, Handle))                            \
  X(launch,             cuLaunchKernel,               (Handle, unsigned, unsigned, unsigned,       \
                                                       unsigned, unsigned, unsigned, unsigned,     \
                                                       Handle, void**, void**))

#define MINNOW_BLAS_CALLS(X)                                                                       \
  X(create,             cublasCreate_v2,              (Handle*))                                   \
  X(destroy,            cublasDestroy_v2,             (Handle))                                    \
  X(set_stream,         cublasSetStream_v2,           (Handle, Handle))                            \
  X(set_workspace,      cublasSetWorkspace_v2,        (Handle, Address, std::size_t))              \
  X(set_math,           cublasSetMathMode,            (Handle, int))                               \
  X(multiply,           cublasSgemm_v2,               (Handle, int, int, int, int, int,            \
                                                       const float*, Address, int, Address, int,   \
                                                       const float*, Address, int))

// Version 3 of the list of processes wrote longer records on some drivers.
#define MINNOW_NVML_CALLS(X)                                                                       \
  X(init,               nvmlInit_v2,                  ())                                          \
  X(shut_down,          nvmlShutdown,                 ())                                          \
  X(driver_version,     nvmlSystemGetDriverVersion,   (char*, unsigned))                           \
  X(device_by_uuid,     nvmlDeviceGetHandleByUUID,    (const char*, Handle*))                      \
  X(index,              nvmlDeviceGetIndex,           (Handle, unsigned*))                         \
  X(memory,             nvmlDeviceGetMemoryInfo,      (Handle, NvmlMemory*))                       \
  X(load,               nvmlDeviceGetUtilizationRates, (Handle, NvmlLoad*))                        \
  X(temperature,        nvmlDeviceGetTemperature,     (Handle, int, unsigned*))                    \
  X(power,              nvmlDeviceGetPowerUsage,      (Handle, unsigned*))                         \
  X(processes,          nvmlDeviceGetComputeRunningProcesses_v2, (Handle, unsigned*, NvmlProcess*))
// clang-format on

template <class Signature>
struct Symbol;

// Knows its symbol, for the text of an error.
template <class... Parameters>
struct Symbol<Status(Parameters...)> {
  const char* symbol;
  Status (*unchecked)(Parameters...) = nullptr;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names and types.
#define MINNOW_MEMBER(member, symbol, parameters) Symbol<Status parameters> member{#symbol};
struct Driver {
  MINNOW_DRIVER_CALLS(MINNOW_MEMBER)
};
struct Blas {
  MINNOW_BLAS_CALLS(MINNOW_MEMBER)
};
struct Nvml {
  MINNOW_NVML_CALLS(MINNOW_MEMBER)
};
#undef MINNOW_MEMBER

}  // namespace minnow::cuda
