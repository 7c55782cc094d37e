// Affine maps of a batch of images, as a differentiable step.
#pragma once

#include "nn/tape.h"

namespace minnow {

// The extents of `sampling` are taken from `x`. An output of another shape must be an enlargement.
inline Tensor warp(Tape& tape, const Tensor& x, Sampling sampling, Floats maps, Index map_stride,
                   const Shape& output) {
  sampling.height = narrow(x.shape[0]);
  sampling.width = narrow(x.shape[1]);
  sampling.channels = narrow(x.shape[2]);
  const op::Warping warping{sampling, tape.rows(), narrow(output[0]), narrow(output[1]),
                            maps,     map_stride,  output != x.shape};
  Tensor y = tape.tensor(output);
  tape.emit(op::Warp{warping, x.data, y.data});
  tape.on_backward(y.data, {x.data}, [=, &tape](Floats dy) {
    tape.contribute(x.data, tape.count(x), [&](Floats dx) {
      tape.emit(op::WarpGradient{warping, dy, dx});
    });
  });
  return y;
}

}  // namespace minnow
