// The GPUs that the driver shows to this process.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace minnow::cuda {

// What a block can have on any GPU, without asking.
inline constexpr int kPlainSharedBytes = 48 << 10;

struct Gpu {
  int handle;
  std::string description;
  std::size_t memory_bytes;
  int capability;            // 10 * major + minor
  std::size_t shared_bytes;  // the most that a block can have
  bool is_integrated;        // it shares the computer's memory
  std::string uuid;
  std::string bus_id;
};

// In the driver's order. This starts CUDA but makes no context, so a busy GPU is listed too.
std::vector<Gpu> list_gpus();

}  // namespace minnow::cuda
