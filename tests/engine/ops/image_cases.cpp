// Convolutions, pooling and affine maps.
#include <algorithm>
#include <cmath>

#include "ops/op_case.h"

namespace minnow::test {
namespace {

std::string describe(const Window& w) {
  std::ostringstream text;
  text << w.images << " images of " << w.channels << " channels;";
  for (const WindowAxis& s : {w.down, w.across}) {
    text << ' ' << to_string({s.input, s.output, s.size, s.stride, s.dilation, s.before});
  }
  return text.str();
}

// Each window holds at least one input. Some inputs may lie under none.
WindowAxis random_axis(Draws& draws, bool dilates) {
  const auto below = [&draws](int limit) { return static_cast<int>(draws.below(limit)); };
  WindowAxis s{0, 1 + below(5), 1 + below(3), 1 + below(3), dilates ? 1 + below(2) : 1};
  s.before = below(s.size);
  s.input = std::max(s.source(s.output - 1, 0) + 1, 1) + below(s.size * s.dilation + 1);
  return s;
}

Window random_window(Draws& draws, bool dilates) {
  const int channels[] = {1, 2, 3, 7, 8, 17, 33};
  return {1 + draws.below(3), random_axis(draws, dilates), random_axis(draws, dilates),
          channels[draws.below(7)]};
}

// Calls body(output pixel, tap, input pixel) wherever a tap is not on padding.
template <class Body>
void for_taps(const Window& w, const Body& body) {
  for (Index output = 0; output < w.outputs(); ++output) {
    const Index image = output / w.across.output / w.down.output;
    for (int tap = 0; tap < w.down.size * w.across.size; ++tap) {
      const Index y = output / w.across.output % w.down.output * w.down.stride +
                      tap / w.across.size * w.down.dilation - w.down.before;
      const Index x = output % w.across.output * w.across.stride +
                      tap % w.across.size * w.across.dilation - w.across.before;
      if (y < 0 || y >= w.down.input || x < 0 || x >= w.across.input) continue;
      body(output, tap, (image * w.down.input + y) * w.across.input + x);
    }
  }
}

// Calls body(input, weight, output) for the three floats of each multiplication.
template <class Body>
void for_multiplications(const op::ConvolutionShape& f, const Body& body) {
  const Index channels = f.window.channels;
  for_taps(f.window, [&](Index output, Index tap, Index input) {
    for (Index channel = 0; channel < channels; ++channel) {
      for (Index filter = 0; filter < f.filters; ++filter) {
        body(input * channels + channel, (tap * channels + channel) * f.filters + filter,
             output * f.filters + filter);
      }
    }
  });
}

// Calls body(case, filtering, patches that fit in the scratch, options).
template <class Body>
void for_filterings(const Body& body) {
  const WindowAxis same{14, 14, 3, 1, 1, 1};
  // Several blocks and parts, several panels each way, windows of one pixel, and a long kernel.
  std::vector<op::ConvolutionShape> all{{{3, same, same, 5}, 24},
                                        {{2, {5, 3, 3}, {4, 3, 2}, 81}, 70},
                                        {{2, {3, 3}, {4, 4}, 6}, 5},
                                        {{2, {3, 2, 1, 2}, {4, 2, 1, 2}, 6}, 5},
                                        {{1, {}, {4, 3, 2}, 3}, 300},
                                        // So many filters and channels that cuBLAS takes them.
                                        {{2, {4, 3, 2}, {3, 3, 2, 1, 1, 1}, 130}, 131},
                                        // A gradient that a GPU runs as a convolution.
                                        {{3, {9, 7, 3, 1, 2, 2}, {8, 9, 2, 1, 3, 1}, 67}, 19}};
  Draws draws(1);
  for (int i = 0; i < 40; ++i)
    all.push_back({random_window(draws, true), kCounts[draws.below(14)] % 40});
  // Winograd's tiles: padded or not, sticking out, and with several panels each way.
  all.insert(all.end(), {{{2, same, same, 19}, 45},
                         {{1, {21, 19, 3}, {23, 21, 3}, 16}, 70},
                         {{1, {20, 20, 3, 1, 1, 1}, {22, 20, 3}, 130}, 16},
                         // More blocks of tiles than have a slot.
                         {{1, {1, 3, 3, 1, 1, 2}, {144, 146, 3, 1, 1, 2}, 16}, 65}});
  for (const op::ConvolutionShape& f : all) {
    const Index patches = draws.below(2) == 0 ? f.ample_patches() : 1 + f.window.outputs() / 3;
    const Index options = draws.below(32);
    OpCase c(describe(f.window), "filters", f.filters, "patches", patches, "options", options);
    body(c, f, patches, options);
  }
}

template <class Operation>
void convolve(const Check& check) {
  constexpr bool kForward = std::is_same_v<Operation, op::Convolve>;
  for_filterings([&](OpCase& c, const op::ConvolutionShape& f, Index patches, Index options) {
    const Index inputs = f.window.inputs() * f.window.channels;
    const Index outputs = f.window.outputs() * f.filters;
    const Index columns = kForward ? f.filters : f.window.channels;
    const auto x = c.random(kForward ? inputs : outputs);
    const auto kernel = c.random(f.window.patch() * f.filters);
    Reals sums(kForward ? outputs : inputs);
    for_multiplications(f, [&](Index input, Index weight, Index output) {
      sums[kForward ? output : input] += x[kForward ? input : output] * kernel[weight];
    });
    const auto bias = c.random(columns);
    const auto gate = c.random(length(sums));
    const auto scale = c.random(columns);
    const auto shift = c.random(columns);
    const auto addend = c.random(length(sums));
    const Floats y = c.output(length(sums));
    const bool caps = (options & 3) == 3;
    const auto finished = [&](Index i) {
      double sum = sums[i] + (options & 1 ? bias[i % columns] : 0);
      if (kForward && options & 8) sum = sum * scale[i % columns] + shift[i % columns];
      if (kForward && options & 16) sum += addend[i];
      if (kForward && caps) sum = std::min(sum, 0.75);
      return (options & 2 && sum < 0) || (options & 4 && gate[i] <= 0) ? 0 : sum;
    };
    c.expect(y, length(sums), finished, std::sqrt(f.window.patch() * f.filters / columns));
    Operation operation{{f, x, kernel, y, c.scratch(f.scratch_for(patches, false)),
                         bias.only_if(options & 1), (options & 2) != 0, gate.only_if(options & 4)}};
    if constexpr (kForward) {
      operation.scale = scale.only_if(options & 8);
      operation.shift = shift.only_if(options & 8);
      operation.addend = addend.only_if(options & 16);
      if (caps) operation.ceiling = 0.75F;
    }
    check(c, operation);
  });
}

void kernel_gradient(const Check& check) {
  for_filterings([&](OpCase& c, const op::ConvolutionShape& f, Index patches, Index /*options*/) {
    const auto x = c.random(f.window.inputs() * f.window.channels);
    const auto dy = c.random(f.window.outputs() * f.filters);
    Reals sums(f.window.patch() * f.filters);
    for_multiplications(
        f, [&](Index input, Index weight, Index output) { sums[weight] += x[input] * dy[output]; });
    const Floats kernel = c.output(length(sums));
    c.expect(
        kernel, length(sums), [&](Index i) { return sums[i]; }, std::sqrt(f.window.outputs()));
    check(c, op::KernelGradient{f, x, dy, kernel, c.scratch(f.scratch_for(patches, true))});
  });
}

// The operands of a depthwise convolution, and what each is found to be from the other two.
struct DepthwiseSums {
  Reals x, kernel, y;
  Reals to_x, to_kernel, to_y;

