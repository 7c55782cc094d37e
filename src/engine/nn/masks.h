// Finds masks, joins them, and counts the steps that they keep.
#pragma once

#include "nn/tape.h"

namespace minnow {

Floats find_mask(Tape& tape, Floats x, Index rows, Index columns, float value = 0);

// A step is kept if any of the tensors, which have one shape but for their last axis, keeps it.
Floats union_of_masks(Tape& tape, const std::vector<Tensor>& tensors);

// `weights`, each divided by the number of steps that `mask` keeps in the whole batch.
Floats per_kept_step(Tape& tape, Floats weights, Floats mask, Index steps);

}  // namespace minnow
