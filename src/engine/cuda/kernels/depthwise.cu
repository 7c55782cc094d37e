// The kernels of depthwise convolutions. A thread has one channel, so a warp reads whole lines.
#include "cuda/kernels/pixels.cuh"

namespace minnow::cuda::grid {

// Adds the slice's taps to the sum of element `i` of `y`.
template <bool kBackwards>
MINNOW_INLINE float depthwise_sum(const Window& w, Floats x, Floats kernel, Floats y,
                                  const Slice& slice, Index i) {
  const Spot spot(i, kBackwards ? w.down.input : w.down.output,
                  kBackwards ? w.across.input : w.across.output, w.channels);
  const WindowAxis::Taps down = w.down.taps_of(spot.row, kBackwards);
  const WindowAxis::Taps across = w.across.taps_of(spot.column, kBackwards);
  float sum = resumed(slice, y, i, 0);
  for_steps(slice, down.count, across.count, [&](int row, int column) {
    const Index pixel = (kBackwards ? output_pixel : input_pixel)(w, spot.image, down.source(row),
                                                                  across.source(column));
    const int tap = down.tap(row) * w.across.size + across.tap(column);
    sum +=
        load(x, pixel * w.channels + spot.channel) * load(kernel, tap * w.channels + spot.channel);
  });
  return sum;
}

MINNOW_KERNEL(depthwise, args) {
  const op::Depthwise& o = args.operation;
  for_items(args.slice, [&](Index i) {
    float sum = depthwise_sum<false>(o.window, o.x, o.kernel, o.y, args.slice, i);
    if (args.slice.is_last) {
      const Index channel = i % o.window.channels;
      if (given(o.bias)) sum += load(o.bias, channel);
      if (given(o.scale)) sum *= load(o.scale, channel);
      if (given(o.shift)) sum += load(o.shift, channel);
      if (o.relu) sum = sum < 0 ? 0 : (o.ceiling < sum ? o.ceiling : sum);
    }
    store(o.y, i, sum);
  });
}

MINNOW_KERNEL(depthwise_transposed, args) {
  const op::DepthwiseTransposed& o = args.operation;
  for_items(args.slice, [&](Index i) {
    store(o.y, i, depthwise_sum<true>(o.window, o.x, o.kernel, o.y, args.slice, i));
  });
}

// An item is one weight of one part, and its steps are the outputs of that part.
MINNOW_KERNEL(depthwise_gradient, args) {
  const op::DepthwiseGradient& o = args.operation;
  const Window& w = o.window;
  for_items(args.slice, [&](Index i) {
    const Spot weight(i, w.down.size, w.across.size, w.channels);
    const Index first = o.first_line(weight.image);
    const auto lines = static_cast<int>(o.first_line(weight.image + 1) - first);
    const Index first_image = first / w.down.output;
    const auto first_row = static_cast<int>(first % w.down.output);
    float sum = resumed(args.slice, o.scratch.at, i, 0);
    for_steps(args.slice, lines, w.across.output, [&](int line, int column) {
      const int y = w.down.source((first_row + line) % w.down.output, weight.row);
      const int x = w.across.source(column, weight.column);
      if (y < 0 || y >= w.down.input || x < 0 || x >= w.across.input) return;
      const Index input = input_pixel(w, first_image + (first_row + line) / w.down.output, y, x);
      const Index output = (first + line) * w.across.output + column;
      sum += load(o.inputs, input * w.channels + weight.channel) *
             load(o.outputs, output * w.channels + weight.channel);
    });
    store(o.scratch.at, i, sum);
  });
}

}  // namespace minnow::cuda::grid
