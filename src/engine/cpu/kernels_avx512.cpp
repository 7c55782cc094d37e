#include "cpu/kernels.h"

#if defined(__x86_64__)

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx2,fma"))), \
                             apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,avx2,fma")
#endif

namespace minnow::cpu {
namespace {

constexpr int kLanes = 16;
constexpr int kTileRows = 8;
constexpr int kPanelVectors = 4;
using Vec = float __attribute__((vector_size(64)));

MINNOW_INLINE __mmask16 first_lanes(int count) { return static_cast<__mmask16>((1U << count) - 1); }

MINNOW_INLINE Vec load_first(const float* from, int count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

MINNOW_INLINE void store_first(float* to, int count, Vec value) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

MINNOW_INLINE unsigned nonzero_lanes(Vec x) { return _mm512_cmp_ps_mask(x, Vec{}, _CMP_NEQ_UQ); }

// The unmasked form draws a false "uninitialized" warning from g++ 12.
MINNOW_INLINE Vec root(Vec x) { return _mm512_maskz_sqrt_ps(first_lanes(kLanes), x); }

#include "cpu/kernels/all.inc"

}  // namespace
}  // namespace minnow::cpu

#if defined(__clang__)
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

void minnow::cpu::run_avx512(const Op& operation, const Context& context) {
  std::visit([&context](const auto& concrete) { run(concrete, context); }, operation);
}

#endif
