// The values of tensors that follow from constants alone.
#pragma once

#include <memory>

#include "device/device.h"
#include "tensor/tape.h"

namespace minnow {

// Finishes their tape and runs it. The values are row-major.
std::vector<std::vector<float>> evaluate(Device& device, const std::vector<Tensor>& tensors);

// One thread of the CPU, for a few numbers that are on the host already.
std::unique_ptr<Device> make_host_device();

}  // namespace minnow
