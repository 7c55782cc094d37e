#include "data/images.h"

#include <algorithm>
#include <cstring>

namespace minnow {

std::size_t ImageCache::reserve(Pool& host, std::size_t budget, const std::string& owner) {
  // Callbacks may need room of their own.
  const std::size_t room = std::min(budget, host.room() / 2) / Pool::kGranule * Pool::kGranule;
  const std::size_t count =
      std::min(room / images_.bytes(), static_cast<std::size_t>(images_.count));
  values_ = host.allocate_if_room(count * images_.bytes(), owner, "data");
  states_ = std::vector<std::atomic<State>>(values_.bytes() == 0 ? 0 : count);
  return values_.bytes();
}

const void* ImageCache::find(Index number, void* spare, bool owner) {
  if (number >= length(states_)) return images_.load(number, spare, owner) ? spare : nullptr;
  const auto place = static_cast<std::size_t>(number);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the pool is the host's.
  void* kept = reinterpret_cast<void*>(values_.as<char>().address + place * images_.bytes());
  if (states_[place] == full) return kept;
  if (!images_.load(number, spare, owner)) return nullptr;
  // Batches of two passes can want one image at once.
  if (State expected = empty; states_[place].compare_exchange_strong(expected, filling)) {
    std::memcpy(kept, spare, images_.bytes());
    states_[place] = full;
  }
  return spare;
}

}  // namespace minnow
