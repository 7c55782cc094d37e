#include "nn/functions.h"

namespace minnow {

Activation::Activation(const Config& config, const char* key)
    : function_(config.choice<std::optional<Function>>(key, {{"linear", Function::identity},
                                                             {"relu", Function::relu},
                                                             {"leaky_relu", Function::leaky_relu},
                                                             {"sigmoid", Function::sigmoid},
                                                             {"tanh", Function::tanh},
                                                             {"elu", Function::elu},
                                                             {"selu", Function::selu},
                                                             {"gelu", Function::gelu},
                                                             {"silu", Function::silu},
                                                             {"softplus", Function::softplus},
                                                             {"softsign", Function::softsign},
                                                             {"exponential", Function::exp},
                                                             {"softmax", std::nullopt}})) {}

Tensor Activation::operator()(const Tensor& x) const {
  if (!function_) return softmax(x);
  return *function_ == Function::identity ? x : elementwise(*function_, {x});
}

Function Activation::for_cell() const {
  if (!function_ || !info_of(*function_).suits_cells) {
    reject("can't have softmax, gelu, silu or softplus as an activation within its steps.");
  }
  return *function_;
}

Tensor softmax_logits(const Tensor& y) {
  const Node& node = y.node();
  return std::holds_alternative<primitive::Softmax>(node.primitive) ? node.inputs[0] : Tensor{};
}

Tensor sigmoid_logits(const Tensor& y) {
  const auto* map = std::get_if<primitive::Map>(&y.node().primitive);
  return map != nullptr && map->function == Function::sigmoid ? y.node().inputs[0] : Tensor{};
}

Tensor dropout(const Tensor& x, float rate, Key key) {
  // Stored models resume with the same draws, which were compared as whole words.
  const double threshold = std::floor(static_cast<double>(rate) * 0x1p32) * 0x1p-32;
  const Tensor drops = less(random_uniform(x.tape(), x.shape(), key, /*by_row=*/true), threshold);
  const Tensor y = where(drops, 0, x * (1 / (1 - rate)));
  // It is its own gradient, so the draws need not be kept.
  const auto rule = [rate, key](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
    return {dropout(dy, rate, key)};
  };
  return with_gradient(y.view(), {x}, {"dropout", rule});
}

void require_recyclable(const Config& config, const std::string& name, Index count) {
  const Index given = length(config.numbers(name));
  if (given == 1 || given == count) return;
  reject("has " + std::to_string(given) + " values of `" + name + "` for " + std::to_string(count) +
         " features.\nGive one value, or one for each feature.");
}

Tensor setting_tensor(Tape& tape, const Config& config, const std::string& name) {
  return tape.constant(config.numbers(name), {length(config.numbers(name))});
}

Shape with_columns(Shape shape, Index columns) {
  shape.back() = columns;
  return shape;
}

Shape filled_from(Shape shape, const Shape& other) {
  for (std::size_t axis = 0; axis < shape.size() && axis < other.size(); ++axis) {
    if (shape[axis] == 0) shape[axis] = other[axis];
  }
  return shape;
}

Axes all_but_last_axis(const Tensor& x) {
  Axes axes = all_axes(x);
  axes.pop_back();
  return axes;
}

Tensor per_kept_step(const Tensor& weights, const Tensor& mask) {
  mask.tape().couple_rows();
  return divide_no_nan(weights, sum(mask, all_axes(mask)));
}

Tensor pool(const Tensor& x, Window window, op::PoolMode mode, const Shape& output) {
  Tape& tape = x.tape();
  window.images = x.shape()[0];
  const View y = tape.allocate(output);
  const Floats taps = mode == op::PoolMode::max ? tape.scratch(count_of(output)) : Floats{};
  tape.emit(op::Pooling{window, mode, data_of(x), y.data, taps});
  const auto rule = [=, &tape](const Tensor& /*y*/, const Tensor& dy) -> std::vector<Tensor> {
    if (!taps) return {unpool(dy, window, mode, x.shape())};
    const View dx = tape.allocate(x.shape());
    tape.emit(op::Unpooling{window, mode, data_of(dy), dx.data, taps});
    return {with_gradient(dx, {dy}, {"the gradient of max pooling"})};
  };
  return with_gradient(y, {x}, {"pooling", rule});
}

Tensor unpool(const Tensor& y, Window window, op::PoolMode mode, const Shape& input) {
  window.images = y.shape()[0];
  const View x = y.tape().allocate(input);
  y.tape().emit(op::Unpooling{window, mode, data_of(y), x.data});
  const auto rule = [=](const Tensor& /*x*/, const Tensor& dx) -> std::vector<Tensor> {
    return {pool(dx, window, mode, y.shape())};
  };
  return with_gradient(x, {y}, {"unpooling", rule});
}

}  // namespace minnow
