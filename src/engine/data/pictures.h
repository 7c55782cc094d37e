// Images of one size, from wherever they are kept.
#pragma once

#include <memory>

#include "core/error.h"
#include "data/table.h"

namespace minnow {

struct PictureSize {
  int height, width, channels;

  [[nodiscard]] Index values() const { return Index{height} * width * channels; }
};

class BrokenPicture : public Error {
 public:
  BrokenPicture(const std::string& path, const std::string& reason)
      : Error(ErrorKind::file, "Can't read the image '" + path + "'.\n" + reason) {}

  [[nodiscard]] std::string reason() const {
    const std::string message = what();
    return message.substr(message.rfind('\n') + 1);
  }
};

class Pictures {
 public:
  Pictures(Index picture_count, PictureSize picture_size, bool of_floats)
      : count(picture_count), size(picture_size), holds_floats(of_floats) {}
  virtual ~Pictures() = default;

  // Writes bytes() of rows of pixels, or throws BrokenPicture. Threads may call this side by side.
  // One that is not the `owner` of the data set gets false for a picture that only that can load.
  virtual bool load(Index number, void* values, bool owner) const = 0;

  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(size.values()) * (holds_floats ? sizeof(float) : 1);
  }

  const Index count;
  const PictureSize size;
  const bool holds_floats;  // and not bytes
};

// Each row of the table is a picture.
class TablePictures final : public Pictures {
 public:
  TablePictures(std::shared_ptr<const Table> table, PictureSize picture_size)
      : Pictures(table->rows(), picture_size, true), table_(std::move(table)) {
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

}  // namespace minnow
