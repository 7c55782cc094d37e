// What NVML, the library behind nvidia-smi, knows of a GPU just now.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "cuda/api.h"

namespace minnow::cuda {

// Whatever a GPU does not report is NaN, as is everything without NVML.
struct Reading {
  struct Process {
    double id, bytes;
  };

  double index = NAN;  // nvidia-smi's, which need not be CUDA's
  double used_bytes = NAN;
  double free_bytes = NAN;
  double load_percent = NAN;
  double celsius = NAN;
  double watts = NAN;
  std::vector<Process> processes;
};

// This needs no context, and never throws for a GPU's sake.
std::vector<Reading> read_gpus(const std::vector<std::string>& uuids);

// Keeps NVML open, for a figure that is read often.
class MemoryGauge {
 public:
  explicit MemoryGauge(const std::string& uuid);
  ~MemoryGauge();
  MemoryGauge(const MemoryGauge&) = delete;
  MemoryGauge& operator=(const MemoryGauge&) = delete;

  // What all processes leave, or the largest size if that is unknown.
  [[nodiscard]] std::size_t free_bytes() const;

 private:
  Nvml api_;
  bool is_open_;
  Handle device_;
};

// Such as "580.65", or "" without NVML.
std::string driver_release();

}  // namespace minnow::cuda
