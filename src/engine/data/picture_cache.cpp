#include "data/picture_cache.h"

#include <algorithm>
#include <cstring>

namespace minnow {

std::size_t PictureCache::reserve(Pool& host, std::size_t budget, const std::string& owner) {
  // Callbacks may need room of their own.
  const std::size_t room = std::min(budget, host.room() / 2) / Pool::kGranule * Pool::kGranule;
  const std::size_t count =
      std::min(room / pictures_.bytes(), static_cast<std::size_t>(pictures_.count));
  values_ = host.allocate_if_room(count * pictures_.bytes(), owner, "data");
  states_ = std::vector<std::atomic<State>>(values_.bytes() == 0 ? 0 : count);
  return values_.bytes();
}

const void* PictureCache::find(Index number, void* spare, bool owner) {
  if (number >= length(states_)) return pictures_.load(number, spare, owner) ? spare : nullptr;
  const auto place = static_cast<std::size_t>(number);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the pool is the host's.
  void* kept = reinterpret_cast<void*>(values_.as<char>().address + place * pictures_.bytes());
  if (states_[place] == full) return kept;
  if (!pictures_.load(number, spare, owner)) return nullptr;
  // Batches of two passes can want one picture at once.
  if (State expected = empty; states_[place].compare_exchange_strong(expected, filling)) {
    std::memcpy(kept, spare, pictures_.bytes());
    states_[place] = full;
  }
  return spare;
}

}  // namespace minnow
