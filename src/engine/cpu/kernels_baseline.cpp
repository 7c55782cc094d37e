// Four lanes, which the compiler maps to SSE2 or NEON.
#include "cpu/kernels.h"

namespace minnow::cpu {
namespace {

constexpr int kLanes = 4;
#if defined(__aarch64__)
// NEON has 32 registers, as AVX-512 has, where SSE2 has 16.
constexpr int kTileRows = 8;
constexpr int kPanelVectors = 4;
#else
constexpr int kTileRows = 4;
constexpr int kPanelVectors = 2;
#endif
using Vec = float __attribute__((vector_size(16)));

MINNOW_INLINE Vec load_first(const float* from, int count) {
  return Vec{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

MINNOW_INLINE void store_first(float* to, int count, Vec value) {
  if (count > 0) to[0] = value[0];
  if (count > 1) to[1] = value[1];
  if (count > 2) to[2] = value[2];
}

MINNOW_INLINE unsigned nonzero_lanes(Vec x) {
  const auto bits = (x != 0.0F) & decltype(x != 0.0F){1, 2, 4, 8};
  return static_cast<unsigned>(bits[0] | bits[1] | bits[2] | bits[3]);
}

MINNOW_INLINE Vec root(Vec x) {
#if defined(__x86_64__)
  return _mm_sqrt_ps(x);
#else
  return Vec{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
#endif
}

#include "cpu/kernels/all.inc"

}  // namespace

void run_baseline(const Op& operation, const Context& context) {
  std::visit([&context](const auto& concrete) { run(concrete, context); }, operation);
}

}  // namespace minnow::cpu
