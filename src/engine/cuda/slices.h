// Cuts work into launches that are short enough for a display's watchdog, which resets the driver
// after 2 s. An operation that spreads evenly over its operands needs no cutting: the size of a
// GPU's memory bounds it.
#pragma once

#include <algorithm>

#include "cuda/kernel_list.h"

namespace minnow::cuda {

// By calculation, the slowest GPU takes a few tenths of a second for either.
struct LaunchLimits {
  Index instructions = 10'000'000'000;    // of all threads
  Index thread_instructions = 1'000'000;  // of one
  // With fewer, a thread for each element keeps more of the GPU busy than one for each bundle.
  Index least_bundled_elements = Index{1} << 16;
};

// cuBLAS keeps a GPU far busier than the limits assume.
inline constexpr Index kBlasTermsForInstruction = 4;

struct Work {
  Index items, steps;
  Index step_instructions;  // for each thread, roughly
  Index item_threads = 1;
};

// How many things of that `cost` the `budget` pays for: at least one, and no more than there are.
constexpr Index fitting(Index budget, Index cost, Index count) {
  return std::max<Index>(std::min(budget / cost, count), 1);
}

// Of all threads, with the idle ones of the last warp.
inline Index instructions_in(const Work& work, const Slice& slice) {
  return round_up(slice.items * work.item_threads, kWarpThreads) *
         (slice.end_step - slice.first_step) * work.step_instructions;
}

template <class Body>
void for_slices(const LaunchLimits& limits, const Work& work, const Body& body) {
  const Index steps = fitting(limits.thread_instructions, work.step_instructions, work.steps);
  const Index items =
      fitting(limits.instructions, steps * work.step_instructions * work.item_threads, work.items);
  for (Index step = 0; step < work.steps; step += steps) {
    const Index end = std::min(step + steps, work.steps);
    for (Index item = 0; item < work.items; item += items) {
      body(Slice{item, std::min(items, work.items - item), step, end, end == work.steps});
    }
  }
}

}  // namespace minnow::cuda
