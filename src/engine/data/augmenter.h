// What image_data_generator() does to each image on its way into a batch.
#pragma once

#include "core/config.h"
#include "core/random.h"
#include "core/sampler.h"
#include "data/images.h"

namespace minnow {

class Augmenter {
 public:
  // Lengths in `config` are in pixels, and angles in whole turns.
  Augmenter(const Config& config, const Images& images);

  // The result depends on `key` and `number`, and on nothing that came before.
  void apply(const void* image, Key key, Index number, float* out) const;

 private:
  template <class Value>
  void move(const Value* image, Key key, Index number, float* out) const;
  void tint(Key key, Index number, float* values) const;
  void standardize(float* values) const;

  bool reads_floats_;
  Index count_;
  Sampling sampling_;
  Jitter jitter_;
  Interval channel_shift_, brightness_;
  float scale_;
  bool centres_, standardizes_;
};

}  // namespace minnow
