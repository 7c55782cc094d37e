// Convolutions over sequences and images, and their transpose.
#include <algorithm>

#include "nn/functions.h"
#include "nn/windows.h"

namespace minnow {
namespace {

struct FullOperations {
  op::ConvolutionShape sizes;

  [[nodiscard]] Scratch room(Tape& tape, bool kernel_gradient) const {
    return tape.temporary(sizes.scratch_for(sizes.ample_patches(), kernel_gradient));
  }
  [[nodiscard]] Op outputs(Tape& tape, Floats x, Floats k, Floats y) const {
    return op::Convolve{{sizes, x, k, y, room(tape, false)}};
  }
  [[nodiscard]] Op inputs(Tape& tape, Floats y, Floats k, Floats x) const {
    return op::ConvolveTransposed{{sizes, y, k, x, room(tape, false)}};
  }
  [[nodiscard]] Op kernel(Tape& tape, Floats x, Floats y, Floats k) const {
    return op::KernelGradient{sizes, x, y, k, room(tape, true)};
  }
};

struct DepthwiseOperations {
  Window window;

  [[nodiscard]] Op outputs(Tape& /*tape*/, Floats x, Floats k, Floats y) const {
    return op::Depthwise{window, x, k, y};
  }
  [[nodiscard]] Op inputs(Tape& /*tape*/, Floats y, Floats k, Floats x) const {
    return op::DepthwiseTransposed{window, y, k, x};
  }
  [[nodiscard]] Op kernel(Tape& tape, Floats x, Floats y, Floats k) const {
    return op::DepthwiseGradient{window, x, y, k,
                                 tape.temporary(op::DepthwiseGradient::scratch_for(window))};
  }
};

// The three convolutions of one window. Each gives one of its inputs, its outputs and its kernel
// from the other two, and so they are one another's gradients.
template <class Operations>
struct Convolutions {
  Operations operations;
  Shape input_shape, output_shape, kernel_shape;

  [[nodiscard]] Tensor outputs(const Tensor& x, const Tensor& k) const {
    Tape& tape = x.tape();
    const View y = tape.allocate(output_shape);
    const Floats dense_x = data_of(x);
    tape.emit(operations.outputs(tape, dense_x, data_of(k), y.data));
    const auto rule = [*this, x, k](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
      const Tensor dk = kernel(x, dy);
      return {inputs(dy, k), dk};
    };
    return with_gradient(y, {x, k}, {"a convolution", rule});
  }

  [[nodiscard]] Tensor inputs(const Tensor& y, const Tensor& k) const {
    Tape& tape = y.tape();
    const View x = tape.allocate(input_shape);
    const Floats dense_y = data_of(y);
    tape.emit(operations.inputs(tape, dense_y, data_of(k), x.data));
    const auto rule = [*this, y, k](const Tensor& /*x*/, const Tensor& dx) -> std::vector<Tensor> {
      const Tensor dk = kernel(dx, y);
      return {outputs(dx, k), dk};
    };
    return with_gradient(x, {y, k}, {"a convolution", rule});
  }

