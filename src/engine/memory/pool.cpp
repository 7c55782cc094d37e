#include "memory/pool.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace minnow {
namespace {

std::string readable(std::size_t bytes) {
  constexpr std::array<const char*, 4> kUnits = {" KiB", " MiB", " GiB", " TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  const long long tenths = std::llround(amount * 10);
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + kUnits[unit];
}

std::string describe(const LedgerEntry& entry) {
  return readable(entry.bytes) + " for the " + entry.kind + " of " + entry.owner;
}

// `held` is sorted largest first.
std::string out_of_memory_report(const std::string& device_name, const LedgerEntry& request,
                                 std::size_t limit, const std::vector<LedgerEntry>& held) {
  constexpr std::size_t kEntriesShown = 5;
  std::string report = device_name + " is out of memory: it can't give " + describe(request) + ".";
  if (limit != Pool::kNoLimit) report += "\nThe limit is " + readable(limit) + ".";
  for (std::size_t i = 0; i < held.size() && i < kEntriesShown; ++i) {
    report += "\nIt holds " + describe(held[i]) + ".";
  }
  return report;
}

}  // namespace

Buffer::~Buffer() {
  if (pool_ != nullptr) pool_->free(address_);
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(address_, other.address_);
  std::swap(bytes_, other.bytes_);
}

Pool::Pool(std::string device_name, std::unique_ptr<MemorySource> source, std::size_t cache_bytes)
    : device_name_(std::move(device_name)), source_(std::move(source)), cache_bytes_(cache_bytes) {}

Pool::~Pool() { trim(); }

std::size_t Pool::padded(std::size_t bytes) {
  // No source can give the largest whole size, and rounding up a larger one would wrap to zero.
  return bytes == 0 ? 0 : std::min((bytes - 1) / kGranule + 1, kNoLimit / kGranule) * kGranule;
}

Buffer Pool::allocate(std::size_t bytes, const std::string& owner, const std::string& kind) {
  if (bytes == 0) return {};
  const LedgerEntry request{owner, kind, padded(bytes)};
  const std::lock_guard<std::mutex> lock(mutex_);
  // With room for every block to return, free() can't fail.
  cache_.reserve(cache_.size() + live_.size() + 1);
  if (!grows_ && !reservation_ && live_.empty()) reserve(owner);
  // A reservation from before the limit was lowered may be larger than it.
  if (request.bytes > limit_ || use_.current > limit_ - request.bytes) refuse(request);
  std::uint64_t address = reservation_ ? reservation_->take(request.bytes) : 0;
  if (address == 0) address = take_cached(request.bytes);
  if (address == 0) address = take_new(request.bytes);
  if (address == 0) {
    shrink_cache(0);
    address = take_new(request.bytes);
  }
  if (address == 0) refuse(request);
  live_.emplace(address, request);
  use_.current += request.bytes;
  use_.peak = std::max(use_.peak, use_.current);
  return {*this, address, bytes};
}

Buffer Pool::allocate_if_room(std::size_t bytes, const std::string& owner,
                              const std::string& kind) {
  if (bytes > room()) return {};
  try {
    return allocate(bytes, owner, kind);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) return {};
    throw;
  }
}

void Pool::refuse(const LedgerEntry& request) const {
  throw Error(ErrorKind::out_of_memory,
              out_of_memory_report(device_name_, request, limit_, sorted_ledger()));
}

void Pool::reserve(const std::string& owner) {
  shrink_cache(0);
  const std::size_t wanted = limit_ == kNoLimit ? source_->spare_bytes() : limit_;
  if (wanted == kNoLimit || wanted < kGranule) return;
  const std::size_t bytes = wanted / kGranule * kGranule;
  const std::uint64_t address = take_new(bytes);
  if (address == 0) refuse({owner, "reservation (memory growth is off)", bytes});
  reservation_.emplace(address, bytes);
}

void Pool::drop_reservation() noexcept {
  reservation_is_outdated_ = reservation_ && !reservation_->empty();
  if (!reservation_ || reservation_is_outdated_) return;
  source_->release(reservation_->address(), reservation_->bytes());
  use_.reserved -= reservation_->bytes();
  reservation_.reset();
}

void Pool::free(std::uint64_t address) noexcept {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto entry = live_.find(address);
  const Block block{address, entry->second.bytes};
  live_.erase(entry);
  use_.current -= block.bytes;
  if (reservation_ && reservation_->give_back(address)) {
    if (reservation_is_outdated_) drop_reservation();
    return;
  }
  // A block too large to keep goes first, so that it does not push out the others.
  cache_.insert(block.bytes > cache_bytes_ ? cache_.begin() : cache_.end(), block);
  cached_bytes_ += block.bytes;
  shrink_cache(use_.reserved > limit_ ? 0 : cache_bytes_);
}

std::uint64_t Pool::take_cached(std::size_t bytes) {
  const auto match = std::find_if(cache_.rbegin(), cache_.rend(),
                                  [bytes](const Block& block) { return block.bytes == bytes; });
  if (match == cache_.rend()) return 0;
  const std::uint64_t address = match->address;
  cache_.erase(std::next(match).base());
  cached_bytes_ -= bytes;
  return address;
}

std::uint64_t Pool::take_new(std::size_t bytes) {
  if (bytes > limit_ || use_.reserved > limit_ - bytes) return 0;
  const std::uint64_t address = source_->acquire(bytes);
  if (address != 0) use_.reserved += bytes;
  return address;
}

void Pool::shrink_cache(std::size_t bytes) noexcept {
  auto block = cache_.begin();
  for (; cached_bytes_ > bytes; ++block) {
    source_->release(block->address, block->bytes);
    use_.reserved -= block->bytes;
    cached_bytes_ -= block->bytes;
  }
  cache_.erase(cache_.begin(), block);
}

void Pool::set_limit(std::size_t bytes) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (std::exchange(limit_, bytes) != bytes) drop_reservation();
  if (use_.reserved > limit_) shrink_cache(0);
}

void Pool::set_growth(bool grows) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (std::exchange(grows_, grows) != grows) drop_reservation();
}

void Pool::trim() {
  const std::lock_guard<std::mutex> lock(mutex_);
  shrink_cache(0);
  drop_reservation();
}

void Pool::reset_peak() {
  const std::lock_guard<std::mutex> lock(mutex_);
  use_.peak = use_.current;
}

std::size_t Pool::room() {
  const std::lock_guard<std::mutex> lock(mutex_);
  const std::size_t allowed = limit_ - std::min(limit_, use_.current);
  const std::size_t held = use_.reserved - use_.current;
  return allowed <= held ? allowed : held + std::min(allowed - held, source_->spare_bytes());
}

std::size_t Pool::limit() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return limit_;
}

MemoryUse Pool::use() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return use_;
}

std::vector<LedgerEntry> Pool::ledger() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return sorted_ledger();
}

std::vector<LedgerEntry> Pool::sorted_ledger() const {
  std::vector<LedgerEntry> entries;
  entries.reserve(live_.size());
  for (const auto& entry : live_) entries.push_back(entry.second);
  std::stable_sort(entries.begin(), entries.end(),
                   [](const LedgerEntry& a, const LedgerEntry& b) { return a.bytes > b.bytes; });
  return entries;
}

}  // namespace minnow
