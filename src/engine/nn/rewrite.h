// Rewrites that make a plan faster and keep its results. They run before its scratch is laid out.
#pragma once

#include "nn/plan.h"

namespace minnow {

// Removes operations whose results reach neither an output nor a lasting buffer.
void remove_dead_operations(Plan& plan, std::size_t scratch_count);

// Moves a scale with a shift, and then a sum, into the convolution that feeds them and nothing
// else: all of a frozen residual block.
void fuse_into_convolutions(Plan& plan, std::size_t scratch_count);

// Moves a ReLU, or its gradient, into the product that feeds it and nothing else.
void fuse_rectifiers(Plan& plan, std::size_t scratch_count);

}  // namespace minnow
