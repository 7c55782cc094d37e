// In training, flips, turns, zooms or shifts each image at random.
#include "core/sampler_settings.h"
#include "nn/layer.h"
#include "nn/warps.h"

namespace minnow {
namespace {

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

  Tensor apply(Tape& tape, const Call& call) const override {
    const Tensor& x = call.inputs[0];
    if (!call.training) return x;
    const Floats maps = tape.scratch(tape.rows() * kMapFloats);
    tape.emit(op::DrawMaps{maps, tape.rows(), narrow(x.shape[0]), narrow(x.shape[1]),
                           kJitterOf(config_, x.shape), call.key(config_, Purpose::augmentation)});
    return warp(tape, x, sampling_, maps, kMapFloats, x.shape);
  }

 private:
  Config config_;
  Sampling sampling_;
};

[[maybe_unused]] const bool kAugmentationRegistered =
    register_layer<Augmentation<flip_jitter>>("random_flip") &&
    register_layer<Augmentation<rotation_jitter>>("random_rotation") &&
    register_layer<Augmentation<zoom_jitter>>("random_zoom") &&
    register_layer<Augmentation<translation_jitter>>("random_translation");

}  // namespace
}  // namespace minnow
