// Checks one device against another, an operation at a time.
#pragma once

#include <map>
#include <string>

#include "device/device.h"
#include "nn/model.h"

namespace minnow {

// By the name of each operation, element-wise function and reduction: the largest relative distance
// between its results on two devices, which run it from the same memory.
using DeviceErrors = std::map<std::string, double>;

// Those names, in order.
std::vector<std::string> verified_names();

// For each operation of a training step of `model` on random values.
void compare_devices(Device& reference, Device& candidate, const Model& model, Index rows,
                     DeviceErrors& errors);

// For each primitive on its own.
void compare_primitives(Device& reference, Device& candidate, DeviceErrors& errors);

}  // namespace minnow
