#include "data/augmenter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/compiler.h"
#include "core/sampler_settings.h"

namespace minnow {
namespace {

// clang-format off
#include "core/threefry.inc"
#include "core/sampler.inc"
// clang-format on

bool is_identity(const Map& map) {
  return map.down[0] == 1 && map.down[1] == 0 && map.down[2] == 0 && map.across[0] == 0 &&
         map.across[1] == 1 && map.across[2] == 0;
}

}  // namespace

Augmenter::Augmenter(const Config& config, const Images& images)
    : reads_floats_(images.holds_floats),
      count_(images.size.values()),
      sampling_(border_of(config)),
      jitter_{interval_of(config, "turn"),
              interval_of(config, "shear"),
              interval_of(config, "shift_down"),
              interval_of(config, "shift_across"),
              interval_of(config, "zoom", 1, 1),
              interval_of(config, "zoom", 1, 1),
              false,
              config.flag("vertical_flip"),
              config.flag("horizontal_flip")},
      channel_shift_(interval_of(config, "channel_shift")),
      brightness_(interval_of(config, "brightness", 1, 1)),
      scale_(config.real("rescale", 1)),
      centres_(config.flag("samplewise_center")),
      standardizes_(config.flag("samplewise_std_normalization")) {
  sampling_.height = images.size.height;
  sampling_.width = images.size.width;
  sampling_.channels = images.size.channels;
}

void Augmenter::apply(const void* image, Key key, Index number, float* out) const {
  if (reads_floats_) {
    move(static_cast<const float*>(image), key, number, out);
  } else {
    move(static_cast<const std::uint8_t*>(image), key, number, out);
  }
  tint(key, number, out);
  if (scale_ != 1) std::for_each(out, out + count_, [scale = scale_](float& x) { x *= scale; });
  if (centres_ || standardizes_) standardize(out);
}

template <class Value>
void Augmenter::move(const Value* image, Key key, Index number, float* out) const {
  const Sampling sampling = sampling_;
  const Map map = draw_map(jitter_, sampling.height, sampling.width, key, number);
  if (is_identity(map)) {
    std::copy_n(image, count_, out);
    return;
  }
  const auto read = [image](int i) { return static_cast<float>(image[i]); };
  for (int row = 0; row < sampling.height; ++row) {
    for (int column = 0; column < sampling.width; ++column) {
      const Footprint footprint = footprint_of(sampling, map, row, column);
      for (int channel = 0; channel < sampling.channels; ++channel) {
        *out++ = footprint.blend(channel, read);
      }
    }
  }
}

// As in Keras, a shift stays within the image's own range, and brightness within 0 to 255.
void Augmenter::tint(Key key, Index number, float* values) const {
  float* const end = values + count_;
  if (const float shift = between(channel_shift_, draw_share(key, number, kMapDraws)); shift != 0) {
    const float low = *std::min_element(values, end);
    const float high = *std::max_element(values, end);
    std::for_each(values, end, [=](float& x) { x = std::clamp(x + shift, low, high); });
  }
  if (const float gain = between(brightness_, draw_share(key, number, kMapDraws + 1)); gain != 1) {
    std::for_each(values, end, [=](float& x) { x = std::min(x * gain, std::max(x, 255.0F)); });
  }
}

void Augmenter::standardize(float* values) const {
  float* const end = values + count_;
  const auto count = static_cast<double>(count_);
  const auto mean = static_cast<float>(std::accumulate(values, end, 0.0) / count);
  std::for_each(values, end, [=](float& x) { x -= mean; });
  if (!standardizes_) return;
  const auto deviation =
      static_cast<float>(std::sqrt(std::inner_product(values, end, values, 0.0) / count) + 1e-6);
  std::for_each(values, end, [=](float& x) { x /= deviation; });
}

}  // namespace minnow
