// Keeps the first pictures of a data set as they are loaded. The others stream.
#pragma once

#include <atomic>

#include "data/pictures.h"
#include "memory/pool.h"

namespace minnow {

class PictureCache {
 public:
  explicit PictureCache(const Pictures& pictures) : pictures_(pictures) {}

  // Takes what it can use of `budget` from the host's pool, and returns how much. No thread may be
  // in find().
  std::size_t reserve(Pool& host, std::size_t budget, const std::string& owner);

  // The picture's values, in the cache or in `spare`. Null where Pictures::load() gives false.
  // Threads may call this side by side.
  const void* find(Index number, void* spare, bool owner);

 private:
  enum State : std::uint8_t { empty, filling, full };

  const Pictures& pictures_;
  Buffer values_;
  std::vector<std::atomic<State>> states_;
};

}  // namespace minnow
