#include "nn/functions.h"

namespace minnow {
namespace {

Tensor softmax(Tape& tape, const Tensor& x) {
  Tensor y = tape.tensor(x.shape);
  tape.emit(op::Softmax{x.data, y.data, tape.lines(x), x.columns()});
  tape.on_backward(y.data, {x.data}, [&tape, x, y](Floats dy) {
    tape.contribute(x.data, tape.count(x), [&](Floats dx) {
      tape.emit(op::SoftmaxGradient{y.data, dy, dx, tape.lines(x), x.columns()});
    });
  });
  y.squash = Tensor::Squash::softmax;
  y.logits = x.data;
  return y;
}

}  // namespace

ActivationFunction::ActivationFunction(const Config& config, const char* key)
    : softmax_(config.text(key) == "softmax") {
  if (softmax_) return;
  activation_ = config.choice<Activation>(key, {{"linear", Activation::linear},
                                                {"relu", Activation::relu},
                                                {"leaky_relu", Activation::leaky_relu},
                                                {"sigmoid", Activation::sigmoid},
                                                {"tanh", Activation::tanh},
                                                {"elu", Activation::elu},
                                                {"selu", Activation::selu},
                                                {"gelu", Activation::gelu},
                                                {"silu", Activation::silu},
                                                {"softplus", Activation::softplus},
                                                {"softsign", Activation::softsign},
                                                {"exponential", Activation::exponential}});
}

Tensor ActivationFunction::apply(Tape& tape, const Tensor& x) const {
  if (softmax_) return softmax(tape, x);
  if (activation_ == Activation::linear) return x;
  Tensor y = tape.tensor(x.shape);
  const Index count = tape.count(x);
  tape.emit(op::Activate{activation_, x.data, y.data, count});
  const Floats at = slope_needs_input(activation_) ? x.data : y.data;
  tape.on_backward(y.data, {x.data}, [&tape, activation = activation_, x, at, count](Floats dy) {
    tape.contribute(x.data, count, [&](Floats dx) {
      tape.emit(op::ActivateGradient{activation, at, dy, dx, count});
    });
  });
  if (activation_ == Activation::sigmoid || activation_ == Activation::relu) {
    y.squash = activation_ == Activation::relu ? Tensor::Squash::relu : Tensor::Squash::sigmoid;
    y.logits = x.data;
  }
  return y;
}

Activation ActivationFunction::for_cell() const {
  if (softmax_ || slope_needs_input(activation_)) {
    reject("can't have softmax, gelu, silu or softplus as an activation within its steps.");
  }
  return activation_;
}

Tensor add_tensors(Tape& tape, const Tensor& a, const Tensor& b) {
  const Index count = tape.count(a);
  Tensor sum = tape.tensor(a.shape);
  tape.emit(op::Add{a.data, b.data, sum.data, count});
  tape.on_backward(sum.data, {a.data, b.data},
                   [&tape, count, first = a.data, second = b.data](Floats dy) {
                     tape.pass(first, count, dy);
                     tape.pass(second, count, dy);
                   });
  return sum;
}

void require_recyclable(const Config& config, const std::string& name, Index count) {
  const Index given = length(config.numbers(name));
  if (given == 1 || given == count) return;
  reject("has " + std::to_string(given) + " values of `" + name + "` for " + std::to_string(count) +
         " features.\nGive one value, or one for each feature.");
}

Floats recycled(Tape& tape, const std::vector<double>& given, Index count) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(given[i % given.size()]);
  }
  return tape.constant(values);
}

Tensor scale_and_shift(Tape& tape, const Tensor& x, Floats scale, Floats shift) {
  if (!scale && !shift) return x;
  Tensor y = tape.tensor(x.shape);
  const Index rows = tape.lines(x);
  const Index columns = x.columns();
  tape.emit(op::ScaleColumns{x.data, scale, shift, y.data, rows, columns});
  tape.on_backward(y.data, {x.data, scale, shift}, [=, &tape](Floats dy) {
    tape.contribute(scale, columns, [&](Floats sum) {
      tape.emit(op::ColumnSum{dy, sum, rows, columns, x.data});
    });
    tape.contribute(shift, columns, [&](Floats sum) {
      tape.emit(op::ColumnSum{dy, sum, rows, columns});
    });
    tape.contribute(x.data, rows * columns, [&](Floats dx) {
      tape.emit(op::ScaleColumns{dy, scale, {}, dx, rows, columns});
    });
  });
  return y;
}

Tensor standardize(Tape& tape, const Tensor& x, const FixedMoments& moments) {
  Tensor y = tape.tensor(x.shape);
  const Index count = tape.count(x);
  const op::StandardizeColumns forward{
      x.data,          moments.mean,    moments.variance, y.data,        count / moments.columns,
      moments.columns, moments.epsilon, moments.floor,    moments.invert};
  tape.emit(forward);
  tape.on_backward(y.data, {x.data}, [&tape, forward, count](Floats dy) {
    tape.contribute(forward.x, count, [&](Floats dx) {
      op::StandardizeColumns reverse = forward;
      reverse.x = dy;
      reverse.mean = {};
      reverse.y = dx;
      tape.emit(reverse);
    });
  });
  return y;
}

Tensor pool(Tape& tape, const Tensor& x, Window window, op::Summary summary, const Shape& output) {
  window.images = tape.rows();
  Tensor y = tape.tensor(output);
  const bool largest = summary == op::Summary::largest;
  const Floats taps = largest && tape.tracks(x.data) ? tape.scratch(tape.count(y)) : Floats{};
  tape.emit(op::Pooling{window, summary, x.data, y.data, taps});
  // The largest of rectified values is positive just where ReLU passes a gradient. So the smaller
  // result can be the gate, and the input need not be kept.
  const bool gated = largest && x.squash == Tensor::Squash::relu && tape.tracks(x.logits);
  const Floats source = gated ? x.logits : x.data;
  tape.on_backward(y.data, {source}, [=, &tape](Floats dy) {
    tape.contribute(source, tape.count(x), [&](Floats dx) {
      tape.emit(op::Unpooling{window, summary, dy, dx, taps, gated ? y.data : Floats{}});
    });
  });
  return y;
}

}  // namespace minnow
