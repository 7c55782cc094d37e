#include "cuda/readings.h"

#include <climits>

#include "cuda/libraries.h"
#include "cuda/search.h"

namespace minnow::cuda {
namespace {

// Whether a call succeeded. An older NVML may lack it, which costs only that value.
template <class Signature, class... Arguments>
bool ask(const Symbol<Signature>& function, Arguments... arguments) {
  return function.unchecked != nullptr && function.unchecked(arguments...) == 0;
}

bool open_nvml(Nvml& api) {
  void* library = open_first(nvml_candidates()).handle;
  if (library == nullptr) return false;
#define MINNOW_FIND(member, symbol, parameters) find_function(library, api.member);
  MINNOW_NVML_CALLS(MINNOW_FIND)
#undef MINNOW_FIND
  return ask(api.init);
}

// The list can grow between the call that sizes it and the one that fills it.
std::vector<Reading::Process> read_processes(const Nvml& api, Handle device) {
  constexpr int kMostTries = 8;
  constexpr unsigned kSlack = 8;
  std::vector<NvmlProcess> records;
  unsigned count = 0;
  Status status = kNvmlTooSmall;
  for (int tries = 0; tries < kMostTries && status == kNvmlTooSmall; ++tries) {
    count += kSlack;
    records.resize(count);
    status = api.processes.unchecked(device, &count, records.data());
  }
  std::vector<Reading::Process> processes;
  for (unsigned i = 0; status == 0 && i < count; ++i) {
    const bool known = records[i].bytes != ULLONG_MAX;
    processes.push_back(
        {static_cast<double>(records[i].id), known ? static_cast<double>(records[i].bytes) : NAN});
  }
  return processes;
}

// Or null.
Handle find_device(const Nvml& api, const std::string& uuid) {
  Handle device = nullptr;
  // CUDA gives the same digits for a MIG instance, which NVML knows under another prefix.
  const bool found = ask(api.device_by_uuid, uuid.c_str(), &device) ||
                     ask(api.device_by_uuid, ("MIG" + uuid.substr(3)).c_str(), &device);
  return found ? device : nullptr;
}

Reading read_gpu(const Nvml& api, const std::string& uuid) {
  Reading reading;
  Handle device = find_device(api, uuid);
  if (device == nullptr) return reading;
  unsigned value = 0;
  if (ask(api.index, device, &value)) reading.index = value;
  if (ask(api.temperature, device, 0, &value)) reading.celsius = value;
  if (ask(api.power, device, &value)) reading.watts = value / 1000.0;
  if (NvmlLoad load{}; ask(api.load, device, &load)) reading.load_percent = load.gpu;
  if (NvmlMemory memory{}; ask(api.memory, device, &memory)) {
    reading.used_bytes = static_cast<double>(memory.used);
    reading.free_bytes = static_cast<double>(memory.free);
  }
  if (api.processes.unchecked != nullptr) reading.processes = read_processes(api, device);
  return reading;
}

}  // namespace

std::vector<Reading> read_gpus(const std::vector<std::string>& uuids) {
  std::vector<Reading> readings(uuids.size());
  Nvml api;
  if (uuids.empty() || !open_nvml(api)) return readings;
  for (std::size_t i = 0; i < uuids.size(); ++i) readings[i] = read_gpu(api, uuids[i]);
  ask(api.shut_down);
  return readings;
}

MemoryGauge::MemoryGauge(const std::string& uuid)
    : is_open_(open_nvml(api_)), device_(is_open_ ? find_device(api_, uuid) : nullptr) {}

MemoryGauge::~MemoryGauge() {
  if (is_open_ && !inherited()) ask(api_.shut_down);
}

std::size_t MemoryGauge::free_bytes() const {
  NvmlMemory memory{};
  return device_ != nullptr && ask(api_.memory, device_, &memory) ? memory.free : SIZE_MAX;
}

std::string driver_release() {
  Nvml api;
  if (!open_nvml(api)) return "";
  char text[80] = {};
  ask(api.driver_version, text, unsigned{sizeof text - 1});
  ask(api.shut_down);
  return text;
}

}  // namespace minnow::cuda
