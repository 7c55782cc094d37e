// The kernels of convolutions, pooling and affine maps. Each gathers, so none needs an atomic.
#include "cuda/kernels/pixels.cuh"

namespace minnow::cuda::grid {

#include "core/sampler.inc"

MINNOW_KERNEL(unfold, o) {
  const Window& w = o.window;
  for_elements(o.count * w.patch(), [&](Index i) {
    const Spot output(o.first * w.patch() + i, w.down.output, w.across.output, w.patch());
    const int tap = output.channel / w.channels;
    const int y = w.down.source(output.row, tap / w.across.size);
    const int x = w.across.source(output.column, tap % w.across.size);
    const bool inside = y >= 0 && y < w.down.input && x >= 0 && x < w.across.input;
    const Index at = input_pixel(w, output.image, y, x) * w.channels + output.channel % w.channels;
    store(o.patches, i, inside ? load(o.images, at) : 0.0F);
  });
}

// The place whose `tap` is on the input `at`, or -1.
MINNOW_INLINE int place_over(const WindowAxis& axis, int at, int tap) {
  const int shift = at - axis.source(0, tap);
  const int place = shift / axis.stride;
  return shift >= 0 && place * axis.stride == shift && place < axis.output ? place : -1;
}

// Adds the patches to the images that they lie on.
MINNOW_KERNEL(fold, args) {
  const PatchArgs& o = args.operation;
  const Window& w = o.window;
  const Index start = o.start();
  for_items(args.slice, [&](Index i) {
    const Spot input(start + i, w.down.input, w.across.input, w.channels);
    float sum = load(o.images, start + i);
    for_steps(args.slice, w.down.size, w.across.size, [&](int down, int across) {
      const int row = place_over(w.down, input.row, down);
      const int column = place_over(w.across, input.column, across);
      const Index patch = output_pixel(w, input.image, row, column) - o.first;
      if (row < 0 || column < 0 || patch < 0 || patch >= o.count) return;
      const int tap = down * w.across.size + across;
      sum += load(o.patches, patch * w.patch() + tap * w.channels + input.channel);
    });
    store(o.images, start + i, sum);
  });
}

MINNOW_INLINE float tap_on(const Window& w, int row, int column, int y, int x) {
  return static_cast<float>((y - w.down.source(row, 0)) * w.across.size + x -
                            w.across.source(column, 0));
}

MINNOW_INLINE float inputs_under(const Window& w, int row, int column) {
  const WindowAxis::Span down = w.down.inputs_of(row);
  const WindowAxis::Span across = w.across.inputs_of(column);
  return static_cast<float>((down.end - down.begin) * (across.end - across.begin));
}

MINNOW_BATCHED_KERNEL(pooling, args) {
  const op::Pooling& o = args.operation;
  const Window& w = o.window;
  const bool largest = o.mode == op::PoolMode::max;
  for_items(args.slice, [&](Index i) {
    const Spot output(i, w.down.output, w.across.output, w.channels);
    const WindowAxis::Span down = w.down.inputs_of(output.row);
    const WindowAxis::Span across = w.across.inputs_of(output.column);
    const auto tap_at = [&](int row, int column) {
      return tap_on(w, output.row, output.column, down.begin + row, across.begin + column);
    };
    float result = resumed(args.slice, o.y, i, largest ? -HUGE_VALF : 0);
    float tap = resumed(args.slice, o.taps, i, tap_at(0, 0));
    for_steps(args.slice, down.end - down.begin, across.end - across.begin, [&](int y, int x) {
      const Index pixel = input_pixel(w, output.image, down.begin + y, across.begin + x);
      const float value = load(o.x, pixel * w.channels + output.channel);
      if (value > result) tap = tap_at(y, x);
      result = largest ? largest_or_nan(result, value) : result + value;
    });
    if (o.mode == op::PoolMode::average && args.slice.is_last) {
      result /= inputs_under(w, output.row, output.column);
    }
    store(o.y, i, result);
    if (given(o.taps)) store(o.taps, i, tap);
  });
}

MINNOW_BATCHED_KERNEL(unpooling, args) {
  const op::Unpooling& o = args.operation;
  const Window& w = o.window;
  for_items(args.slice, [&](Index i) {
    const Spot input(i, w.down.input, w.across.input, w.channels);
    const WindowAxis::Span rows = w.down.outputs_of(input.row);
    const WindowAxis::Span columns = w.across.outputs_of(input.column);
    float sum = resumed(args.slice, o.x, i, 0);
    for_steps(args.slice, rows.end - rows.begin, columns.end - columns.begin, [&](int y, int x) {
      const int row = rows.begin + y;
      const int column = columns.begin + x;
      const Index at = output_pixel(w, input.image, row, column) * w.channels + input.channel;
      const bool chosen = o.mode != op::PoolMode::max ||
                          load(o.taps, at) == tap_on(w, row, column, input.row, input.column);
      if (!chosen || !(load_or(o.gate, at, 1) > 0)) return;
      sum += load(o.y, at) / (o.mode == op::PoolMode::average ? inputs_under(w, row, column) : 1);
    });
    store(o.x, i, sum);
  });
}

MINNOW_KERNEL(draw_maps, args) {
  const op::DrawMaps& o = args.operation;
  const Step step = step_in(args);
  const Key key = draw_bits(o.key, step.number);
  for_elements(o.images, [&](Index image) {
    const Map map = draw_map(o.jitter, o.height, o.width, key, step.first_row + image);
    store(DevicePtr<Map>{o.maps.address}, image, map);
  });
}

MINNOW_INLINE Map map_of(const op::Warping& w, Index image) {
  return load(DevicePtr<Map>{w.maps.address + image * w.map_stride * sizeof(float)}, 0);
}

MINNOW_INLINE Index start_of(const Sampling& sampling, Index image) {
  return image * sampling.height * sampling.width * sampling.channels;
}

MINNOW_KERNEL(warp, o) {
  const op::Warping& w = o.warping;
  for_elements(w.images * w.height * w.width * w.sampling.channels, [&](Index i) {
    const Spot result(i, w.height, w.width, w.sampling.channels);
    const Index start = start_of(w.sampling, result.image);
    const Footprint footprint =
        footprint_of(w.sampling, map_of(w, result.image), result.row, result.column);
    store(o.y, i, footprint.blend(result.channel, [&](int at) { return load(o.x, start + at); }));
  });
}

// A pixel reaches only the results that lie over it and its neighbours.
MINNOW_KERNEL(enlargement_gradient, args) {
  const op::WarpGradient& o = args.operation;
  const op::Warping& w = o.warping;
  const Sampling& s = w.sampling;
  const int tall = w.height / s.height;
  const int wide = w.width / s.width;
  for_items(args.slice, [&](Index i) {
    const Spot source(i, s.height, s.width, s.channels);
    const Map map = map_of(w, source.image);
    const int start = (source.row * s.width + source.column) * s.channels;
    float sum = resumed(args.slice, o.dx, i, 0);
    for_steps(args.slice, 3 * tall, 3 * wide, [&](int y, int x) {
      const int row = (source.row - 1) * tall + y;
      const int column = (source.column - 1) * wide + x;
      if (row < 0 || row >= w.height || column < 0 || column >= w.width) return;
      const Footprint footprint = footprint_of(s, map, row, column);
      const float share = footprint.blend(0, [&](int at) { return at == start ? 1.0F : 0.0F; });
      const Index pixel = (source.image * w.height + row) * w.width + column;
      if (share != 0) sum += share * load(o.dy, pixel * s.channels + source.channel);
    });
    store(o.dx, i, sum);
  });
}

// Any pixels can share a source, so one thread adds up a whole channel of an image.
MINNOW_KERNEL(warp_gradient, args) {
  const op::WarpGradient& o = args.operation;
  const op::Warping& w = o.warping;
  const int channels = w.sampling.channels;
  for_items(args.slice, [&](Index plane) {
    const Index image = plane / channels;
    const Index channel = plane % channels;
    const Map map = map_of(w, image);
    for_steps(args.slice, w.height, w.width, [&](int row, int column) {
      const Footprint footprint = footprint_of(w.sampling, map, row, column);
      const Index pixel = (image * w.height + row) * w.width + column;
      const float slope = load(o.dy, pixel * channels + channel);
      MINNOW_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const Index at = start_of(w.sampling, image) + footprint.starts[corner] + channel;
        store(o.dx, at, load(o.dx, at) + footprint.weights[corner] * slope);
      }
    });
  });
}

}  // namespace minnow::cuda::grid
