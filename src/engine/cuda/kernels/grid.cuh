// Loops and reductions over a whole grid. Every loop strides over the grid, so a grid of
// any size covers any shape. Threads next to each other touch floats next to each other.
#pragma once

#include "cuda/kernels/hardware.cuh"

namespace minnow::cuda::grid {

// Calls body(i) for each element. The block is one row of threads.
template <class Body>
MINNOW_INLINE void for_elements(Index count, const Body& body) {
  const Index stride = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}

template <class Body>
MINNOW_INLINE void for_items(const Slice& slice, const Body& body) {
  for_elements(slice.items, [&](Index i) { body(slice.first_item + i); });
}

// Calls body(row, column) for the slice's steps, which go through a rectangle by rows.
template <class Body>
MINNOW_INLINE void for_steps(const Slice& slice, int rows, int columns, const Body& body) {
  if (rows <= 0 || columns <= 0) return;
  const auto first = static_cast<int>(slice.first_step);
  int row = first / columns;
  int column = first % columns;
  for (auto left = static_cast<int>(slice.end_step) - first; left > 0 && row < rows; --left) {
    body(row, column);
    if (++column < columns) continue;
    column = 0;
    ++row;
  }
}

// What the launch before has left in `results`, or `start` if there was none.
MINNOW_INLINE float resumed(const Slice& slice, Floats results, Index i, float start) {
  return slice.first_step > 0 && given(results) ? load(results, i) : start;
}

// Combines the values of `lanes` threads, a power of two that lie `stride` apart, and gives each of
// them the result. The tree is fixed, so the result repeats. The whole block must call this.
template <class T, class Combine>
MINNOW_INLINE T reduce_threads(T value, unsigned lane, unsigned lanes, unsigned stride,
                               const Combine& combine) {
  if (lanes == 1) return value;
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  store_shared(self, value);
  barrier();
  for (unsigned half = lanes / 2; half > 0; half /= 2) {
    if (lane < half) {
      value = combine(value, load_shared<T>(self + half * stride));
      store_shared(self, value);
    }
    barrier();
  }
  const T result = load_shared<T>(self - lane * stride);
  barrier();
  return result;
}

// The lanes of a matrix's row are one row of the block's threads.
template <class T, class Combine>
MINNOW_INLINE T combine_lanes(T value, unsigned lanes, const Combine& combine) {
  return reduce_threads(value, threadIdx.x, lanes, 1, combine);
}

// Combines `start` with the values of the lanes before this one.
template <class T, class Combine>
MINNOW_INLINE T combine_earlier_lanes(T start, T value, unsigned lanes, const Combine& combine) {
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned mask = 1; mask < lanes; mask *= 2) {
    store_shared(self, value);
    barrier();
    const T other = load_shared<T>(self ^ mask);
    barrier();
    if ((threadIdx.x & mask) != 0) start = combine(start, other);
    value = combine(value, other);
  }
  return start;
}

#include "cuda/kernels/elements.inc"
#include "cuda/kernels/row.inc"

// Calls body(row) from every thread of the block, so `body` may reduce.
template <class Body>
MINNOW_INLINE void for_rows(Index rows, Index columns, const Body& body) {
  const Index stride = Index{gridDim.x} * blockDim.y;
  for (Index first = Index{blockIdx.x} * blockDim.y; first < rows; first += stride) {
    const Index row = first + threadIdx.y;
    body(Row{row, row * columns, row < rows ? columns : 0, threadIdx.x, blockDim.x});
  }
}

}  // namespace minnow::cuda::grid
