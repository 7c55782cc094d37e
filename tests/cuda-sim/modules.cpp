// Loads nvcc's real fatbin, to judge whether a card could run it, and launches the same kernels
// built for the host.
#include <cstring>
#include <string_view>

#include "grid.h"
#include "state.h"

using namespace sim;

namespace {

struct Module : Object {
  std::string_view ptx;
};

struct Function : Object {
  const Module* module = nullptr;
  const HostKernel* kernel = nullptr;
  unsigned most_shared_bytes = 48 * 1024;
};

template <class T>
T read(const char* bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

// Machine code runs on its own major version from its minor up. PTX runs on any later card, if the
// driver is at least as new as the toolkit.
CUresult inspect(const char* fatbin, int capability, std::string_view& ptx) {
  constexpr std::uint16_t kPtx = 1;
  require(reinterpret_cast<std::uintptr_t>(fatbin) % 8 == 0, "a misaligned fatbin");
  if (read<std::uint32_t>(fatbin, 0) != 0xBA55ED50) return CUDA_ERROR_INVALID_IMAGE;
  bool native = false;
  CUresult compiled = CUDA_ERROR_NO_BINARY_FOR_GPU;
  const char* entry = fatbin + read<std::uint16_t>(fatbin, 6);
  for (const char* end = entry + read<std::uint64_t>(fatbin, 8); entry < end;) {
    const std::string_view payload(entry + read<std::uint32_t>(entry, 4),
                                   read<std::uint64_t>(entry, 8));
    const auto target = static_cast<int>(read<std::uint32_t>(entry, 28));
    if (read<std::uint16_t>(entry, 0) != kPtx) {
      native = native || (target / 10 == capability / 10 && target <= capability);
    } else {
      ptx = payload;
      // PTX 8 came with CUDA 12, and PTX 9 with CUDA 13.
      const int needed =
          (read<std::uint16_t>(entry, 26) + 4) * 1000 + read<std::uint16_t>(entry, 24) * 10;
      if (target <= capability) {
        compiled = needed <= driver_version() ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
      }
    }
    entry = payload.data() + payload.size();
  }
  return native ? CUDA_SUCCESS : compiled;
}

}  // namespace

SIM_EXPORT CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  SIM_TRY(enter_context("cuModuleLoadData"));
  std::string_view ptx;
  SIM_TRY(inspect(static_cast<const char*>(image), current().card.capability, ptx));
  auto* module = make<Module>();
  module->ptx = ptx;
  *handle = reinterpret_cast<CUmodule>(module);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuModuleUnload(CUmodule handle) {
  const CUresult status = enter_release("cuModuleUnload");
  auto& module = use<Module>(handle);
  module.alive = false;
  for (Object* object : current().objects) {
    const auto* function = dynamic_cast<Function*>(object);
    if (function != nullptr && function->module == &module) object->alive = false;
  }
  return status;
}

SIM_EXPORT CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  SIM_TRY(enter_context("cuModuleGetFunction"));
  const std::string_view ptx = use<Module>(module).ptx;
  const std::size_t declared = ptx.find(std::string(name) + "_param_0[");
  if (declared == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
  const auto kernel = host_kernels().find(name);
  require(kernel != host_kernels().end(), "the fatbin has a kernel that the simulator lacks");
  const std::size_t bytes = std::strtoul(&ptx[ptx.find('[', declared) + 1], nullptr, 10);
  require(bytes == kernel->second.argument_bytes,
          "nvcc and the host disagree on an argument's size");
  require(bytes <= 4096, "an argument of more than 4096 bytes");
  auto* function = make<Function>();
  function->module = &use<Module>(module);
  function->kernel = &kernel->second;
  *handle = reinterpret_cast<CUfunction>(function);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
  SIM_TRY(enter_context("cuFuncSetAttribute"));
  require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          "an attribute that is not simulated");
  require(value <= current().card.shared_bytes(), "more shared memory than the card has");
  use<Function>(handle).most_shared_bytes = static_cast<unsigned>(value);
  return CUDA_SUCCESS;
}

// The other limits are those of the oldest card, compute capability 6.1.
SIM_EXPORT CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** parameters, void** extra) {
  SIM_TRY(enter_context("cuLaunchKernel"));
  const auto& function = use<Function>(handle);
  require(grid_x > 0 && grid_y > 0 && block_x > 0 && block_y > 0, "an empty grid or block");
  require(grid_x <= 2147483647 && grid_y <= 65535, "a grid beyond its limits");
  require(grid_z == 1 && block_z == 1 && extra == nullptr,
          "a launch of a form that is not simulated");
  require(std::uint64_t{block_x} * block_y <= function.kernel->most_threads,
          "a block beyond its kernel's launch bounds");
  require(shared_bytes <= function.most_shared_bytes,
          "more than 48 KiB of shared memory without opting in");
  // Arguments are copied at the call.
  const auto* first = static_cast<const char*>(parameters[0]);
  const Launch launch{&current(),
                      function.kernel,
                      {first, first + function.kernel->argument_bytes},
                      {grid_x, grid_y},
                      {block_x, block_y},
                      shared_bytes,
                      ++driver().counts.launches % 2 == 0};
  use<Stream>(stream).push([launch, &function] {
    require(function.alive, "a module unloaded with its kernels still queued");
    run_grid(launch);
  });
  return CUDA_SUCCESS;
}
