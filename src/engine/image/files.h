// Image files, which are recognised by their content.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "image/header.h"
#include "image/resize.h"

namespace minnow::image {

// Decodes the formats other than JPEG and PNG, as RGBA, or throws Unreadable.
using Converter = std::function<Raster(const std::string& path, Format format)>;

// Throws BrokenPicture. Without `convert`, a file that needs it gives nothing.
std::optional<Raster> load_image(const std::string& path, const Resizing& resizing,
                                 const Converter* convert);

bool has_image_content(const std::string& path);

class FilePictures final : public Pictures {
 public:
  // Only the data set's owner calls `convert`.
  FilePictures(std::vector<std::string> paths, const Resizing& resizing, Converter convert);

  bool load(Index number, void* values, bool owner) const override;

 private:
  std::vector<std::string> paths_;
  Resizing resizing_;
  Converter convert_;
};

}  // namespace minnow::image
