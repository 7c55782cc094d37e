// What a process has asked of the simulated GPUs.
#pragma once

#include <cstdint>

namespace sim {

struct Counts {
  std::uint64_t launches, matmuls;     // of our kernels, and of cuBLAS
  std::uint64_t waits;                 // for a stream or an event
  std::uint64_t allocations;           // on a GPU, or pinned
  std::uint64_t uploaded, downloaded;  // bytes
  std::uint64_t uploads;
  std::uint64_t graph_launches;  // whose kernels and matmuls count above as well
  std::uint64_t queueing_calls;  // those that put work on a stream, where a graph takes one
};

// Of the launches of one kernel that have run.
struct KernelCounts {
  std::uint64_t launches;
  std::uint64_t instructions, fmas;          // each counts once for a warp
  std::uint64_t global_bytes, shared_bytes;  // loaded and stored, by each thread
};

// The driver exports these as "cuda_sim_counts" and "cuda_sim_kernel_counts".
using ReadCounts = void (*)(Counts* counts);
using ReadKernelCounts = void (*)(const char* kernel, KernelCounts* counts);

}  // namespace sim
