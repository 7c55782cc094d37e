// The simulated computer: its GPUs, and the memory that each process holds on them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace sim {

struct Gpu {
  int slot;  // its place on the bus, by which NVML counts
  std::size_t bytes;
  int capability;
  bool exclusive, overcommits, integrated;

  [[nodiscard]] int shared_bytes() const;  // of a block, after opting in
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string uuid() const;
};

// From CUDA_SIM_DRIVER.
int driver_version();

// From CUDA_SIM_CARDS, in the order of the bus.
std::vector<Gpu> installed_gpus();

// As the driver numbers them: fastest first unless CUDA_DEVICE_ORDER says otherwise, and then
// chosen by CUDA_VISIBLE_DEVICES.
std::vector<Gpu> visible_gpus();

struct Holding {
  int process;
  std::size_t bytes;
};

// Of the living processes that share the file CUDA_SIM_STATE, or of this process alone.
std::vector<Holding> holdings(const Gpu& gpu);
std::size_t used_bytes(const Gpu& gpu);

// False if the GPU has too little left, or is another process's alone.
bool take_memory(const Gpu& gpu, std::size_t bytes);
void give_memory(const Gpu& gpu, std::size_t bytes);

}  // namespace sim
