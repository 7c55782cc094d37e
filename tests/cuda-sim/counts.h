// What a process has asked of the simulated cards.
#pragma once

#include <cstdint>

namespace sim {

struct Counts {
  std::uint64_t launches, products;  // of our kernels, and of cuBLAS
  std::uint64_t waits;               // for a stream or an event
  std::uint64_t allocations;         // on a card, or pinned
  std::uint64_t uploaded, downloaded;
};

// The driver exports this under the name "cuda_sim_counts".
using ReadCounts = void (*)(Counts* counts);

}  // namespace sim
