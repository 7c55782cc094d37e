// Images of one size, from wherever they are kept, and a cache of them.
#pragma once

#include <atomic>
#include <memory>

#include "core/error.h"
#include "data/table.h"
#include "memory/pool.h"

namespace minnow {

struct ImageSize {
  int height, width, channels;

  [[nodiscard]] Index values() const { return Index{height} * width * channels; }
};

class BrokenImage : public Error {
 public:
  BrokenImage(const std::string& path, const std::string& reason)
      : Error(ErrorKind::file, "Can't read the image '" + path + "'.\n" + reason) {}

  [[nodiscard]] std::string reason() const {
    const std::string message = what();
    return message.substr(message.rfind('\n') + 1);
  }
};

class Images {
 public:
  Images(Index image_count, ImageSize image_size, bool of_floats)
      : count(image_count), size(image_size), holds_floats(of_floats) {}
  virtual ~Images() = default;

  // Writes bytes() of rows of pixels, or throws BrokenImage. Threads may call this side by side.
  // One that is not the `owner` of the data set gets false for an image that only that can load.
  virtual bool load(Index number, void* values, bool owner) const = 0;

  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(size.values()) * (holds_floats ? sizeof(float) : 1);
  }

  const Index count;
  const ImageSize size;
  const bool holds_floats;  // and not bytes
};

// Each row of the table is an image.
class TableImages final : public Images {
 public:
  TableImages(std::shared_ptr<const Table> table, ImageSize image_size)
      : Images(table->rows(), image_size, true), table_(std::move(table)) {
    if (table_->width() != size.values()) reject("The images are malformed.");
  }

  bool load(Index number, void* values, bool /*owner*/) const override {
    const auto row = static_cast<std::int32_t>(number);
    table_->read(&row, 1, static_cast<float*>(values));
    return true;
  }

 private:
  std::shared_ptr<const Table> table_;
};

// Keeps the first images of a data set as they are loaded. The others stream.
class ImageCache {
 public:
  explicit ImageCache(const Images& images) : images_(images) {}

  // Takes what it can use of `budget` from the host's pool, and returns how much. No thread may be
  // in find().
  std::size_t reserve(Pool& host, std::size_t budget, const std::string& owner);

  // The image's values, in the cache or in `spare`. Null where Images::load() gives false.
  // Threads may call this side by side.
  const void* find(Index number, void* spare, bool owner);

 private:
  enum State : std::uint8_t { empty, filling, full };

  const Images& images_;
  Buffer values_;
  std::vector<std::atomic<State>> states_;
};

}  // namespace minnow
