// Opens the driver when it is first needed, and turns its statuses into errors.
#pragma once

#include <optional>
#include <string>

#include "core/error.h"
#include "core/platform.h"
#include "cuda/api.h"

namespace minnow::cuda {

// Whether the driver's library is there, even if it is broken. This does not start CUDA.
bool has_driver();

// Starts CUDA in this process, or throws the reason why it can't.
const Driver& driver();

// Whether CUDA has been started in this very process.
bool started();
// Whether it was started before this process was forked. Nothing of it may be touched then.
bool inherited();

// Of a driver that has been started. Without GPUs, it takes no further calls.
bool has_gpus();
// The value of CUDA_VISIBLE_DEVICES that it read.
std::optional<std::string> visible_devices_at_start();

// The newest CUDA that the driver supports, as 1000 * major + 10 * minor.
int driver_version();
std::string version_text(int version);

// The file that the driver was loaded from, or "".
std::string driver_path();

// Throws for a GPU that is too old. The compute capability is such as 86.
void require_kernels_for(int capability);

// Fills in a function of a library that is open. False if the library lacks it.
template <class Signature>
bool find_function(void* library, Symbol<Signature>& function) {
  function.unchecked =
      reinterpret_cast<Signature*>(platform::find_symbol(library, function.symbol));
  return function.unchecked != nullptr;
}

// For a list of calls, where there are a `library`, its `table`, and a name that may be `missing`.
#define MINNOW_BIND(member, symbol, parameters) \
  if (!find_function(library, table.member)) missing = #symbol;

inline constexpr const char* kGpuIsFull =
    "The GPU has run out of memory.\nOther programs may hold it: see `nvidia-smi`.";

Error driver_error(const char* symbol, Status status);

// Calls the driver, and throws if it fails.
template <class Signature, class... Arguments>
void call(const Symbol<Signature>& function, Arguments... arguments) {
  const Status status = function.unchecked(arguments...);
  if (status != 0) throw driver_error(function.symbol, status);
}

}  // namespace minnow::cuda
