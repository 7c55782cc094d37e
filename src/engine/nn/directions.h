// What becomes of a bidirectional layer's two outputs, which lie side by side along the last axis.
#pragma once

#include "nn/tape.h"

namespace minnow {

enum class Merge { concatenate, sum, mean, product };

Tensor half_of(Tape& tape, const Tensor& both, int direction);
Tensor merge_directions(Tape& tape, const Tensor& both, Merge merge);

}  // namespace minnow
