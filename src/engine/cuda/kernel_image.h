// The kernels that this library holds: the PTX that the package ships, or nvcc's machine code.
#pragma once

namespace minnow::cuda {

struct KernelImage {
  const void* bytes = nullptr;  // null in a build for the CPU alone
  int toolkit_version = 0;      // 1000 * major + 10 * minor, as the driver counts
  // These are empty for PTX.
  const char* toolkit_folder = "";
  const char* architectures = "";
};

KernelImage kernel_image();

}  // namespace minnow::cuda
