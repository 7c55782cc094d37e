// Image data sets, from R's description of them.
#pragma once

#include "data/image_source.h"
#include "r_convert.h"

namespace minnow::r {

// The source borrows the memory of `spec`. `seed` serves if that has none of its own.
std::unique_ptr<ImageSource> to_image_source(Device& device, SEXP spec, Key seed,
                                             ImageOptions options);

}  // namespace minnow::r
