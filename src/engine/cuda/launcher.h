// Turns each operation into launches.
#pragma once

#include "cuda/context.h"
#include "cuda/slices.h"

namespace minnow::cuda {

// The scratch that our own kernels use.
inline constexpr std::size_t kScratchBytes = std::size_t{1} << 20U;
inline constexpr Index kScratchFloats = kScratchBytes / sizeof(float);

// Where launches go. One buffer serves partial sums and cuBLAS's workspace, since the stream runs
// one operation at a time.
struct Queue {
  Context& context;
  Floats scratch;
  std::size_t scratch_bytes;
  bool uses_blas;
  LaunchLimits limits;
};

// For an optional operand, which stays null.
inline Floats advanced(Floats operand, Index count) { return operand ? operand + count : operand; }

// Needs a Context::Scope.
void launch(const Queue& queue, const Op* ops, std::size_t count, const Step& step);

// As in op::Convolve.
struct ConvolutionTerms {
  Floats scale = {}, shift = {}, addend = {};
};

// On cuBLAS or on our own kernel.
void matmul(const Queue& queue, const op::MatMul& o, const ConvolutionTerms& terms = {});

// Applies an epilogue in place, if it does anything.
void finish_matmul(const Queue& queue, const Epilogue& epilogue);

}  // namespace minnow::cuda
