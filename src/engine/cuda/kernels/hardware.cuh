// All that the kernels use of the GPU besides the thread's indices, and the maths on its floats.
#pragma once

#include <cfloat>
#include <cmath>

#include "core/compiler.h"
#include "cuda/kernel_list.h"

#define MINNOW_KERNEL(name, argument)                                       \
  extern "C" __global__ void __launch_bounds__(kBlockThreads, kLeastBlocks) \
      minnow_##name(const ArgumentOf<Kernel::name>::Type argument)

// Keeps a loop that is seldom hot from taking registers and room in the module.
#define MINNOW_ROLLED _Pragma("unroll 1")

namespace minnow::cuda {

template <class T>
MINNOW_INLINE bool given(DevicePtr<T> pointer) {
  return pointer.address != 0;
}

template <class T>
MINNOW_INLINE T load(DevicePtr<T> pointer, Index i) {
  return reinterpret_cast<const T*>(pointer.address)[i];
}

template <class T>
MINNOW_INLINE void store(DevicePtr<T> pointer, Index i, T value) {
  reinterpret_cast<T*>(pointer.address)[i] = value;
}

// For a word that threads are meant to race on.
MINNOW_INLINE volatile std::uint64_t& racing_word(std::uint64_t address) {
  return *reinterpret_cast<volatile std::uint64_t*>(address);
}

extern __shared__ float4 shared_memory[];

template <class T>
MINNOW_INLINE T load_shared(unsigned i) {
  return reinterpret_cast<const T*>(shared_memory)[i];
}

template <class T>
MINNOW_INLINE void store_shared(unsigned i, T value) {
  reinterpret_cast<T*>(shared_memory)[i] = value;
}

// Every thread of the block must reach it.
MINNOW_INLINE void barrier() { __syncthreads(); }

// The value of the thread whose number differs by the bits of `mask`, which is below 32. Every
// thread of the block must reach it, and the block must be whole warps.
template <class T>
MINNOW_INLINE T exchange(T value, unsigned mask) {
  return __shfl_xor_sync(0xFFFFFFFFU, value, mask);
}

// Ends the launch with an error.
MINNOW_INLINE void trap() { __trap(); }

MINNOW_INLINE float root(float x) { return sqrtf(x); }
MINNOW_INLINE std::uint32_t bits_of(float x) { return __float_as_uint(x); }
MINNOW_INLINE float from_bits(std::uint32_t bits) { return __uint_as_float(bits); }

// clang-format off
#include "core/threefry.inc"
#include "core/maths.inc"
#include "core/special.inc"
#include "device/optimizers.inc"
// clang-format on

}  // namespace minnow::cuda