  DepthwiseSums(const Window& w, Draws& draws)
      : to_x(w.inputs() * w.channels), to_kernel(w.patch()), to_y(w.outputs() * w.channels) {
    const auto like = [&draws](Reals values) {
      for (double& value : values) value = static_cast<double>(draws.below(257) - 128) / 128;
      return values;
    };
    x = like(to_x), kernel = like(to_kernel), y = like(to_y);
    for_taps(w, [&](Index output, Index tap, Index input) {
      for (Index channel = 0; channel < w.channels; ++channel) {
        const Index i = input * w.channels + channel, o = output * w.channels + channel;
        const Index k = tap * w.channels + channel;
        to_x[i] += y[o] * kernel[k], to_kernel[k] += x[i] * y[o], to_y[o] += x[i] * kernel[k];
      }
    });
  }
};

template <class Body>
void for_depthwise_windows(const Body& body) {
  const WindowAxis same{14, 14, 3, 1, 1, 1};
  // Several parts and every run of vectors, and taps that a stride and a dilation leave out.
  std::vector<Window> all{{2, same, same, 117}, {1, {20, 4, 5, 4, 2, 1}, {19, 5, 7, 2, 2, 2}, 5}};
  all.push_back({1, {8, 4, 3, 2}, {13, 6, 3, 2, 2, 2}, 21});
  Draws draws(1);
  for (int i = 0; i < 30; ++i) all.push_back(random_window(draws, true));
  for (const Window& w : all) {
    OpCase c(describe(w));
    body(c, w, DepthwiseSums(w, draws), draws.below(16));
  }
}

void depthwise(const Check& check) {
  for_depthwise_windows([&](OpCase& c, const Window& w, const DepthwiseSums& sums, Index options) {
    const auto bias = c.random(w.channels), scale = c.random(w.channels);
    const auto shift = c.random(w.channels);
    const bool relu = (options & 4) != 0;
    const float ceiling = relu && options & 8 ? 0.75F : HUGE_VALF;
    const Floats y = c.output(length(sums.y));
    const auto finished = [&](Index i) {
      double sum = sums.to_y[i] + (options & 1 ? bias[i % w.channels] : 0);
      if (options & 2) sum = sum * scale[i % w.channels] + shift[i % w.channels];
      return relu ? std::clamp<double>(sum, 0, ceiling) : sum;
    };
    c.expect(y, length(sums.y), finished, 3);
    check(c, op::Depthwise{w, c.given(sums.x), c.given(sums.kernel), y, bias.only_if(options & 1),
                           scale.only_if(options & 2), shift.only_if(options & 2), relu, ceiling});
  });
}

void depthwise_transposed(const Check& check) {
  for_depthwise_windows([&](OpCase& c, const Window& w, const DepthwiseSums& sums, Index) {
    const Floats x = c.output(length(sums.x));
    c.expect(
        x, length(sums.x), [&](Index i) { return sums.to_x[i]; }, 1);
    check(c, op::DepthwiseTransposed{w, c.given(sums.y), c.given(sums.kernel), x});
  });
}

void depthwise_gradient(const Check& check) {
  for_depthwise_windows([&](OpCase& c, const Window& w, const DepthwiseSums& sums, Index) {
    const Floats kernel = c.output(w.patch());
    c.expect(
        kernel, w.patch(), [&](Index i) { return sums.to_kernel[i]; }, 1);
    check(c, op::DepthwiseGradient{w, c.given(sums.x), c.given(sums.y), kernel,
                                   c.scratch(op::DepthwiseGradient::scratch_for(w))});
  });
}

struct Pooled {
  Reals values, taps, counts;

