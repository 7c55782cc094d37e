#include "cuda/libraries.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "cuda/kernel_image.h"
#include "cuda/readings.h"
#include "cuda/search.h"

namespace minnow::cuda {
namespace {

// That of the PTX, and of CUDA 12.
constexpr int kOldestCapability = 50;

// Never destroyed, since CUDA must not be called while the process exits.
struct Libraries {
  std::mutex mutex;
  Driver driver;
  long starter = 0;  // the process that called cuInit
  bool ready = false;
  bool has_gpus = false;
  std::optional<std::string> visible_devices;
  int version = 0;
  std::string path;
};

Libraries& libraries() {
  static auto* const loaded = new Libraries;
  return *loaded;
}

[[noreturn]] void fail(const std::string& message) { throw Error(ErrorKind::device, message); }

// The first release of the driver for that major version of CUDA.
std::string first_driver_for(int version) { return version < 13000 ? "525" : "580"; }

[[noreturn]] void refuse_old_driver(int supported, int needed) {
  const std::string release = driver_release();
  fail("The NVIDIA driver is too old: it supports CUDA " + version_text(supported) +
       (release.empty() ? "" : " and is version " + release) + ", but minnow needs CUDA " +
       version_text(needed) + ".\nUpdate the driver to version " + first_driver_for(needed) +
       " or later." +
       (needed > 12000 ? " Or install minnow again with MINNOW_NVCC and MINNOW_CUDA_ARCHS unset."
                       : ""));
}

void* open_driver() {
  const platform::Library library = open_first(driver_candidates());
  if (library.handle != nullptr) return library.handle;
  if (library.problem.empty()) {
    fail("No NVIDIA driver was found: there is no " + driver_candidates().back() +
         ".\nInstall the driver, and check it with `nvidia-smi`.");
  }
  fail("The NVIDIA driver is there, but can't be loaded: " + library.problem +
       ".\nInstall the driver again, and check it with `nvidia-smi`.");
}

void start(Libraries& state) {
  const KernelImage image = kernel_image();
  if (image.bytes == nullptr) {
    fail(
        "minnow was installed with MINNOW_NVCC=none, so it has no GPU kernels.\n"
        "Install it again without that variable. That needs no nvcc.");
  }
  void* library = open_driver();
  Driver& table = state.driver;
  const char* missing = nullptr;
  MINNOW_DRIVER_CALLS(MINNOW_BIND)
  // This works before cuInit and on any driver, so one that is too old is never started.
  if (table.version.unchecked != nullptr) {
    state.path = platform::library_path(reinterpret_cast<void*>(table.version.unchecked));
    call(table.version, &state.version);
    const int needed = image.toolkit_version / 1000 * 1000;
    if (state.version < needed) refuse_old_driver(state.version, needed);
  }
  if (missing != nullptr) {
    fail(std::string("The NVIDIA driver lacks ") + missing + ".\nInstall the driver again.");
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (state.starter == 0 && visible != nullptr) state.visible_devices = visible;
  state.starter = platform::process_id();
  const Status status = table.init.unchecked(0);
  if (status != 0 && status != kNoDevice) throw driver_error(table.init.symbol, status);
  state.has_gpus = status == 0;
  state.ready = true;
}

// After these, a context gives nothing but errors.
bool is_fatal(Status status) {
  constexpr Status kFatal[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::find(std::begin(kFatal), std::end(kFatal), status) != std::end(kFatal);
}

std::string cause_of(Status status) {
  switch (status) {
    case kOutOfMemory: return kGpuIsFull;
    case 3:
      return "CUDA can't start in this process.\nIf it was forked after another package used the "
             "GPU, use new R sessions as workers, as with `parallel::makeCluster()`.";
    case 34:
      return "The libcuda.so.1 that was found is the CUDA Toolkit's stub, not a driver.\n"
             "Take the toolkit's `stubs` folder off LD_LIBRARY_PATH, and install the driver.";
    case 46:
      return "The GPU is busy: it takes one process at a time, or none.\n"
             "Wait for it, or use another GPU.";
    case 209:
    case 218:
    case 222:
      if (*kernel_image().architectures == '\0') {
        return "The NVIDIA driver could not compile minnow's kernels.\nIts compiler may be left "
               "over from an older driver: install the driver again.";
      }
      return std::string("minnow has no kernel for this GPU: it was built for the architectures ") +
             kernel_image().architectures +
             ".\nInstall minnow again with MINNOW_NVCC and MINNOW_CUDA_ARCHS unset, and it will "
             "suit any GPU.";
    case 221:
      return "The NVIDIA driver lacks its compiler, libnvidia-ptxjitcompiler.\n"
             "Install the whole driver. A container must be given that library too.";
    case 223:
      return "The NVIDIA driver has been told not to compile kernels.\n"
             "Unset the environment variable CUDA_DISABLE_PTX_JIT, and restart R.";
    case 803:
    case 804:
      return "The driver's library does not match its kernel module.\n"
             "That follows a driver update: restart the computer.";
    default: break;
  }
  if (is_fatal(status)) {
    return "The GPU has failed, and this process can't use it again.\n"
           "Go on with `use_device(\"CPU\")`, or save your work and restart R.";
  }
  return "The NVIDIA driver reported an error.\nWith driver 570 or later, the environment variable "
         "CUDA_LOG_FILE=stderr makes it say why.";
}

}  // namespace

bool has_driver() {
  const platform::Library library = open_first(driver_candidates());
  return library.handle != nullptr || !library.problem.empty();
}

bool started() { return libraries().starter == platform::process_id(); }

bool inherited() { return libraries().starter != 0 && !started(); }

const Driver& driver() {
  if (inherited()) {
    fail(
        "This process was forked after its parent had used the GPU, so CUDA can't work in it.\n"
        "Fork before the first use, or use new R sessions as workers, as with "
        "`parallel::makeCluster()` or `future::multisession`.");
  }
  Libraries& state = libraries();
  const std::lock_guard<std::mutex> lock(state.mutex);
  if (!state.ready) start(state);
  return state.driver;
}

bool has_gpus() { return libraries().has_gpus; }

std::optional<std::string> visible_devices_at_start() { return libraries().visible_devices; }

int driver_version() { return libraries().version; }

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string driver_path() { return libraries().path; }

void require_kernels_for(int capability) {
  if (capability >= kOldestCapability) return;
  fail(
      "minnow has no kernel for this GPU, whose compute capability is below 5.0.\n"
      "Use a GPU from 2014 or later, or the CPU.");
}

Error driver_error(const char* symbol, Status status) {
  // The toolkit's stub leaves the name unwritten.
  const char* name = nullptr;
  if (const auto read = libraries().driver.error_name.unchecked) read(status, &name);
  return {status == kOutOfMemory ? ErrorKind::out_of_memory : ErrorKind::device,
          cause_of(status) + "\n" + symbol + " gave " + (name == nullptr ? "the status" : name) +
              " (" + std::to_string(status) + ")."};
}

}  // namespace minnow::cuda
