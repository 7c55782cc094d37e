#include "tensor/plan.h"

#include <algorithm>
#include <limits>

#include "core/error.h"

namespace minnow {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kNever = std::numeric_limits<std::size_t>::max();

// Time 0 is the arrival of the batch, and operation i runs at time i + 1.
struct Allocation {
  std::size_t first = kNever;
  std::size_t last = 0;
  std::size_t bytes = 0;
  std::size_t offset = 0;
};

std::vector<Allocation> find_lifetimes(Plan& plan) {
  std::vector<Allocation> allocations(plan.scratch_bytes.size());
  const auto touch = [&](std::uint64_t address, std::size_t time) {
    if (!is_scratch(address)) return;
    Allocation& allocation = allocations[scratch_number(address)];
    allocation.first = std::min(allocation.first, time);
    allocation.last = std::max(allocation.last, time);
    allocation.bytes =
        (plan.scratch_bytes[scratch_number(address)] + kAlignment - 1) & ~(kAlignment - 1);
  };
  std::size_t time = 0;
  for (const Floats field : plan.fields) touch(field.address, time);
  for (Op& operation : plan.ops) {
    ++time;
    for_each_address(operation, [&](std::uint64_t at, Access /*access*/) { touch(at, time); });
  }
  for (const Floats output : plan.outputs) touch(output.address, time + 1);
  return allocations;
}

// Gives each allocation, in order of first use, the lowest gap that holds it. Returns the bytes
// used.
std::size_t place(std::vector<Allocation>& allocations) {
  std::vector<Allocation*> by_start;
  for (Allocation& allocation : allocations) {
    if (allocation.first != kNever) by_start.push_back(&allocation);
  }
  std::stable_sort(by_start.begin(), by_start.end(),
                   [](const Allocation* a, const Allocation* b) { return a->first < b->first; });
  std::vector<const Allocation*> alive;  // by offset
  std::size_t total = 0;
  for (Allocation* allocation : by_start) {
    const auto has_ended = [allocation](const Allocation* other) {
      return other->last < allocation->first;
    };
    alive.erase(std::remove_if(alive.begin(), alive.end(), has_ended), alive.end());
    auto next = alive.begin();
    for (; next != alive.end() && allocation->offset + allocation->bytes > (*next)->offset;
         ++next) {
      allocation->offset = (*next)->offset + (*next)->bytes;
    }
    alive.insert(next, allocation);
    total = std::max(total, allocation->offset + allocation->bytes);
  }
  return total;
}

}  // namespace

void reject_vast_plan() {
  throw Error(ErrorKind::out_of_memory,
              "One batch needs more memory than any device has.\n"
              "Use a smaller `batch_size` or a smaller model.");
}

void lay_out_scratch(Plan& plan) {
  std::vector<Allocation> allocations = find_lifetimes(plan);
  plan.workspace_bytes = place(allocations);
  if (plan.workspace_bytes >> kOffsetBits != 0) reject_vast_plan();
  plan.scratch_bytes = {};
  const std::uint64_t workspace = start_of<char>(Region::workspace).address;
  relocate(plan, [&](std::uint64_t at) {
    return is_scratch(at) ? workspace + allocations[scratch_number(at)].offset + offset_of(at) : at;
  });
}

}  // namespace minnow
