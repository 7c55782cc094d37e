// Image files, which are recognised by their content.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "image/header.h"
#include "image/resize.h"

namespace minnow::image {

// What a file has, and the image that is made of it lacks.
enum class Loss { transparency, depth, range };

// What only the thread that owns a data set may call.
struct Owner {
  // Decodes a format other than JPEG and PNG as RGBA, in 16 bits if `deep`, or throws Unreadable.
  std::function<AnyRaster(const std::string& path, Format format, bool deep)> convert;
  std::function<void(const std::string& path, Loss loss)> on_loss;
  std::function<void()> check_interrupt;
};

struct Loaded {
  AnyRaster raster;
  std::vector<Loss> losses = {};
};

// Throws BrokenImage. Without an `owner`, a file that needs its converter gives nothing.
std::optional<Loaded> load_image(const std::string& path, const Resizing& resizing,
                                 const Owner* owner);

// For a file that can't be opened, these give `unknown` and false.
Format format_of_file(const std::string& path);
bool is_deep(const std::string& path);

class FileImages final : public Images {
 public:
  // Images that are `deep` are floats, which keep 16 bits. `owner` hears once of each loss.
  FileImages(std::vector<std::string> paths, const Resizing& resizing, bool deep, Owner owner);

  bool load(Index number, void* values, bool owner) const override;

 private:
  std::vector<std::string> paths_;
  Resizing resizing_;
  Owner owner_;
  mutable std::array<std::atomic<bool>, static_cast<std::size_t>(Loss::range) + 1> told_{};
};

}  // namespace minnow::image
