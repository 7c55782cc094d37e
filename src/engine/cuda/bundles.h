// Divides a large element-wise operation into the bundles of kernels/bundles.cu.
#pragma once

#include <algorithm>
#include <optional>

#include "cuda/kernel_list.h"

namespace minnow::cuda {

// It takes the axis that leaves bundles fullest, of those along which a warp's floats still adjoin.
// Nothing if they would be under half full.
inline std::optional<Bundles> bundles_of(const op::Elementwise& o) {
  Bundles bundles{o, {}, 0, 0};
  double fullest = 0;
  Index inner = 1;
  for (int axis = 0; axis < o.rank; inner *= o.extents[axis++]) {
    bundles.places.strides[axis] = inner;
    const Index share = ceil_div(o.extents[axis], kBundle);
    const double fill = static_cast<double>(o.extents[axis]) / static_cast<double>(share);
    if (inner * share < kWarpThreads || fill < fullest) continue;
    fullest = fill;
    bundles.axis = axis;
  }
  if (2 * fullest < kBundle) return {};
  bundles.extent = o.extents[bundles.axis];
  bundles.operation.extents[bundles.axis] = ceil_div(bundles.extent, kBundle);
  return bundles;
}

// Only the registers that it uses take room.
inline unsigned bundle_shared_bytes(const op::Elementwise& o) {
  int registers = 0;
  for (int i = 0; i < o.instruction_count; ++i) {
    if (o.code[i].target == op::kPrevious) continue;
    registers = std::max(registers, o.code[i].target - op::kFirstRegister + 1);
  }
  return static_cast<unsigned>(
      bytes_of<float>(Index{kSpareBundles + registers} * kBundle * kBundleThreads));
}

}  // namespace minnow::cuda
