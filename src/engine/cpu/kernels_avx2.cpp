#include "cpu/kernels.h"

#if defined(__x86_64__)

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

namespace minnow::cpu {
namespace {

constexpr int kLanes = 8;
constexpr int kTileRows = 6;
constexpr int kPanelVectors = 2;
using Vec = float __attribute__((vector_size(32)));

MINNOW_INLINE __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

MINNOW_INLINE Vec load_first(const float* from, int count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}

// A masked store takes some forty micro-operations on AMD's Zen 1 to 3.
MINNOW_INLINE void store_first(float* to, int count, Vec value) {
  __m128 rest = _mm256_castps256_ps128(value);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(value, 1);
    to += 4;
  }
  if ((count & 2) != 0) {
    std::memcpy(to, &rest, 2 * sizeof(float));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if ((count & 1) != 0) *to = rest[0];
}

MINNOW_INLINE unsigned nonzero_lanes(Vec x) {
  return static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(x, Vec{}, _CMP_NEQ_UQ)));
}

MINNOW_INLINE Vec root(Vec x) { return _mm256_sqrt_ps(x); }

#include "cpu/kernels/all.inc"

}  // namespace
}  // namespace minnow::cpu

#if defined(__clang__)
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

void minnow::cpu::run_avx2(const Op& operation, const Context& context) {
  std::visit([&context](const auto& concrete) { run(concrete, context); }, operation);
}

#endif
