#include "support/deferred_device.h"

#include <cmath>
#include <stdexcept>

#include "cpu/cpu_device.h"

namespace minnow::test {
namespace {

// No processor maps addresses with these top bits.
constexpr std::uint64_t kUnmapped = std::uint64_t{0x5A5A} << 48U;
constexpr std::uint64_t kOffsetMask = 0xFFFFFFFF;

}  // namespace

class DeferredDevice::Memory final : public MemorySource {
 public:
  explicit Memory(DeferredDevice& device) : device_(device) {}

  std::uint64_t acquire(std::size_t bytes) override {
    device_.trace += 'a';
    // An odd multiplier visits every 16-bit number, out of order.
    std::uint64_t address = 0;
    do {
      address = kUnmapped | ((++count_ * 40503 & 0xFFFFU) << 32U);
    } while (device_.blocks_.count(address) > 0);
    Buffer block = cpu_pool().allocate(bytes, "deferred", "block");
    device_.cpu_->run_one(op::fill(block.as<float>(), static_cast<Index>(bytes / 4), NAN));
    device_.blocks_[address] = std::move(block);
    return address;
  }

  void release(std::uint64_t address, std::size_t /*bytes*/) noexcept override {
    device_.freed_.push_back(std::move(device_.blocks_.extract(address).mapped()));
  }

 private:
  DeferredDevice& device_;
  std::uint64_t count_ = 0;
};

// Without a cache, each allocation shows in the trace.
DeferredDevice::DeferredDevice(int threads)
    : cpu_(make_cpu_device(threads, "")), pool_("deferred", std::make_unique<Memory>(*this), 0) {}

std::uint64_t DeferredDevice::unscramble(std::uint64_t address, std::size_t bytes) const {
  const auto block = blocks_.find(address & ~kOffsetMask);
  const std::uint64_t offset = address & kOffsetMask;
  if (block == blocks_.end() || offset + bytes > block->second.bytes()) {
    throw std::logic_error("An address is outside the device's live memory.");
  }
  return block->second.as<char>().address + offset;
}

void DeferredDevice::upload_bytes(std::uint64_t to, const void* from, std::size_t bytes) {
  trace += 'u';
  queue_.emplace_back([this, at = unscramble(to, bytes),
                       copy = std::string(static_cast<const char*>(from), bytes)] {
    cpu_->upload_bytes(at, copy.data(), copy.size());
  });
}

void DeferredDevice::download_bytes(void* to, std::uint64_t from, std::size_t bytes) {
  wait();
  cpu_->download_bytes(to, unscramble(from, bytes), bytes);
}

void DeferredDevice::run(const Op* ops, std::size_t count, const Step& step) {
  trace += 'r';
  std::vector<Op> copy(ops, ops + count);
  for (Op& operation : copy) {
    for_each_address(operation, [this](std::uint64_t& at, Access) { at = unscramble(at, 1); });
  }
  queue_.emplace_back([this, copy, step] { cpu_->run(copy.data(), copy.size(), step); });
}

void DeferredDevice::wait() {
  trace += 'w';
  for (const auto& work : queue_) work();
  queue_.clear();
  freed_.clear();
}

}  // namespace minnow::test
