// Pooling, and its gradient.

using Span = WindowAxis::Span;

MINNOW_INLINE float share_of(Span down, Span across) {
  return 1 / static_cast<float>((down.end - down.begin) * (across.end - across.begin));
}

// Makes one row of the outputs.
template <op::PoolMode kMode>
void pool_line(const op::Pooling o, Index line) {
  const Window& w = o.window;
  const Index channels = w.channels;
  const auto row = static_cast<int>(line % w.down.output);
  const Span down = w.down.inputs_of(row);
  const float* image = host(o.x) + line / w.down.output * w.down.input * w.across.input * channels;
  for (int column = 0; column < w.across.output; ++column) {
    const Span across = w.across.inputs_of(column);
    const Index pixel = (line * w.across.output + column) * channels;
    const int corner = w.down.source(row, 0) * w.across.size + w.across.source(column, 0);
    for_vectors(0, channels, [&](Index channel, int lanes) {
      Vec result = kMode == op::PoolMode::max ? splat<Vec>(-HUGE_VALF) : Vec{};
      Mask tap = Mask{} + (down.begin * w.across.size + across.begin - corner);
      for (int y = down.begin; y < down.end; ++y) {
        const float* from = image + Index{y} * w.across.input * channels + channel;
        for (int x = across.begin; x < across.end; ++x) {
          const Vec value = load(from + x * channels, lanes);
          if constexpr (kMode == op::PoolMode::max) {
            tap = value > result ? Mask{} + (y * w.across.size + x - corner) : tap;
            result = largest_or_nan(result, value);
          } else {
            result += value;
          }
        }
      }
      if (kMode == op::PoolMode::average) result *= share_of(down, across);
      store(host(o.y) + pixel + channel, lanes, result);
      if (kMode == op::PoolMode::max)
        store(host(o.taps) + pixel + channel, lanes, __builtin_convertvector(tap, Vec));
    });
  }
}

// Without taps to keep, several vectors go side by side.
__attribute__((flatten)) void max_pool_line(const op::Pooling o, Index line) {
  const Window& w = o.window;
  const Index channels = w.channels;
  const Span down = w.down.inputs_of(static_cast<int>(line % w.down.output));
  const float* image = host(o.x) + line / w.down.output * w.down.input * w.across.input * channels;
  for (int column = 0; column < w.across.output; ++column) {
    const Span across = w.across.inputs_of(column);
    float* to = host(o.y) + (line * w.across.output + column) * channels;
    for_channel_runs(channels, [&](auto count, Index channel, int lanes) {
      Vec most[decltype(count)::value];
      MINNOW_UNROLL
      for (Vec& value : most) value = splat<Vec>(-HUGE_VALF);
      for (int y = down.begin; y < down.end; ++y) {
        for (int x = across.begin; x < across.end; ++x) {
          const float* from = image + (Index{y} * w.across.input + x) * channels + channel;
          MINNOW_UNROLL
          for (Index v = 0; v < decltype(count)::value; ++v)
            most[v] = largest_or_nan(most[v], load(from + v * kLanes, lanes));
        }
      }
      MINNOW_UNROLL
      for (Index v = 0; v < decltype(count)::value; ++v)
        store(to + channel + v * kLanes, lanes, most[v]);
    });
  }
}

// The usual pooling, whose windows of 2 by 2 neither overlap nor meet padding.
MINNOW_INLINE bool halves(const Window& w) {
  return w.down.halves() && w.across.halves() && !w.pads();
}

__attribute__((flatten)) void halve_line(const op::Pooling o, Index line) {
  const Window& w = o.window;
  const Index channels = w.channels;
  const Index below = w.across.input * channels;
  const float* from =
      host(o.x) + (line / w.down.output * w.down.input + line % w.down.output * 2) * below;
  const Index end = (line + 1) * w.across.output * channels;
  for (Index pixel = line * w.across.output * channels; pixel < end; pixel += channels) {
    for_vectors(0, channels, [&](Index channel, int lanes) {
      Vec most = load(from + channel, lanes);
      Vec tap{};
      MINNOW_UNROLL
      for (int i = 1; i < 4; ++i) {
        const Vec value = load(from + i / 2 * below + i % 2 * channels + channel, lanes);
        tap = value > most ? splat<Vec>(static_cast<float>(i)) : tap;
        most = largest_or_nan(most, value);
      }
      store(host(o.y) + pixel + channel, lanes, most);
      store(host(o.taps) + pixel + channel, lanes, tap);
    });
    from += 2 * channels;
  }
}

