// Loads PTX, on its own or from a fatbin, judges whether the GPU could run it, and launches it.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>

#include "ptx/launch.h"
#include "state.h"

using namespace sim;

namespace {

struct Module : Object {
  std::map<std::string, ptx::Kernel> kernels;
};

struct Function : Object {
  const Module* module = nullptr;
  const ptx::Kernel* kernel = nullptr;
  unsigned most_shared_bytes = 48 * 1024;
};

std::uint64_t launches_made = 0;

template <class T>
T read(const char* bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

// PTX runs on any later GPU, if the driver is at least as new as the toolkit.
CUresult compile(const char* text, int capability) {
  const char* header = std::strstr(text, ".version");
  int major = 0;
  int minor = 0;
  int target = 0;
  if (header == nullptr ||
      std::sscanf(header, ".version %d.%d .target sm_%d", &major, &minor, &target) != 3) {
    return CUDA_ERROR_INVALID_IMAGE;
  }
  // PTX 8 came with CUDA 12, and PTX 9 with CUDA 13.
  if ((major + 4) * 1000 + minor * 10 > driver_version()) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (target > capability) return CUDA_ERROR_INVALID_PTX;
  return CUDA_SUCCESS;
}

// Machine code runs on its own major version from its minor up. The simulator runs the fatbin's PTX
// in its place.
CUresult open_fatbin(const char* fatbin, int capability, const char*& text) {
  constexpr std::uint16_t kPtx = 1;
  require(reinterpret_cast<std::uintptr_t>(fatbin) % 8 == 0, "a misaligned fatbin");
  bool native = false;
  const char* entry = fatbin + read<std::uint16_t>(fatbin, 6);
  for (const char* end = entry + read<std::uint64_t>(fatbin, 8); entry < end;) {
    const char* payload = entry + read<std::uint32_t>(entry, 4);
    const auto target = static_cast<int>(read<std::uint32_t>(entry, 28));
    if (read<std::uint16_t>(entry, 0) == kPtx) {
      text = payload;
    } else {
      native = native || (target / 10 == capability / 10 && target <= capability);
    }
    entry = payload + read<std::uint64_t>(entry, 8);
  }
  require(text != fatbin, "a fatbin without PTX, which is not simulated");
  const CUresult status = native ? CUDA_SUCCESS : compile(text, capability);
  return status == CUDA_ERROR_INVALID_PTX ? CUDA_ERROR_NO_BINARY_FOR_GPU : status;
}

// Only in this form does the driver learn the size that the host believes in. It is copied at once.
std::vector<char> copy_argument(void** parameters, void** extra) {
  require(parameters == nullptr && extra != nullptr && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END,
          "a launch that does not give its argument's size");
  const auto* first = static_cast<const char*>(extra[1]);
  return {first, first + *static_cast<const std::size_t*>(extra[3])};
}

}  // namespace

SIM_EXPORT CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  SIM_TRY(enter_context("cuModuleLoadData"));
  const auto* text = static_cast<const char*>(image);
  const int capability = current().gpu.capability;
  const bool is_fatbin = read<std::uint32_t>(text, 0) == 0xBA55ED50;
  SIM_TRY(is_fatbin ? open_fatbin(text, capability, text) : compile(text, capability));
  const std::chrono::duration<double> compiling(std::stod(setting("CUDA_SIM_JIT", "0")));
  std::this_thread::sleep_for(compiling);
  auto* module = make<Module>();
  module->kernels = ptx::parse(text);
  *handle = reinterpret_cast<CUmodule>(module);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuModuleUnload(CUmodule handle) {
  const CUresult status = enter_release("cuModuleUnload");
  auto& module = use<Module>(handle);
  module.alive = false;
  module.kernels.clear();
  for (Object* object : current().objects) {
    const auto* function = dynamic_cast<Function*>(object);
    if (function != nullptr && function->module == &module) object->alive = false;
  }
  return status;
}

SIM_EXPORT CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  SIM_TRY(enter_context("cuModuleGetFunction"));
  const auto& kernels = use<Module>(module).kernels;
  const auto found = kernels.find(name);
  if (found == kernels.end()) return CUDA_ERROR_NOT_FOUND;
  require(found->second.argument_bytes <= 4096, "an argument of more than 4096 bytes");
  auto* function = make<Function>();
  function->module = &use<Module>(module);
  function->kernel = &found->second;
  *handle = reinterpret_cast<CUfunction>(function);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
  SIM_TRY(enter_context("cuFuncSetAttribute"));
  require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          "an attribute that is not simulated");
  require(value <= current().gpu.shared_bytes(), "more shared memory than the GPU has");
  use<Function>(handle).most_shared_bytes = static_cast<unsigned>(value);
  return CUDA_SUCCESS;
}

// The other limits are those of the oldest GPU.
SIM_EXPORT CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** parameters, void** extra) {
  SIM_TRY(enter_context("cuLaunchKernel"));
  const auto& function = use<Function>(handle);
  require(grid_x > 0 && grid_y > 0 && grid_z > 0 && block_x > 0 && block_y > 0,
          "an empty grid or block");
  require(grid_x <= 2147483647 && grid_y <= 65535 && grid_z <= 65535, "a grid beyond its limits");
  require(block_z == 1, "a launch of a form that is not simulated");
  require(std::uint64_t{block_x} * block_y <= function.kernel->most_threads,
          "a block beyond its kernel's launch bounds");
  require(shared_bytes <= function.most_shared_bytes,
          "more than 48 KiB of shared memory without opting in");
  const ptx::Launch launch{
      &current(),       function.kernel,         copy_argument(parameters, extra),
      {grid_x, grid_y}, {block_x, block_y},      grid_z,
      shared_bytes,     ++launches_made % 2 == 0};
  require(launch.argument.size() == function.kernel->argument_bytes,
          "nvcc and the host disagree on an argument's size");
  use<Stream>(stream).push_kernel([launch, &function, &context = current()] {
    require(function.alive, "a module unloaded with its kernels still queued");
    watch(context, ptx::run(launch, driver().kernel_counts[launch.kernel->name]));
  });
  return CUDA_SUCCESS;
}
