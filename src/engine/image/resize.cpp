#include "image/resize.h"

#include <algorithm>
#include <cmath>

namespace minnow::image {
namespace {

using Filter = Resizing::Filter;

double sinc(double x) {
  const double angle = 3.141592653589793 * x;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double radius_of(Filter filter) {
  const double radii[] = {0.5, 0.5, 1, 2, 3};
  return radii[static_cast<int>(filter)];
}

// Of a pixel whose centre is `x` away, in units of which one pixel is `pixel` wide.
double weight_of(Filter filter, double x, double pixel) {
  x = std::abs(x);
  switch (filter) {
    case Filter::nearest: break;
    case Filter::area: return std::clamp(0.5 + pixel / 2 - x, 0.0, std::min(pixel, 1.0));
    case Filter::bilinear: return std::max(1 - x, 0.0);
    case Filter::bicubic:
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
    case Filter::lanczos3: return x < 3 ? sinc(x) * sinc(x / 3) : 0;
  }
  return 1;
}

// A stretch of one axis.
struct Stretch {
  Index first, count;
};

// For each pixel of a result: its `reach` weights, for the pixels from its `first`.
struct Taps {
  Index reach = 1;
  std::vector<Index> firsts;
  std::vector<float> weights;

  Taps(Stretch source, Index results, const Resizing& resizing) {
    const Filter filter = resizing.filter;
    const double step = static_cast<double>(source.count) / static_cast<double>(results);
    const double width = filter == Filter::area ? step : std::max(resizing.smooths ? step : 1, 1.0);
    const double radius = radius_of(filter) * width + (filter == Filter::area ? 0.5 : 0);
    if (filter != Filter::nearest) {
      reach = std::min(static_cast<Index>(std::ceil(2 * radius)), source.count);
    }
    for (Index i = 0; i < results; ++i) {
      const double centre = (static_cast<double>(i) + 0.5) * step;
      const double start = filter == Filter::nearest ? centre : std::floor(centre - radius + 0.5);
      const Index first = std::clamp<Index>(static_cast<Index>(start), 0, source.count - reach);
      firsts.push_back(source.first + first);
      float sum = 0;
      for (Index at = first; at < first + reach; ++at) {
        const double distance = (static_cast<double>(at) + 0.5 - centre) / width;
        sum += weights.emplace_back(weight_of(filter, distance, 1 / width));
      }
      std::for_each(weights.end() - reach, weights.end(), [sum](float& weight) { weight /= sum; });
    }
  }
};

// The middle of `extent`, as long as `other` times `numerator` over `denominator` if that is less.
Stretch middle_of(Index extent, Index other, Index numerator, Index denominator) {
  const Index count = std::clamp<Index>(other * numerator / denominator, 1, extent);
  return {(extent - count) / 2, count};
}

// Makes one row of the result from `line`, which has been filtered down the columns.
template <class Sample>
void filter_across(const std::vector<float>& line, const Taps& taps, Index channels, Sample* out) {
  const float* weights = taps.weights.data();
  for (const Index first : taps.firsts) {
    for (Index channel = 0; channel < channels; ++channel) {
      const float* from = line.data() + first * channels + channel;
      float sum = 0.5F;
      for (Index tap = 0; tap < taps.reach; ++tap) sum += weights[tap] * from[tap * channels];
      *out++ = static_cast<Sample>(std::clamp<float>(sum, 0, RasterOf<Sample>::kFull));
    }
    weights += taps.reach;
  }
}

template <class Sample>
AnyRaster resample(RasterOf<Sample>& raster, const Resizing& resizing) {
  const ImageSize from = raster.size;
  const ImageSize to = resizing.size;
  if (to.height == 0 || (to.height == from.height && to.width == from.width))
    return std::move(raster);
  Stretch source_rows{0, from.height};
  Stretch source_columns{0, from.width};
  Stretch rows{0, to.height};
  Stretch columns{0, to.width};
  if (resizing.aspect == Resizing::Aspect::crop) {
    source_rows = middle_of(from.height, from.width, to.height, to.width);
    source_columns = middle_of(from.width, from.height, to.width, to.height);
  } else if (resizing.aspect == Resizing::Aspect::pad) {
    rows = middle_of(to.height, to.width, from.height, from.width);
    columns = middle_of(to.width, to.height, from.width, from.height);
  }
  const Taps down(source_rows, rows.count, resizing);
  const Taps across(source_columns, columns.count, resizing);
  RasterOf<Sample> result;
  result.allocate(to.height, to.width, to.channels);
  std::vector<float> line(static_cast<std::size_t>(Index{from.width} * from.channels));
  for (Index row = 0; row < rows.count; ++row) {
    std::fill(line.begin(), line.end(), 0.0F);
    for (Index tap = 0; tap < down.reach; ++tap) {
      const float weight = down.weights.data()[row * down.reach + tap];
      const Sample* values = raster.row(down.firsts.data()[row] + tap);
      for (float& sum : line) sum += weight * static_cast<float>(*values++);
    }
    filter_across(line, across, to.channels,
                  result.row(rows.first + row) + columns.first * to.channels);
  }
  return result;
}

}  // namespace

Resizing::Resizing(const Config& config)
    : size{0, 0, static_cast<int>(config.integer("channels"))},
      filter(config.choice<Filter>("interpolation", {{"nearest", Filter::nearest},
                                                     {"area", Filter::area},
                                                     {"bilinear", Filter::bilinear},
                                                     {"bicubic", Filter::bicubic},
                                                     {"lanczos3", Filter::lanczos3}})),
      aspect(config.choice<Aspect>(
          "aspect", {{"stretch", Aspect::stretch}, {"crop", Aspect::crop}, {"pad", Aspect::pad}})),
      smooths(config.flag("smooths")) {
  if (size.channels != 1 && size.channels != 3 && size.channels != 4) {
    reject("An image has 1, 3 or 4 channels.");
  }
  if (!config.has("size")) return;
  const Shape extents = config.integers("size");
  if (extents.size() != 2 || element_count(extents) > kMostPixels) {
    reject("The size of an image is a height and a width, with at most " +
           std::to_string(kMostPixels) + " pixels in all.");
  }
  size.height = static_cast<int>(extents[0]);
  size.width = static_cast<int>(extents[1]);
}

AnyRaster resize(AnyRaster raster, const Resizing& resizing) {
  return std::visit([&](auto& one) { return resample(one, resizing); }, raster);
}

}  // namespace minnow::image