  Pooled(const Window& w, op::PoolMode summary, const Reals& x)
      : values(w.outputs() * w.channels), taps(values), counts(values) {
    for_taps(w, [&](Index output, Index tap, Index input) {
      for (Index channel = 0; channel < w.channels; ++channel) {
        const Index i = output * w.channels + channel;
        const double value = x[input * w.channels + channel];
        const bool leads = counts[i]++ == 0 || value > values[i];
        if (leads) taps[i] = static_cast<double>(tap);
        values[i] = summary != op::PoolMode::max ? values[i] + value : leads ? value : values[i];
      }
    });
    if (summary != op::PoolMode::average) counts.assign(counts.size(), 1);
  }
};

// Calls body(case, window, summary, inputs). The inputs have many ties.
template <class Body>
void for_poolings(const Body& body) {
  Draws draws(2);
  std::vector<Window> all{{6, {20, 10, 3, 2}, {21, 10, 2, 2}, 19},
                          {2, {4, 2, 3, 2, 1, 1}, {5, 3, 3, 2, 1, 1}, 101}};
  for (int i = 0; i < 30; ++i) all.push_back(random_window(draws, false));
  // Windows of 2 by 2: that fit, that leave a row and a column over, and that stick out.
  all.push_back({4, {6, 3, 2, 2}, {4, 2, 2, 2}, 32});
  all.push_back({3, {5, 2, 2, 2}, {7, 3, 2, 2}, 19});
  all.push_back({3, {5, 3, 2, 2}, {7, 3, 2, 2}, 3});
  // As for zero padding, some of whose windows hold nothing.
  all.push_back({2, {3, 7, 1, 1, 1, 2}, {2, 5, 1, 1, 1, 1}, 3});
  for (const Window& w : all) {
    for (const auto summary : {op::PoolMode::max, op::PoolMode::average, op::PoolMode::sum}) {
      if (&w == &all.back() && summary != op::PoolMode::sum) continue;
      OpCase c(describe(w), static_cast<int>(summary));
      body(c, w, summary,
           tabulate(w.inputs() * w.channels, [&](Index) { return draws.below(5) - 3.0; }));
    }
  }
}

void pooling(const Check& check) {
  for_poolings([&](OpCase& c, const Window& w, op::PoolMode summary, const Reals& x) {
    const Pooled wanted(w, summary, x);
    const Index count = length(wanted.values);
    op::Pooling operation{w, summary, c.given(x), c.output(count)};
    c.expect(operation.y, count, [&](Index i) { return wanted.values[i] / wanted.counts[i]; });
    if (summary == op::PoolMode::max && w.images != 2) {
      operation.taps = c.output(count);
      c.expect_exactly(operation.taps, count, [&](Index i) { return wanted.taps[i]; });
    }
    check(c, operation);
  });
  OpCase c("NaN");
  const Floats y = c.output(1);
  c.expect(y, 1, [](Index) { return NAN; });
  check(c, op::Pooling{{1, {}, {3, 1, 3}, 1}, op::PoolMode::max, c.given({1, NAN, 2}), y});
}

void unpooling(const Check& check) {
  for_poolings([&](OpCase& c, const Window& w, op::PoolMode summary, const Reals& x) {
    const Pooled pooled(w, summary, x);
    const bool largest = summary == op::PoolMode::max;
    const bool gated = w.images % 2 == 1;
    const auto dy = c.random(length(pooled.values));
    const auto gate = c.random(length(pooled.values));
    Reals sums(x.size());
    for_taps(w, [&](Index output, Index tap, Index input) {
      for (Index channel = 0; channel < w.channels; ++channel) {
        const Index i = output * w.channels + channel;
        if ((gated && gate[i] <= 0) || (largest && pooled.taps[i] != tap)) continue;
        sums[input * w.channels + channel] += dy[i] / pooled.counts[i];
      }
    });
    const Floats dx = c.output(length(x));
    c.expect(dx, length(x), [&](Index i) { return sums[i]; });
    check(c, op::Unpooling{w, summary, dy, dx, c.given(pooled.taps).only_if(largest),
                           gate.only_if(gated)});
  });
}

void draw_maps(const Check& check) {
  constexpr double kTurn = 6.283185307179586;
  for (const Index images : {1, 5, 1500}) {
    const Jitter jitter{{-0.9F, 0.8F}, {-0.1F, 0.05F}, {-2, 1}, {0, 3}, {0.5F, 1.5F},
                        {0.8F, 1},     images == 5,    true,    true};
    OpCase c(images);
    c.step.first_row = 11;
    const auto element = [&](Index at) {
      const auto draw = [&](std::uint64_t number, Interval range = {0, 1}) {
        const auto bits = static_cast<std::uint32_t>(
            random_bits(random_bits(3, c.step.number), number << 32U | (11 + at / 6)));
        return range.low + (range.high - range.low) * ((bits >> 8U) * 0x1p-24);
      };
      const double tall = draw(0, jitter.zoom_down);
      const double wide = jitter.keeps_aspect ? tall : draw(1, jitter.zoom_across);
      // Where the pixel (y, x) of a 5 x 7 image reads, along the axis that `at` is for.
      const auto source = [&](double y, double x) {
        y = (y - 2) * (draw(2) < 0.5 ? -tall : tall);
        x = (x - 3) * (draw(3) < 0.5 ? -wide : wide);
        x += -y * std::sin(kTurn * draw(4, jitter.shear)) - draw(7, jitter.shift_across);
        y = y * std::cos(kTurn * draw(4, jitter.shear)) - draw(6, jitter.shift_down);
        const double turn = kTurn * draw(5, jitter.turn);
        return at % 6 < 3 ? 2 + y * std::cos(turn) + x * std::sin(turn)
                          : 3 + x * std::cos(turn) - y * std::sin(turn);
      };
      return at % 3 == 2 ? source(0, 0) : source(at % 3 == 0, at % 3 == 1) - source(0, 0);
    };
    const Floats maps = c.output(images * kMapFloats);
    // A shift sums terms as large as the image.
    c.expect(maps, images * kMapFloats, element, 7);
    check(c, op::DrawMaps{maps, images, 5, 7, jitter, 3});
  }
}

int reference_pixel(int at, int size, Border border) {
  while (at < 0 || at >= size) {
    if (border == Border::constant) return -1;
    if (border == Border::nearest) at += at < 0 ? 1 : -1;
    if (border == Border::wrap) at += at < 0 ? size : -size;
    if (border == Border::reflect) at = at < 0 ? -1 - at : 2 * size - 1 - at;
  }
  return at;
}

// Calls body(result, source or -1, weight) for each term.
template <class Body>
void for_samples(const op::Warping& w, const Reals& maps, const Body& body) {
  const Sampling& s = w.sampling;
  for (Index pixel = 0; pixel < w.images * w.height * w.width; ++pixel) {
    const Index image = pixel / w.width / w.height;
    const auto place = [&](const double* m) {
      const double at = m[0] * (pixel / w.width % w.height) + m[1] * (pixel % w.width) + m[2];
      return s.bilinear ? at : std::floor(at + 0.5);
    };
    const double y = place(&maps[image * w.map_stride]);
    const double x = place(&maps[image * w.map_stride + 3]);
    for (int corner = 0; corner < 4; ++corner) {
      const int down = static_cast<int>(std::floor(y)) + corner / 2;
      const int across = static_cast<int>(std::floor(x)) + corner % 2;
      const int row = reference_pixel(down, s.height, s.border);
      const int column = reference_pixel(across, s.width, s.border);
      for (Index channel = 0; channel < s.channels; ++channel) {
        const Index source = ((image * s.height + row) * s.width + column) * s.channels + channel;
        body(pixel * s.channels + channel, row < 0 || column < 0 ? -1 : source,
             (1 - std::abs(y - down)) * (1 - std::abs(x - across)));
      }
    }
  }
}

void enlargement_gradient(const Check& check) {
  OpCase c("enlarged");
  const auto map = c.given({0.5, 0, -0.25, 0, 0.25, -0.375});
  const op::Warping w{{3, 2, 5}, 2, 6, 8, map, 0, true};
  const auto dy = c.random(2 * 6 * 8 * 5);
  Reals sums(2 * 3 * 2 * 5);
  for_samples(w, map.values, [&](Index result, Index source, double weight) {
    sums[source] += weight * dy[result];
  });
  const Floats dx = c.output(length(sums));
  c.expect(dx, length(sums), [&](Index i) { return sums[i]; });
  check(c, op::WarpGradient{w, dy, dx});
}

template <bool kGradient>
void warp(const Check& check) {
  if (kGradient) enlargement_gradient(check);
  for (const Border border : {Border::constant, Border::nearest, Border::reflect, Border::wrap}) {
    for (const bool bilinear : kBoth) {
      for (const auto& [images, channels] : {std::pair{2, 1}, {3, 3}, {9, 19}}) {
        OpCase c(static_cast<int>(border), bilinear, images, channels);
        // Eighths are exact, so that no pixel is chosen by rounding.
        const auto maps =
            c.given(tabulate(images * 6, [&](Index) { return (c.draws().below(41) - 20) / 8.0; }));
        const op::Warping w{
            {4, 5, channels, bilinear, border, 0.5F}, images, 6, 7, maps, images == 2 ? 0 : 6};
        const auto from = c.random(images * channels * (kGradient ? 42 : 20));
        Reals sums(images * channels * (kGradient ? 20 : 42));
        for_samples(w, maps.values, [&](Index result, Index source, double weight) {
          if (!kGradient) sums[result] += weight * (source < 0 ? 0.5 : from[source]);
          if (kGradient && source >= 0) sums[source] += weight * from[result];
        });
        const Floats to = c.output(length(sums));
        c.expect(to, length(sums), [&](Index i) { return sums[i]; });
        check(c, kGradient ? Op(op::WarpGradient{w, from, to}) : Op(op::Warp{w, from, to}));
      }
    }
  }
}

}  // namespace

std::vector<OpFamily> image_families() {
  return {MINNOW_FAMILY(Convolve, convolve<op::Convolve>),
          MINNOW_FAMILY(ConvolveTransposed, convolve<op::ConvolveTransposed>),
          MINNOW_FAMILY(KernelGradient, kernel_gradient),
          MINNOW_FAMILY(Depthwise, depthwise),
          MINNOW_FAMILY(DepthwiseTransposed, depthwise_transposed),
          MINNOW_FAMILY(DepthwiseGradient, depthwise_gradient),
          MINNOW_FAMILY(Pooling, pooling),
          MINNOW_FAMILY(Unpooling, unpooling),
          MINNOW_FAMILY(DrawMaps, draw_maps),
          MINNOW_FAMILY(Warp, warp<false>),
          MINNOW_FAMILY(WarpGradient, warp<true>)};
}

}  // namespace minnow::test
