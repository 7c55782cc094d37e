// Defines run(operation, context) for every operation. The including file has declared kLanes,
// kTileRows, kPanelVectors, Vec, root(), nonzero_lanes() as bits, and load_first() and
// store_first() for fewer than kLanes floats.

// Each of these may build on those above it.
// clang-format off
#include "cpu/kernels/vectors.inc"
#include "core/threefry.inc"
#include "core/maths.inc"
#include "core/special.inc"
#include "core/sampler.inc"
#include "device/optimizers.inc"
#include "cpu/kernels/loops.inc"
#include "cpu/kernels/elementwise.inc"
#include "cpu/kernels/gather.inc"
#include "cpu/kernels/tiles.inc"
#include "cpu/kernels/panels.inc"
#include "cpu/kernels/sparse.inc"
#include "cpu/kernels/matmul.inc"
#include "cpu/kernels/reduce.inc"
#include "cpu/kernels/softmax.inc"
#include "cpu/kernels/winograd.inc"
#include "cpu/kernels/convolution.inc"
#include "cpu/kernels/depthwise.inc"
#include "cpu/kernels/pooling.inc"
#include "cpu/kernels/warps.inc"
#include "cpu/kernels/recurrence.inc"
#include "cpu/kernels/training.inc"
// clang-format on