  [[nodiscard]] Tensor kernel(const Tensor& x, const Tensor& y) const {
    Tape& tape = x.tape();
    const View k = tape.allocate(kernel_shape);
    const Floats dense_x = data_of(x);
    tape.emit(operations.kernel(tape, dense_x, data_of(y), k.data));
    const auto rule = [*this, x, y](const Tensor& /*k*/, const Tensor& dk) -> std::vector<Tensor> {
      return {inputs(y, dk), outputs(x, dk)};
    };
    return with_gradient(k, {x, y}, {"a convolution", rule});
  }
};

// A transposed convolution runs the other way: from the window's outputs to its inputs.
template <bool kTransposed>
class ConvolutionLayer final : public Layer {
 public:
  explicit ConvolutionLayer(const Config& config)
      : config_(config),
        filters_(config.integer("filters")),
        settings_(window_settings(config, "kernel_size")),
        activation_(config) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, length(settings_));
    const op::ConvolutionShape sizes = sizes_of(input);
    const Window& window = sizes.window;
    Signature signature{kTransposed ? Shape{window.down.input, window.across.input, filters_}
                                    : output_shape(window, input, filters_)};
    Shape kernel = config_.integers("kernel_size");
    kernel.insert(kernel.end(), {window.channels, sizes.filters});
    signature.weights.push_back(weight_of(config_, "kernel", kernel));
    if (config_.flag("use_bias")) {
      signature.weights.push_back(weight_of(config_, "bias", {filters_}));
    }
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor& x = call.x();
    const Tensor& kernel = call.weights[0];
    op::ConvolutionShape sizes = sizes_of(sample_of(x.shape()));
    sizes.window.images = x.shape()[0];
    using Full = Convolutions<FullOperations>;
    const Tensor y = kTransposed
                         ? Full{{sizes}, call.output, x.shape(), kernel.shape()}.inputs(x, kernel)
                         : Full{{sizes}, x.shape(), call.output, kernel.shape()}.outputs(x, kernel);
    return {{activation_(call.weights.size() > 1 ? y + call.weights[1] : y)}};
  }

 private:
  [[nodiscard]] op::ConvolutionShape sizes_of(const Shape& input) const {
    if (!kTransposed) return {window_over(input, settings_), filters_};
    if (settings_.size() != 2) reject("needs two axes.");
    return {window_of({widened(0, input[0]), widened(1, input[1])}, filters_), input.back()};
  }

  // The axis that gives `extent` outputs, placed as Keras places it.
  [[nodiscard]] WindowAxis widened(std::size_t axis, Index extent) const {
    const WindowSettings& along = settings_[axis];
    const Index reach = along.reach();
    const bool same = along.padding == WindowSettings::Padding::same;
    if (!config_.has("output_padding")) {
      const Index overhang = std::max<Index>(reach - along.stride, 0);
      return along.placed(extent * along.stride + (same ? 0 : overhang), extent,
                          same ? overhang / 2 : 0);
    }
    const Shape extras = config_.integers("output_padding");
    if (extras.size() != 2 || extras[axis] < 0 || extras[axis] >= along.stride) {
      reject("needs an `output_padding` of at least 0, and below its `strides`.");
    }
    const Index cropped = same ? reach / 2 * 2 - extras[axis] : -extras[axis];
    return along.placed((extent - 1) * along.stride + reach - cropped, extent,
                        std::max<Index>(cropped, 0) / 2);
  }

  Config config_;
  Index filters_;
  std::vector<WindowSettings> settings_;
  Activation activation_;
};

// Gives each channel one filter of its own.
class DepthwiseLayer final : public Layer {
 public:
  explicit DepthwiseLayer(const Config& config)
      : config_(config), settings_(window_settings(config, "kernel_size")) {}

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    const Shape& input = only_input(inputs, length(settings_));
    Signature signature{output_shape(window_over(input, settings_), input, input.back())};
    Shape kernel = config_.integers("kernel_size");
    kernel.push_back(input.back());
    signature.weights.push_back(weight_of(config_, "kernel", kernel));
    return signature;
  }

  [[nodiscard]] std::vector<Masked> apply(const Call& call) const override {
    const Tensor& x = call.x();
    const Tensor& kernel = call.weights[0];
    Window window = window_over(sample_of(x.shape()), settings_);
    window.images = x.shape()[0];
    using Depthwise = Convolutions<DepthwiseOperations>;
    return {{Depthwise{{window}, x.shape(), call.output, kernel.shape()}.outputs(x, kernel)}};
  }

 private:
  Config config_;
  std::vector<WindowSettings> settings_;
};

[[maybe_unused]] const bool kConvolutionRegistered =
    register_layer<DepthwiseLayer>("depthwise") &&
    register_layer<ConvolutionLayer<false>>("conv1d") &&
    register_layer<ConvolutionLayer<false>>("conv2d") &&
    register_layer<ConvolutionLayer<true>>("conv2d_transpose");

}  // namespace
}  // namespace minnow
