// The CPU kernels: one source (kernels/*.inc), compiled once for each instruction set.
#pragma once

// A function first defined inside a target region would leak wide instructions into the rest of
// the engine, so every header that the kernels use is included here, ahead of the regions.
#include <algorithm>
#include <array>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/compiler.h"
#include "core/threads.h"
#include "device/ops.h"

// GCC has this from version 9.
#if !defined(__clang__) && __GNUC__ < 9
#define __builtin_convertvector(vector, To)                          \
  ({                                                                 \
    const auto from = (vector);                                      \
    To to{};                                                         \
    for (int lane = 0; lane < kLanes; ++lane) to[lane] = from[lane]; \
    to;                                                              \
  })
#endif

namespace minnow::cpu {

struct Context {
  int threads;
  Step step;
};

template <class T>
T* host(DevicePtr<T> pointer) {
  return reinterpret_cast<T*>(pointer.address);  // NOLINT(performance-no-int-to-ptr)
}

// Vectors don't speed these up, so every instruction set shares them.
void run(const op::Scan& o, const Context& context);
void run(const op::Argsort& o, const Context& context);

using RunFunction = void (*)(const Op& operation, const Context& context);

void run_baseline(const Op& operation, const Context& context);
#if defined(__x86_64__)
void run_avx2(const Op& operation, const Context& context);
void run_avx512(const Op& operation, const Context& context);
#endif

}  // namespace minnow::cpu
