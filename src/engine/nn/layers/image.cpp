// The layers that move an image's pixels: random augmentation, upsampling and padding.
#include <algorithm>

#include "core/sampler_settings.h"
#include "nn/functions.h"
#include "nn/windows.h"

namespace minnow {
namespace {

// Affine maps of a batch of images. The extents of `sampling` are taken from `x`. An output of
// another shape must be an enlargement.
Tensor warp(const Tensor& x, Sampling sampling, Floats maps, Index map_stride,
            const Shape& output) {
  Tape& tape = x.tape();
  sampling.height = narrow(x.shape()[1]);
  sampling.width = narrow(x.shape()[2]);
  sampling.channels = narrow(x.shape()[3]);
  const op::Warping warping{sampling, output[0],  narrow(output[1]),  narrow(output[2]),
                            maps,     map_stride, output != x.shape()};
  const View y = tape.allocate(output);
  tape.emit(op::Warp{warping, data_of(x), y.data});
  const auto rule = [=, &tape](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
    const View dx = tape.allocate(x.shape());
    tape.emit(op::WarpGradient{warping, data_of(dy), dx.data});
    return {with_gradient(dx, {dy}, {"the gradient of resampling an image"})};
  };
  return with_gradient(y, {x}, {"resampling", rule});
}

using JitterOf = Jitter (*)(const Config& config, const Shape& image);

Jitter flip_jitter(const Config& config, const Shape& /*image*/) {
  Jitter jitter;
  std::tie(jitter.flips_down, jitter.flips_across) =
      config.choice<std::pair<bool, bool>>("mode", {{"horizontal", {false, true}},
                                                    {"vertical", {true, false}},
                                                    {"horizontal_and_vertical", {true, true}}});
  return jitter;
}

Jitter rotation_jitter(const Config& config, const Shape& /*image*/) {
  Jitter jitter;
  jitter.turn = interval_of(config, "factor");
  return jitter;
}

Jitter zoom_jitter(const Config& config, const Shape& /*image*/) {
  Jitter jitter;
  jitter.zoom_down = interval_of(config, "height_factor", 1, 1);
  jitter.zoom_across = interval_of(config, "width_factor", 1, 1);
  jitter.keeps_aspect = !config.has("width_factor");
  return jitter;
}

Jitter translation_jitter(const Config& config, const Shape& image) {
  Jitter jitter;
  jitter.shift_down = interval_of(config, "height_factor", static_cast<double>(image[0]));
  jitter.shift_across = interval_of(config, "width_factor", static_cast<double>(image[1]));
  return jitter;
}

// In training, flips, turns, zooms or shifts each image at random.
template <JitterOf kJitterOf>
class Augmentation final : public Layer {
 public:
  explicit Augmentation(const Config& config) : config_(config) {
    // A flip moves whole pixels, and has neither setting.
    sampling_.bilinear = false;
    if (!config.has("fill_mode")) return;
    sampling_ = border_of(config);
    sampling_.bilinear =
        config.choice<bool>("interpolation", {{"nearest", false}, {"bilinear", true}});
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    kJitterOf(config_, only_input(inputs, 2));
    return {inputs[0]};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor& x = call.x();
    if (!call.training) return {{x}};
    const Shape& shape = x.shape();
    const Floats maps = call.tape.scratch(shape[0] * kMapFloats);
    call.tape.emit(op::DrawMaps{maps, shape[0], narrow(shape[1]), narrow(shape[2]),
                                kJitterOf(config_, sample_of(shape)),
                                call.key(config_, Purpose::augmentation)});
    return {{warp(x, sampling_, maps, kMapFloats, shape)}};
  }

 private:
  Config config_;
  Sampling sampling_;
};

// Enlarges an image by whole factors.
class UpSampling final : public Layer {
 public:
  explicit UpSampling(const Config& config)
      : factors_(config.integers("size")),
        bilinear_(config.choice<bool>("interpolation", {{"nearest", false}, {"bilinear", true}})) {
    if (factors_.size() != 2) reject("needs a `size` for each of two axes.");
    element_count(factors_);
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, 2);
    return {{input[0] * factors_[0], input[1] * factors_[1], input[2]}};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    // Repeating each pixel is the gradient of summing each block.
    if (!bilinear_) {
      const Window blocks = window_over(sample_of(call.output),
                                        {{factors_[0], factors_[0]}, {factors_[1], factors_[1]}});
      return {{unpool(call.x(), blocks, op::PoolMode::sum, call.output)}};
    }
    // The centres of pixels keep their places.
    const float down = 1 / static_cast<float>(factors_[0]);
    const float across = 1 / static_cast<float>(factors_[1]);
    const Tensor map =
        call.tape.constant({down, 0, (down - 1) / 2, 0, across, (across - 1) / 2}, {kMapFloats});
    return {{warp(call.x(), {}, data_of(map), 0, call.output)}};
  }

 private:
  Shape factors_;
  bool bilinear_;
};

// Rows and columns of zeros around an image: the sums over windows of one pixel, some of which lie
// in the padding. That takes one pass, where pad() would take two for each axis.
class ZeroPadding final : public Layer {
 public:
  explicit ZeroPadding(const Config& config) : margins_(config.integers("padding")) {
    const auto is_sound = [](Index margin) { return margin >= 0 && margin <= kMaxElements; };
    if (margins_.size() != 4 || !std::all_of(margins_.begin(), margins_.end(), is_sound)) {
      reject("needs a `padding` of 0 or more for the top, bottom, left and right.");
    }
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, 2);
    return {output_shape(window_for(input), input, input.back())};
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Window window = window_for(sample_of(call.x().shape()));
    return {{pool(call.x(), window, op::PoolMode::sum, call.output)}};
  }

 private:
  [[nodiscard]] Window window_for(const Shape& input) const {
    const auto padded = [&](std::size_t axis) {
      const Index before = margins_[2 * axis];
      return WindowSettings{}.placed(input[axis], before + input[axis] + margins_[2 * axis + 1],
                                     before);
    };
    return window_of({padded(0), padded(1)}, input.back());
  }

  Shape margins_;
};

[[maybe_unused]] const bool kImageRegistered =
    register_layer<Augmentation<flip_jitter>>("random_flip") &&
    register_layer<Augmentation<rotation_jitter>>("random_rotation") &&
    register_layer<Augmentation<zoom_jitter>>("random_zoom") &&
    register_layer<Augmentation<translation_jitter>>("random_translation") &&
    register_layer<UpSampling>("up_sampling2d") && register_layer<ZeroPadding>("zero_padding2d");

}  // namespace
}  // namespace minnow