void run(const op::Pooling& o, const Context& context) {
  const Window& w = o.window;
  if (o.only_pads()) return pad_images(w, host(o.x), host(o.y), context);
  const auto with_taps = halves(w) ? halve_line : pool_line<op::PoolMode::max>;
  for_lines(context, w.images * w.down.output, w.outputs() * w.patch(), [&](Index line) {
    switch (o.mode) {
      case op::PoolMode::max: return o.taps ? with_taps(o, line) : max_pool_line(o, line);
      case op::PoolMode::average: return pool_line<op::PoolMode::average>(o, line);
      case op::PoolMode::sum: return pool_line<op::PoolMode::sum>(o, line);
    }
  });
}

// Makes one row of the inputs.
template <bool kLargest>
void unpool_line(const op::Unpooling o, Index line) {
  const Window& w = o.window;
  const Index channels = w.channels;
  const auto y = static_cast<int>(line % w.down.input);
  float* to = host(o.x) + line * w.across.input * channels;
  clear_row(to, w.across.input * channels);
  const Span rows = w.down.outputs_of(y);
  for (int row = rows.begin; row < rows.end; ++row) {
    const Index first = (line / w.down.input * w.down.output + row) * w.across.output;
    for (int column = 0; column < w.across.output; ++column) {
      const Span across = w.across.inputs_of(column);
      const int first_tap =
          (y - w.down.source(row, 0)) * w.across.size - w.across.source(column, 0);
      for_vectors(0, channels, [&](Index channel, int lanes) {
        const Index i = (first + column) * channels + channel;
        Vec slope = load(host(o.y) + i, lanes);
        if (o.gate) slope = load(host(o.gate) + i, lanes) > 0.0F ? slope : Vec{};
        if (o.mode == op::PoolMode::average) slope *= share_of(w.down.inputs_of(row), across);
        const Vec tap = kLargest ? load(host(o.taps) + i, lanes) : Vec{};
        for (int x = across.begin; x < across.end; ++x) {
          float* sum = to + x * channels + channel;
          Vec term = slope;
          if (kLargest) term = tap == static_cast<float>(first_tap + x) ? slope : Vec{};
          store(sum, lanes, load(sum, lanes) + term);
        }
      });
    }
  }
}

// No input is in two windows, so nothing is summed.
__attribute__((flatten)) void unhalve_line(const op::Unpooling o, Index line) {
  const Window& w = o.window;
  const Index channels = w.channels;
  const Index y = line % w.down.input;
  const Index columns = y / 2 < w.down.output ? w.across.output : 0;
  const Index first = (line / w.down.input * w.down.output + y / 2) * w.across.output;
  const auto left = static_cast<float>(y % 2 * 2);
  float* to = host(o.x) + line * w.across.input * channels;
  for (Index column = 0; column < columns; ++column, to += 2 * channels) {
    for_vectors(0, channels, [&](Index channel, int lanes) {
      const Index i = (first + column) * channels + channel;
      Vec slope = load(host(o.y) + i, lanes);
      if (o.gate) slope = load(host(o.gate) + i, lanes) > 0.0F ? slope : Vec{};
      const Vec tap = load(host(o.taps) + i, lanes);
      store(to + channel, lanes, tap == left ? slope : Vec{});
      store(to + channels + channel, lanes, tap == left + 1 ? slope : Vec{});
    });
  }
  clear_row(to, (w.across.input - 2 * columns) * channels);
}

void run(const op::Unpooling& o, const Context& context) {
  const Window& w = o.window;
  const auto of_largest = halves(w) ? unhalve_line : unpool_line<true>;
  const auto make = o.mode == op::PoolMode::max ? of_largest : unpool_line<false>;
  for_lines(context, w.images * w.down.input, w.inputs() * w.channels,
            [&](Index line) { make(o, line); });
}
