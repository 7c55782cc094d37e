// What the operations of one step share.
#pragma once

#include <cstdint>

#include "memory/device_ptr.h"

namespace minnow {

// What changes from one run of a list of operations to the next.
struct Step {
  std::uint64_t number = 0;  // of steps that the model has taken before
  float learning_rate = 0;
  float corrected_rate = 0;  // the same with Adam's bias correction
  float gradient_limit = 0;
  Index first_row = 0;  // within the whole batch, when that is split
};

// The first sign of divergence. While it is set, operations that change the model do nothing.
struct Fault {
  enum Cause : std::uint64_t { none, loss, gradient, statistics };
  Cause cause = none;
  std::uint64_t step = 0;
};
using FaultPtr = DevicePtr<Fault>;

// Memory that an operation may use as it likes. It holds nothing before or after.
struct Scratch {
  Floats at;
  Index count = 0;
};

}  // namespace minnow
