// The functions on tensors. Each records its result on the tape, so that it can be differentiated,
// and rejects shapes that don't fit. Axes count from 0, or from -1 at the end.
#pragma once

#include "tensor/tape.h"

namespace minnow {

using Axes = std::vector<Index>;

std::size_t axis_of(const Tensor& x, Index axis);
Axes all_axes(const Tensor& x);

// Views, which copy nothing. Only a reshape that no strides can express does.

Tensor reshape(const Tensor& x, const Shape& shape);
// As NumPy broadcasts: from the last axis, and stretching those of length 1.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Shape broadcast_shapes(const Shape& a, const Shape& b);
// Axis i of the result is axis order[i] of x.
Tensor transpose(const Tensor& x, const Axes& order);
Tensor swap_last_axes(const Tensor& x);
// Whether each column of its matrices is one run of floats.
bool is_by_columns(const Tensor& x);
// `count` places from `start`, which lie `step` apart. A negative step goes backwards.
Tensor slice(const Tensor& x, Index axis, Index start, Index count, Index step = 1);
Tensor stop_gradient(const Tensor& x);

// Copies.

// The same strides for another shape of as many elements, if there are any.
std::optional<Shape> strides_for(const View& view, const Shape& shape);
// A dense and row-major tensor: x itself if it is one.
Tensor contiguous(const Tensor& x);
// The address of that, for a special operation. A null tensor gives a null address.
Floats data_of(const Tensor& x);
// Zeros that are `size` long, of which x is that slice.
Tensor pad(const Tensor& x, Index axis, Index start, Index size, Index step = 1);
Tensor concatenate(const std::vector<Tensor>& parts, Index axis);
// Overwrites a weight or a gradient, unless the optional `fault` is set.
void assign(const View& destination, const Tensor& x, FaultPtr fault = {});
// The same for memory that nothing has used, where x may then be computed.
void place(const View& destination, const Tensor& x);

// Element-wise functions, which broadcast their operands.

// A tensor or a number. One operand of a function must be a tensor.
struct Operand {
  Operand(const Tensor& given) : tensor(given) {}
  Operand(double given) : number(given) {}

  Tensor tensor;
  double number = 0;
};

Tensor elementwise(Function function, const std::vector<Operand>& operands);

#define MINNOW_UNARY(name, ...) \
  inline Tensor name(const Tensor& x) { return elementwise(Function::name, {x}); }
#define MINNOW_BINARY(name, ...)                           \
  inline Tensor name(const Operand& a, const Operand& b) { \
    return elementwise(Function::name, {a, b});            \
  }
#include "core/functions.inc"

inline Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  return elementwise(Function::where, {condition, a, b});
}

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }

// The gradient passes from `low` to `high`, both included.
inline Tensor clip(const Tensor& x, double low, double high) {
  return where(less(x, low), low, where(less(high, x), high, x));
}

// New numbers at each step. If they are `by_row`, the first axis runs over the batch, and a row
// gets the same numbers however the batch is split.
Tensor random_uniform(Tape& tape, const Shape& shape, Key key, bool by_row);
Tensor random_uniform(Tape& tape, const Shape& shape, const primitive::Random& how);

// Reductions, which keep their axes with a length of 1. `argmax` takes one axis.

Tensor reduce(Reduction reduction, const Tensor& x, const Axes& axes);
inline Tensor sum(const Tensor& x, const Axes& axes) { return reduce(Reduction::sum, x, axes); }
Tensor mean(const Tensor& x, const Axes& axes);

// Along one axis, keeping the shape.

// The running sum, product or maximum, each term included. Ties share a maximum's gradient.
Tensor scan(Reduction reduction, const Tensor& x, Index axis);
// The places, from 0, that put x in ascending order. It is stable, NaN comes last, and there is no
// gradient.
Tensor argsort(const Tensor& x, Index axis);

// Indexing. An index that is out of range counts as 0.

// The axes of `indices` take the place of `axis`. If they are `batched`, they start with the axes
// of the table before that one, and each part of the table has its own.
// If it `is_strict`, an index that is out of range gives NaN.
Tensor gather(const Tensor& table, const Tensor& indices, Index axis, bool batched = false,
              bool is_strict = false);
// The reverse: a table, `size` long on that axis, whose rows are the sums of their picks. Here the
// axis counts from 0 only.
Tensor scatter_add(const Tensor& picks, const Tensor& indices, Index axis, Index size,
                   bool batched = false);

// Over the last two axes. The others broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

// Over the last axis.
Tensor softmax(const Tensor& x);

}  // namespace minnow
