// Convolutions over sequences and images, and their transpose.
#include <algorithm>

#include "nn/functions.h"
#include "nn/layer.h"
#include "nn/windows.h"

namespace minnow {
namespace {

// A transposed convolution runs the window's products the other way: from its outputs to its
// inputs.
template <bool kTransposed>
class ConvolutionLayer final : public Layer {
 public:
  explicit ConvolutionLayer(const Config& config)
      : config_(config),
        filters_(config.integer("filters")),
        steppings_(steppings_of(config, "kernel_size")),
        activation_(config) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, length(steppings_));
    const op::Filtering filtering = filtering_of(input);
    const Window& window = filtering.window;
    Signature signature{kTransposed ? Shape{window.down.input, window.across.input, filters_}
                                    : output_shape(window, input, filters_)};
    Shape kernel = config_.integers("kernel_size");
    kernel.insert(kernel.end(), {window.channels, filtering.filters});
    signature.weights.push_back(weight_of(config_, "kernel", kernel));
    if (config_.flag("use_bias")) {
      signature.weights.push_back(weight_of(config_, "bias", {filters_}));
    }
    return signature;
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    using Forward = std::conditional_t<kTransposed, op::ConvolveTransposed, op::Convolve>;
    using Reverse = std::conditional_t<kTransposed, op::Convolve, op::ConvolveTransposed>;
    const Tensor& x = call.inputs[0];
    const Floats kernel = call.weights[0];
    const Floats bias = call.weights.size() > 1 ? call.weights[1] : Floats{};
    const Tensor y = tape.tensor(call.output);
    op::Filtering filtering = filtering_of(x.shape);
    filtering.window.images = tape.rows();
    const auto room = [&tape, filtering](bool kernel_gradient) {
      return tape.room(filtering.scratch_for(filtering.ample_patches(), kernel_gradient));
    };
    tape.emit(Forward{{filtering, x.data, kernel, y.data, room(false), bias}});
    tape.on_backward(y.data, {x.data, kernel, bias}, [=, &tape](Floats dy) {
      tape.contribute(kernel, filtering.window.patch() * filtering.filters, [&](Floats sum) {
        tape.emit(op::KernelGradient{filtering, kTransposed ? dy : x.data,
                                     kTransposed ? x.data : dy, sum, room(true)});
      });
      tape.contribute(bias, y.columns(), [&](Floats sum) {
        tape.emit(op::ColumnSum{dy, sum, tape.lines(y), y.columns()});
      });
      tape.contribute(x.data, tape.count(x), [&](Floats dx) {
        tape.emit(Reverse{{filtering, dy, kernel, dx, room(false)}});
      });
    });
    return activation_.apply(tape, y);
  }

 private:
  [[nodiscard]] op::Filtering filtering_of(const Shape& input) const {
    if (!kTransposed) return {window_over(input, steppings_), filters_};
    if (steppings_.size() != 2) reject("needs two axes.");
    return {window_of({widened(0, input[0]), widened(1, input[1])}, filters_), input.back()};
  }

  // The slide that gives `extent` outputs, placed as Keras places it.
  [[nodiscard]] Slide widened(std::size_t axis, Index extent) const {
    const Stepping& stepping = steppings_[axis];
    const Index reach = stepping.reach();
    const bool same = stepping.padding == Stepping::Padding::same;
    if (!config_.has("output_padding")) {
      const Index overhang = std::max<Index>(reach - stepping.stride, 0);
      return stepping.placed(extent * stepping.stride + (same ? 0 : overhang), extent,
                             same ? overhang / 2 : 0);
    }
    const Shape extras = config_.integers("output_padding");
    if (extras.size() != 2 || extras[axis] < 0 || extras[axis] >= stepping.stride) {
      reject("needs an `output_padding` of at least 0, and below its `strides`.");
    }
    const Index cropped = same ? reach / 2 * 2 - extras[axis] : -extras[axis];
    return stepping.placed((extent - 1) * stepping.stride + reach - cropped, extent,
                           std::max<Index>(cropped, 0) / 2);
  }

  Config config_;
  Index filters_;
  std::vector<Stepping> steppings_;
  ActivationFunction activation_;
};

[[maybe_unused]] const bool kConvolutionRegistered =
    register_layer<ConvolutionLayer<false>>("conv1d") &&
    register_layer<ConvolutionLayer<false>>("conv2d") &&
    register_layer<ConvolutionLayer<true>>("conv2d_transpose");

}  // namespace
}  // namespace minnow
