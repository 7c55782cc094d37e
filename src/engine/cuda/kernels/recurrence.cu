// The kernels of recurrent layers.
#include "cuda/kernels/grid.cuh"

namespace minnow::cuda::grid {

#include "device/recurrence.inc"

struct OneUnit {
  Index unit;

  [[nodiscard]] MINNOW_INLINE float read(Floats from, Index line) const {
    return load(from, line + unit);
  }
  MINNOW_INLINE void write(Floats to, Index line, float value) const {
    store(to, line + unit, value);
  }
};

// Makes one of the scratch's two lines for a state from the other.
template <bool kForward>
MINNOW_INLINE void multiply_line(const op::Recurrence& net, Floats scratch, Index state) {
  const Floats kernel = state < net.rows ? net.kernels[0] : net.kernels[1];
  const auto width = static_cast<int>(net.width());
  const Index from = kForward ? net.narrow_at(state) : net.wide_at(state);
  const Index to = kForward ? net.wide_at(state) : net.narrow_at(state);
  for (int j = threadIdx.x; j < (kForward ? width : net.units); j += blockDim.x) {
    float sum = 0;
    for (int k = 0; k < (kForward ? net.units : width); ++k) {
      sum += load(scratch, from + k) * load(kernel, kForward ? k * width + j : j * width + k);
    }
    store(scratch, to + j, sum);
  }
}

template <bool kForward, class Operation>
MINNOW_INLINE void run_timesteps(const RecurrenceArgs<Operation>& args) {
  const Operation& o = args.operation;
  const op::Recurrence& net = o.net;
  const Slice& slice = args.slice;
  for (Index item = blockIdx.x; item < slice.items; item += gridDim.x) {
    const Index state = slice.first_item + item;
    const int direction = state < net.rows ? 0 : 1;
    for (Index done = slice.first_step; done < slice.end_step; ++done) {
      if (args.multiplies && done > 0) {
        barrier();
        multiply_line<kForward>(net, o.scratch.at, state);
        barrier();
      }
      const Timestep timestep(net, direction, state - direction * net.rows,
                              kForward ? done : net.steps - 1 - done);
      const bool masked = load_or(net.mask, timestep.place, 1) == 0;
      for (OneUnit at{threadIdx.x}; at.unit < net.units; at.unit += blockDim.x) {
        if (net.cell == op::Cell::simple) run_timestep<op::Cell::simple>(o, timestep, masked, at);
        if (net.cell == op::Cell::gru) run_timestep<op::Cell::gru>(o, timestep, masked, at);
        if (net.cell == op::Cell::lstm) run_timestep<op::Cell::lstm>(o, timestep, masked, at);
      }
    }
  }
}

MINNOW_KERNEL(recur, args) { run_timesteps<true>(args); }

MINNOW_KERNEL(recur_gradient, args) { run_timesteps<false>(args); }

}  // namespace minnow::cuda::grid
