// Memory, loops and reductions within one block of the fused kernel. No sum's order depends on the
// number of threads, so a model's result does not depend on its neighbours in a launch.
#pragma once

#include "cuda/kernels/hardware.cuh"

namespace minnow::cuda::block {

// All that is counted here fits in shared memory, and a GPU divides 32 bits much faster than 64.
using Index = int;

// Floats are in shared memory. Totals and the fault are in the GPU's ordinary memory.
MINNOW_INLINE float* start_of(Floats pointer) {
  return shared_at(static_cast<unsigned>(pointer.address));
}

MINNOW_INLINE float load(Floats pointer, Index i) { return start_of(pointer)[i]; }
MINNOW_INLINE void store(Floats pointer, Index i, float value) { start_of(pointer)[i] = value; }

MINNOW_INLINE double load(Doubles pointer, Index i) { return cuda::load(pointer, i); }
MINNOW_INLINE void store(Doubles pointer, Index i, double value) { cuda::store(pointer, i, value); }
MINNOW_INLINE Fault load(FaultPtr pointer, Index i) { return cuda::load(pointer, i); }

template <class Body>
MINNOW_INLINE void for_elements(Index count, const Body& body) {
  for (Index i = threadIdx.x; i < count; i += blockDim.x) body(i);
}

// The lanes of a matrix's row are neighbours within a warp.
template <class T, class Combine>
MINNOW_INLINE T combine_lanes(T value, unsigned lanes, const Combine& combine) {
  for (unsigned mask = lanes / 2; mask > 0; mask /= 2)
    value = combine(value, exchange(value, mask));
  return value;
}

// Combines `start` with the values of the lanes before this one.
template <class T, class Combine>
MINNOW_INLINE T combine_earlier_lanes(T start, T value, unsigned lanes, const Combine& combine) {
  for (unsigned mask = 1; mask < lanes; mask *= 2) {
    const T other = exchange(value, mask);
    if ((threadIdx.x & mask) != 0) start = combine(start, other);
    value = combine(value, other);
  }
  return start;
}

#include "cuda/kernels/elements.inc"
#include "cuda/kernels/row.inc"

// Calls body(row) from every thread of each warp that has a row. A row gets as many lanes as share
// out the largest block.
template <class Body>
MINNOW_INLINE void for_rows(Index rows, Index columns, const Body& body) {
  const int bits = min(min(bits_to_count(kWarpThreads), bits_to_count(columns)),
                       max(bits_to_count(kBlockThreads) - bits_to_count(rows), 0));
  const unsigned lanes = 1U << bits;
  const Index leader = threadIdx.x / kWarpThreads * kWarpThreads >> bits;
  MINNOW_ROLLED
  for (Index first = 0; first + leader < rows; first += blockDim.x >> bits) {
    const Index row = first + (threadIdx.x >> bits);
    body(Row{row, row * columns, row < rows ? columns : 0, threadIdx.x & (lanes - 1), lanes});
  }
}

}  // namespace minnow::cuda::block
