#include "cuda/gpus.h"

#include <algorithm>

#include "cuda/libraries.h"

namespace minnow::cuda {
namespace {

// As nvidia-smi writes it.
std::string uuid_text(const Uuid& uuid) {
  constexpr const char* kDigits = "0123456789abcdef";
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += {kDigits[uuid.bytes[i] / 16], kDigits[uuid.bytes[i] % 16]};
  }
  return text;
}

Gpu describe(const Driver& api, int ordinal) {
  constexpr int kTextBytes = 256;
  Gpu gpu{};
  call(api.device, &gpu.handle, ordinal);
  const auto text = [&gpu](const auto& function) {
    char bytes[kTextBytes] = {};
    call(function, bytes, kTextBytes - 1, gpu.handle);
    return std::string(bytes);
  };
  const auto attribute = [&](int which) {
    int value = 0;
    call(api.device_attribute, &value, which, gpu.handle);
    return value;
  };
  gpu.description = text(api.device_name);
  gpu.bus_id = text(api.device_bus_id);
  gpu.capability = 10 * attribute(kMajorAttribute) + attribute(kMinorAttribute);
  gpu.shared_bytes =
      static_cast<std::size_t>(std::max(kPlainSharedBytes, attribute(kSharedOptInAttribute)));
  gpu.is_integrated = attribute(kIntegratedAttribute) != 0;
  call(api.device_memory, &gpu.memory_bytes, gpu.handle);
  Uuid uuid{};
  call(api.device_uuid, &uuid, gpu.handle);
  gpu.uuid = uuid_text(uuid);
  return gpu;
}

}  // namespace

std::vector<Gpu> list_gpus() {
  const Driver& api = driver();
  int count = 0;
  if (has_gpus()) call(api.device_count, &count);
  std::vector<Gpu> gpus;
  gpus.reserve(static_cast<std::size_t>(count));
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.push_back(describe(api, ordinal));
  return gpus;
}

}  // namespace minnow::cuda
