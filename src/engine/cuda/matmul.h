// Matmuls, on cuBLAS or on our own kernel.
#pragma once

#include "cuda/launcher.h"

namespace minnow::cuda {

// As in op::Convolve.
struct ConvolutionTerms {
  Floats scale = {}, shift = {}, addend = {};
};

void matmul(const Queue& queue, const op::MatMul& o, const ConvolutionTerms& terms = {});

// Applies an epilogue in place, if it does anything.
void finish_matmul(const Queue& queue, const Epilogue& epilogue);

}  // namespace minnow::cuda
