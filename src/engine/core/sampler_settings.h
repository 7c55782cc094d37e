// Reads the sampler's settings, which the random layers and the image loader spell alike.
#pragma once

#include "core/config.h"
#include "core/sampler.h"

namespace minnow {

// Two numbers, each times `scale` and then plus `centre`. An absent setting is two zeros.
inline Interval interval_of(const Config& config, const char* key, double scale = 1,
                            double centre = 0) {
  const std::vector<double> ends = config.has(key) ? config.numbers(key) : std::vector{0.0, 0.0};
  if (ends.size() != 2) reject("The setting `" + std::string(key) + "` must be two numbers.");
  return {static_cast<float>(centre + scale * ends[0]),
          static_cast<float>(centre + scale * ends[1])};
}

// From `fill_mode` and `fill_value`. The caller sets the rest.
inline Sampling border_of(const Config& config) {
  Sampling sampling;
  sampling.border = config.choice<Border>("fill_mode", {{"constant", Border::constant},
                                                        {"nearest", Border::nearest},
                                                        {"reflect", Border::reflect},
                                                        {"wrap", Border::wrap}});
  sampling.border_value = config.real("fill_value");
  return sampling;
}

}  // namespace minnow
