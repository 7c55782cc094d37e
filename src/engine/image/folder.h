// Finds images in folders. Names are bytes, and are sorted as such, whatever the locale.
#pragma once

#include <string>
#include <vector>

namespace minnow::image {

// Both leave out hidden files and the clutter of operating systems.
std::vector<std::string> list_subfolders(const std::string& folder);

// The paths below `folder`, in Keras's order: by folder, and then by name. A file counts if it has
// an image's content, or an image's name, so that a broken one is reported and not passed over.
std::vector<std::string> list_images(const std::string& folder, bool follows_links);

}  // namespace minnow::image
