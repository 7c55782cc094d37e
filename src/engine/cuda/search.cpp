#include "cuda/search.h"

#include <cstdlib>
#include <sstream>

#include "cuda/kernel_image.h"

namespace minnow::cuda {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Each is only a place to look, so one that is stale hides none of the others.
Candidates in_toolkits(Candidates toolkits, const Candidates& tails) {
  toolkits.insert(toolkits.begin(),
                  {variable("CUDA_HOME"), variable("CUDA_PATH"), kernel_image().toolkit_folder});
  Candidates paths;
  for (const std::string& toolkit : toolkits) {
    for (const std::string& tail : tails) {
      if (!toolkit.empty()) paths.push_back(toolkit + tail);
    }
  }
  return paths;
}

}  // namespace

#if defined(_WIN32)

Candidates driver_candidates() { return {"nvcuda.dll"}; }

// Drivers of the older kind of package keep it beside nvidia-smi.
Candidates nvml_candidates() {
  return {"nvml.dll", variable("ProgramW6432") + R"(\NVIDIA Corporation\NVSMI\nvml.dll)"};
}

Candidates blas_candidates(int major) {
  const std::string file = "\\cublas64_" + std::to_string(major) + ".dll";
  const std::string installed =
      variable("ProgramW6432") + R"(\NVIDIA GPU Computing Toolkit\CUDA\v)" + std::to_string(major);
  Candidates toolkits;
  for (int minor = 9; minor >= 0; --minor) {
    toolkits.push_back(installed + "." + std::to_string(minor));
  }
  // CUDA 13 has moved its libraries one folder down.
  Candidates paths = in_toolkits(toolkits, {"\\bin\\x64" + file, "\\bin" + file});
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ';');) {
    const bool is_absolute = folder.find(':') == 1 || folder.rfind("\\\\", 0) == 0;
    if (is_absolute) paths.push_back(folder + file);
  }
  return paths;
}

#else

// On WSL2, a Linux driver that was installed by mistake comes first on the search path.
Candidates driver_candidates() { return {"/usr/lib/wsl/lib/libcuda.so.1", "libcuda.so.1"}; }

Candidates nvml_candidates() { return {"/usr/lib/wsl/lib/libnvidia-ml.so.1", "libnvidia-ml.so.1"}; }

Candidates blas_candidates(int major) {
  const std::string file = "libcublas.so." + std::to_string(major);
  Candidates paths =
      in_toolkits({"/usr/local/cuda", "/usr/local/cuda-" + std::to_string(major), "/opt/cuda"},
                  {"/lib64/" + file, "/lib/" + file});
  paths.insert(paths.begin(), file);
  return paths;
}

#endif

platform::Library open_first(const Candidates& candidates) {
  platform::Library failure;
  for (const std::string& candidate : candidates) {
    platform::Library library = platform::open_library(candidate);
    if (library.handle != nullptr) return library;
    if (failure.problem.empty()) failure = library;
  }
  return failure;
}

}  // namespace minnow::cuda
