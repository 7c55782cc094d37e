// The engine declares NVIDIA's calls itself. This holds those declarations against the real
// headers.
#include <cublas_v2.h>
#include <cuda.h>
#include <gtest/gtest.h>

#include <string>
#include <type_traits>

#include "cuda/api.h"

// Not every toolkit has NVML's header.
#if __has_include(<nvml.h>)
#include <nvml.h>
#define EACH_NVML_CALL MINNOW_NVML_CALLS
// This is exported, but newer headers declare it only for NVIDIA's own builds.
extern "C" nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t, unsigned*,
                                                                nvmlProcessInfo_v2_t*);
static_assert(minnow::cuda::kNvmlTooSmall == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(offsetof(minnow::cuda::NvmlMemory, free) == offsetof(nvmlMemory_t, free));
static_assert(offsetof(minnow::cuda::NvmlProcess, bytes) ==
              offsetof(nvmlProcessInfo_v2_t, usedGpuMemory));
#else
#define EACH_NVML_CALL(X)
#endif

using namespace minnow::cuda;

namespace {

template <class T, class = void>
constexpr std::size_t kKnownSize = 0;
template <class T>
constexpr std::size_t kKnownSize<T, std::enable_if_t<!std::is_void_v<T> && (sizeof(T) > 0)>> =
    sizeof(T);

// The same size and kind of register, and for a pointer to data, the same size of data.
template <class Ours, class Theirs>
constexpr bool passes_alike() {
  if constexpr (std::is_pointer_v<Ours>) {
    return std::is_pointer_v<Theirs> &&
           (std::is_void_v<std::remove_pointer_t<Ours>> ||
            kKnownSize<std::remove_pointer_t<Ours>> == kKnownSize<std::remove_pointer_t<Theirs>>);
  }
  return sizeof(Ours) == sizeof(Theirs) && !std::is_floating_point_v<Theirs>;
}

template <class... Ours, class Result, class... Theirs>
constexpr bool calls_alike(Status (* /*ours*/)(Ours...), Result (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return passes_alike<Status, Result>() && (passes_alike<Ours, Theirs>() && ...);
  }
  return false;
}

#define CHECK_CALL(member, symbol, parameters) \
  EXPECT_TRUE(calls_alike(std::add_pointer_t<Status parameters>{}, decltype(&symbol){})) << #symbol;

TEST(Declarations, MatchTheHeaders) {
  MINNOW_DRIVER_CALLS(CHECK_CALL)
  MINNOW_BLAS_CALLS(CHECK_CALL)
  EACH_NVML_CALL(CHECK_CALL)
  EXPECT_FALSE(
      calls_alike(std::add_pointer_t<Status(unsigned*, unsigned)>{}, decltype(&cuMemAlloc){}));
}

// A header renames a bare symbol that has been replaced.
#define TEXT_OF(symbol) #symbol
#define EXPANDED(symbol) TEXT_OF(symbol)
#define CHECK_NAME(member, symbol, parameters) EXPECT_EQ(std::string(#symbol), EXPANDED(symbol));

TEST(Declarations, NameNoSymbolThatHasBeenReplaced) {
  MINNOW_DRIVER_CALLS(CHECK_NAME)
  MINNOW_BLAS_CALLS(CHECK_NAME)
  EACH_NVML_CALL(CHECK_NAME)
}

static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kBlasOutOfMemory == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(kIntegratedAttribute == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(kMajorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kMinorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kSharedOptInAttribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
static_assert(kKernelSharedAttribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
static_assert(kThreadLocalCapture == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(kBlasDefaultMath == CUBLAS_DEFAULT_MATH &&
              kBlasTf32Math == CUBLAS_TF32_TENSOR_OP_MATH);
static_assert(kBlasPlain == CUBLAS_OP_N && kBlasTransposed == CUBLAS_OP_T);

TEST(Declarations, HaveTheKeysOfALaunch) {
  EXPECT_EQ(reinterpret_cast<void*>(kArgumentKey), CU_LAUNCH_PARAM_BUFFER_POINTER);
  EXPECT_EQ(reinterpret_cast<void*>(kArgumentSizeKey), CU_LAUNCH_PARAM_BUFFER_SIZE);
  EXPECT_EQ(nullptr, CU_LAUNCH_PARAM_END);
}

}  // namespace
