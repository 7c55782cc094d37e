#include "machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "ledger.h"
#include "rules.h"

namespace sim {
namespace {

std::vector<std::string> split(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, ',');) parts.push_back(part);
  return parts;
}

// The GPU that one entry of CUDA_VISIBLE_DEVICES names, or null.
const Gpu* find_gpu(const std::vector<Gpu>& gpus, const std::string& entry, bool by_uuid) {
  if (by_uuid) {
    const auto matches = [&entry](const Gpu& gpu) { return gpu.uuid().rfind(entry, 0) == 0; };
    if (std::count_if(gpus.begin(), gpus.end(), matches) != 1) return nullptr;
    return &*std::find_if(gpus.begin(), gpus.end(), matches);
  }
  char* end = nullptr;
  const unsigned long index = std::strtoul(entry.c_str(), &end, 10);
  return end != entry.c_str() && index < gpus.size() ? &gpus[index] : nullptr;
}

}  // namespace

int Gpu::shared_bytes() const {
  if (capability < 80) return (capability < 70 ? 48 : capability == 75 ? 64 : 96) * 1024;
  return (capability / 10 == 9 || capability / 10 == 10 ? 227 : capability == 80 ? 163 : 99) * 1024;
}

std::string Gpu::name() const {
  return "Simulated GPU " + std::to_string(capability / 10) + "." + std::to_string(capability % 10);
}

std::string Gpu::uuid() const {
  char text[64];
  std::snprintf(text, sizeof text, "GPU-%02x5e1f00-0000-4000-8000-0000000000%02x", 0xa0 + slot,
                slot);
  return text;
}

int driver_version() { return std::stoi(setting("CUDA_SIM_DRIVER", "13000")); }

// Each GPU is "MIB:CAPABILITY", as "4096:86", with ":exclusive" for one process at a time,
// ":integrated" for a GPU in the computer's memory, and
// ":overcommits" for a driver that never refuses memory.
std::vector<Gpu> installed_gpus() {
  std::vector<Gpu> gpus;
  for (const std::string& entry : split(setting("CUDA_SIM_CARDS", "4096:86"))) {
    std::size_t mebibytes = 0;
    int capability = 0;
    require(std::sscanf(entry.c_str(), "%zu:%d", &mebibytes, &capability) == 2,
            "CUDA_SIM_CARDS must be like 4096:86,2048:61");
    gpus.push_back({static_cast<int>(gpus.size()), mebibytes << 20U, capability,
                    entry.find(":exclusive") != std::string::npos,
                    entry.find(":overcommits") != std::string::npos,
                    entry.find(":integrated") != std::string::npos});
  }
  return gpus;
}

std::vector<Gpu> visible_gpus() {
  std::vector<Gpu> gpus = installed_gpus();
  if (setting("CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
    std::stable_sort(gpus.begin(), gpus.end(),
                     [](const Gpu& a, const Gpu& b) { return a.capability > b.capability; });
  }
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return gpus;
  std::vector<Gpu> visible;
  for (const std::string& entry : split(chosen)) {
    const Gpu* gpu = find_gpu(gpus, entry, std::string(chosen).rfind("GPU-", 0) == 0);
    if (gpu == nullptr) break;
    const auto repeats = [gpu](const Gpu& other) { return other.slot == gpu->slot; };
    if (std::any_of(visible.begin(), visible.end(), repeats)) return {};
    visible.push_back(*gpu);
  }
  return visible;
}

std::vector<Holding> holdings(const Gpu& gpu) {
  const Ledger ledger;
  std::vector<Holding> found;
  for (const Ledger::Row& row : ledger.rows) {
    if (row.slot == gpu.slot) found.push_back(row.holding);
  }
  return found;
}

std::size_t used_bytes(const Gpu& gpu) {
  std::size_t used = 0;
  for (const Holding& holding : holdings(gpu)) used += holding.bytes;
  return neighbour_has_come ? gpu.bytes : used;
}

bool take_memory(const Gpu& gpu, std::size_t bytes) {
  Ledger ledger;
  std::size_t used = 0;
  for (const Ledger::Row& row : ledger.rows) used += row.slot == gpu.slot ? row.holding.bytes : 0;
  std::size_t& own = ledger.own_bytes(gpu.slot);
  if (neighbour_has_come || bytes > gpu.bytes - used || (gpu.exclusive && used > own)) return false;
  own += bytes;
  ledger.save();
  return true;
}

void give_memory(const Gpu& gpu, std::size_t bytes) {
  Ledger ledger;
  ledger.own_bytes(gpu.slot) -= bytes;
  ledger.save();
}

}  // namespace sim
