// Runs a kernel's threads on the host, and checks and counts what they do.
#pragma once

#include "counts.h"
#include "ptx/program.h"

namespace sim {
struct Context;
}

namespace sim::ptx {

struct Pair {
  unsigned x, y;
};

struct Launch {
  const Context* context;
  const Kernel* kernel;
  std::vector<char> argument;
  Pair grid, block;
  unsigned layers;  // of the grid, along z
  std::size_t shared_bytes;
  bool backwards;  // the order of blocks and warps, which must not matter
};

// Adds to `counts`, and returns the cycles that the slowest GPU would need, roughly.
double run(const Launch& launch, KernelCounts& counts);

// That GPU has three multiprocessors, and each starts four warp instructions in a cycle.
inline constexpr double kInstructionsPerCycle = 12;

}  // namespace sim::ptx
