// The primitives that compute.
#include "tensor/primitives.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"

namespace minnow {
namespace {

// An axis of an operation with up to three inputs, and then its output.
struct Loop {
  Index extent;
  std::array<Index, 4> strides;
};
constexpr std::size_t kOutputStride = 3;

// Innermost first. Axes that adjoin in every view become one.
std::vector<Loop> loops_over(const std::array<const View*, 4>& views) {
  const Shape& shape = views[kOutputStride]->shape;
  std::vector<Loop> loops;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], {}};
    bool adjoins = !loops.empty();
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (views[i] != nullptr) loop.strides[i] = views[i]->strides[axis];
      adjoins = adjoins && loop.strides[i] == loops.back().strides[i] * loops.back().extent;
    }
    if (adjoins) loops.back().extent *= loop.extent;
    if (!adjoins) loops.push_back(loop);
  }
  if (loops.empty()) loops.push_back({1, {1, 1, 1, 1}});
  return loops;
}

// With more axes than an operation has, there is one for each place along the shortest.
void emit_loops(Tape& tape, op::Elementwise o, std::vector<Loop> loops) {
  const auto view = [&o](std::size_t i) -> op::StridedView& {
    return i == kOutputStride ? o.outputs[0] : o.inputs[i];
  };
  if (loops.size() > op::kMaxRank) {
    const auto shortest =
        std::min_element(loops.begin(), loops.end(),
                         [](const Loop& a, const Loop& b) { return a.extent < b.extent; });
    const Loop outer = *shortest;
    loops.erase(shortest);
    for (Index place = 0; place < outer.extent; ++place) {
      emit_loops(tape, o, loops);
      for (std::size_t i = 0; i <= kOutputStride; ++i)
        view(i).data = view(i).data + outer.strides[i];
    }
    return;
  }
  o.rank = narrow(length(loops));
  for (std::size_t axis = 0; axis < loops.size(); ++axis) {
    o.extents[axis] = loops[axis].extent;
    for (std::size_t i = 0; i <= kOutputStride; ++i) view(i).strides[axis] = loops[axis].strides[i];
  }
  tape.emit(o);
}

void require_few_operations(std::vector<Loop> loops) {
  constexpr Index kMostOperations = 4096;
  std::sort(loops.begin(), loops.end(),
            [](const Loop& a, const Loop& b) { return a.extent > b.extent; });
  Index operations = 1;
  for (std::size_t i = op::kMaxRank; i < loops.size(); ++i) operations *= loops[i].extent;
  if (operations > kMostOperations) reject("A tensor is broadcast or transposed on too many axes.");
}

// The inputs have the output's shape. `o` has any other settings.
void emit_function(Tape& tape, op::Elementwise o, Function function,
                   const std::vector<Tensor>& inputs, const View& output) {
  std::array<const View*, 4> views{nullptr, nullptr, nullptr, &output};
  op::Instruction instruction{function};
  bool has_constant = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<double>& constant = inputs[i].node().constant;
    if (!constant) {
      instruction.operands[i] = static_cast<std::uint8_t>(o.input_count);
      o.inputs[o.input_count].data = inputs[i].view().data;
      views[static_cast<std::size_t>(o.input_count++)] = &inputs[i].view();
    } else if (!std::exchange(has_constant, true)) {
      instruction.operands[i] = op::kConstant;
      instruction.constant = static_cast<float>(*constant);
    } else {
      // An instruction holds one constant, so the other is the result of one before it.
      op::Instruction& before = o.code[o.instruction_count++];
      before.operands[0] = op::kConstant;
      before.constant = static_cast<float>(*constant);
    }
  }
  instruction.output = 0;
  o.code[o.instruction_count++] = instruction;
  o.outputs[o.output_count++].data = output.data;
  const std::vector<Loop> loops = loops_over(views);
  require_few_operations(loops);
  emit_loops(tape, o, loops);
}

// Exact where the general formula is not, and quicker. A null tensor for other exponents.
Tensor simple_power(const Tensor& x, std::optional<double> exponent) {
  constexpr double kLargest = 16;
  if (exponent == 0.5) return sqrt(x);
  if (!exponent || !(std::abs(*exponent) <= kLargest) || *exponent == 0 ||
      *exponent != std::floor(*exponent)) {
    return {};
  }
  if (*exponent < 0) return 1 / simple_power(x, -*exponent);
  if (*exponent == 1) return x;
  const Tensor even = square(simple_power(x, std::floor(*exponent / 2)));
  return std::fmod(*exponent, 2) == 0 ? even : even * x;
}

// The result, if it is an input or has a simpler formula.
Tensor simplified(Function function, const std::vector<Tensor>& inputs) {
  const auto beside = [&inputs](double neutral, bool commutes) -> Tensor {
    if (inputs[1].node().constant == neutral) return inputs[0];
    return commutes && inputs[0].node().constant == neutral ? inputs[1] : Tensor{};
  };
  switch (function) {
    case Function::identity: return inputs[0];
    case Function::add: return beside(0, true);
    case Function::subtract: return beside(0, false);
    case Function::multiply:
    case Function::multiply_no_nan: return beside(1, true);
    case Function::divide: return beside(1, false);
    case Function::power: return simple_power(inputs[0], inputs[1].node().constant);
    case Function::where:
      if (const auto& condition = inputs[0].node().constant) return inputs[*condition != 0 ? 1 : 2];
      return {};
    default: return {};
  }
}

Index count_between(const Shape& shape, std::size_t first, std::size_t end) {
  Index count = 1;
  for (std::size_t axis = first; axis < end; ++axis) count *= shape[axis];
  return count;
}

Tensor reduce_adjacent(const primitive::Reduce& how, const Tensor& x) {
  const Index size = count_between(x.shape(), how.first, how.end);
  if (size == 1 && how.reduction == Reduction::norm) return absolute(x);
  if (size == 1 && how.reduction != Reduction::argmax) return x;
  Shape shape = x.shape();
  std::fill(&shape[how.first], shape.data() + how.end, 1);
  const Floats terms = data_of(x);
  View y = x.tape().allocate(shape);
  x.tape().emit(op::Reduce{how.reduction, terms, y.data, count_between(shape, 0, how.first), size,
                           count_between(shape, how.end, shape.size())});
  return x.tape().record({std::move(y), how, {x}});
}

Shape::const_iterator from_axis(const Shape& shape, std::size_t axis) {
  return shape.begin() + static_cast<std::ptrdiff_t>(axis);
}

Shape picks_shape(const Shape& table, const Tensor& indices, const primitive::Gather& how) {
  const std::size_t shared = how.batched ? how.axis : 0;
  const Shape& given = indices.shape();
  if (given.size() < shared ||
      !std::equal(table.begin(), from_axis(table, shared), given.begin())) {
    reject("Indices of shape " + to_string(given) + " don't suit a tensor of shape " +
           to_string(table) + ".");
  }
  Shape shape(table.begin(), from_axis(table, how.axis));
  shape.insert(shape.end(), from_axis(given, shared), given.end());
  shape.insert(shape.end(), from_axis(table, how.axis + 1), table.end());
  return shape;
}

op::Indexing indexing_of(const Shape& table, const Tensor& indices, const primitive::Gather& how) {
  if (table[how.axis] > 1 << 24) reject("An index can't tell more than 2^24 places apart.");
  const Index outer = count_between(table, 0, how.axis);
  const Index count = indices.count() / (how.batched ? outer : 1);
  return {data_of(indices),
          outer,
          table[how.axis],
          count_between(table, how.axis + 1, table.size()),
          count,
          how.batched ? count : 0};
}

// An operand of op::MatMul.
struct Matrices {
  Floats data;
  bool transposed;
  Index stride;
  Tensor kept;  // for the gradient's matmuls
};

Matrices matrices_of(const Tensor& x) {
  const Index rows = x.shape().end()[-2];
  const Index columns = x.columns();
  const auto strides = strides_for(x.view(), {x.count() / rows / columns, rows, columns});
  const auto has = [&](Index row_stride, Index column_stride) {
    return strides && !x.node().constant && (rows == 1 || (*strides)[1] == row_stride) &&
           (columns == 1 || (*strides)[2] == column_stride);
  };
  if (has(columns, 1)) return {x.view().data, false, (*strides)[0], x};
  if (has(1, rows)) return {x.view().data, true, (*strides)[0], x};
  // A copy is quickest if the floats that adjoin stay together. It serves the gradient too, unless
  // it is larger than what it copies.
  const bool transposed = is_by_columns(x);
  const Tensor copy = transposed ? swap_last_axes(contiguous(swap_last_axes(x))) : contiguous(x);
  bool is_stretched = false;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    is_stretched = is_stretched || (x.shape()[axis] > 1 && x.view().strides[axis] == 0);
  }
  return {copy.view().data, transposed, rows * columns, is_stretched ? x : copy};
}

// The operands have the same batch axes.
Tensor matmul_batches(const Tensor& a, const Tensor& b) {
  Shape shape = a.shape();
  shape.back() = b.columns();
  const Matrices left = matrices_of(a);
  const Matrices right = matrices_of(b);
  View c = a.tape().allocate(shape);
  op::MatMul o{left.data,   right.data,  c.data,          shape.end()[-2],
               b.columns(), a.columns(), left.transposed, right.transposed};
  o.batches = a.lines() / o.m;
  o.a_stride = left.stride;
  o.b_stride = right.stride;
  if (const Index floats = o.useful_scratch()) o.scratch = a.tape().temporary(floats);
  a.tape().emit(o);
  return a.tape().record({std::move(c), primitive::MatMul{}, {left.kept, right.kept}});
}

}  // namespace

void assign(const View& destination, const Tensor& x, FaultPtr fault) {
  op::Elementwise o;
  o.fault = fault;
  emit_function(x.tape(), o, Function::identity, {broadcast_to(x, destination.shape)}, destination);
}

void place(const View& destination, const Tensor& x) {
  assign(destination, x);
  x.tape().allow_elision();
}

Tensor elementwise(Function function, const std::vector<Operand>& operands) {
  Tape* tape = nullptr;
  Shape shape;
  for (const Operand& operand : operands) {
    if (!operand.tensor) continue;
    tape = &operand.tensor.tape();
    if (shape != operand.tensor.shape()) shape = broadcast_shapes(shape, operand.tensor.shape());
  }
  if (tape == nullptr || length(operands) != info_of(function).arity) {
    reject(std::string("The function ") + info_of(function).name + " has the wrong operands.");
  }
  Node node{{}, primitive::Map{function}};
  double numbers[3] = {};
  bool is_constant = true;
  for (const Operand& operand : operands) {
    const Tensor input =
        operand.tensor ? broadcast_to(operand.tensor, shape) : tape->full(shape, operand.number);
    is_constant = is_constant && input.node().constant;
    numbers[node.inputs.size()] = input.node().constant.value_or(0);
    node.inputs.push_back(input);
  }
  if (is_constant) {
    node.view = node.inputs[0].view();
    node.constant = exact_value(function, numbers[0], numbers[1], numbers[2]);
  } else if (const Tensor same = simplified(function, node.inputs)) {
    node.view = same.view();
    node.constant = same.node().constant;
  } else {
    node.view = tape->allocate(shape);
    emit_function(*tape, op::Elementwise{}, function, node.inputs, node.view);
  }
  return tape->record(std::move(node));
}

Tensor random_uniform(Tape& tape, const Shape& shape, Key key, bool by_row) {
  const Index row_length = by_row && tape.rows() > 0 ? count_of(shape) / tape.rows() : 0;
  return random_uniform(tape, shape, {key, row_length, 0});
}

Tensor random_uniform(Tape& tape, const Shape& shape, const primitive::Random& how) {
  View y = tape.allocate(shape);
  op::Elementwise o;
  o.is_random = true;
  o.key = how.key;
  o.row_length = how.row_length;
  o.first_place = how.first_place;
  emit_function(tape, o, Function::random_uniform, {}, y);
  return tape.record({std::move(y), how});
}

// Each run of adjacent axes is one operation.
Tensor reduce(Reduction reduction, const Tensor& x, const Axes& axes) {
  if (reduction == Reduction::argmax &&
      (axes.size() != 1 || x.shape()[axis_of(x, axes[0])] > 1 << 24)) {
    reject("An argmax takes one axis, of at most 2^24 places.");
  }
  std::vector<bool> reduced(x.rank());
  for (const Index axis : axes) reduced[axis_of(x, axis)] = true;
  Tensor y = reduction == Reduction::norm && axes.empty() ? absolute(x) : x;
  for (std::size_t first = 0, end = 0; first < x.rank(); first = end + 1) {
    end = first;
    while (end < x.rank() && reduced[end]) ++end;
    if (end > first) y = reduce_adjacent({reduction, first, end}, y);
  }
  return y;
}

Tensor mean(const Tensor& x, const Axes& axes) {
  const Tensor total = sum(x, axes);
  const Index terms = x.count() / total.count();
  return total / static_cast<double>(terms);
}

Tensor scan(Reduction reduction, const Tensor& x, Index axis) {
  if (reduction == Reduction::argmax || reduction == Reduction::norm) {
    reject("A scan takes a sum, a product or a maximum.");
  }
  const primitive::Scan how{reduction, axis_of(x, axis)};
  const Shape& shape = x.shape();
  const Floats terms = data_of(x);
  View y = x.tape().allocate(shape);
  x.tape().emit(op::Scan{reduction, terms, y.data, count_between(shape, 0, how.axis),
                         shape[how.axis], count_between(shape, how.axis + 1, shape.size())});
  return x.tape().record({std::move(y), how, {x}});
}

Tensor argsort(const Tensor& x, Index axis) {
  Tape& tape = x.tape();
  Axes order = all_axes(x);
  const std::size_t along = axis_of(x, axis);
  std::swap(order[along], order.back());
  const Tensor rows = transpose(x, order);
  if (rows.columns() > 1 << 24) reject("An argsort takes an axis of at most 2^24 places.");
  const Floats values = data_of(rows);
  View y = tape.allocate(rows.shape());
  tape.emit(op::Argsort{values, y.data, rows.lines(), rows.columns(), tape.temporary(x.count())});
  return transpose(tape.record({std::move(y)}), order);
}

Tensor gather(const Tensor& table, const Tensor& indices, Index axis, bool batched,
              bool is_strict) {
  Tape& tape = table.tape();
  const primitive::Gather how{axis_of(table, axis), batched};
  View picks = tape.allocate(picks_shape(table.shape(), indices, how));
  tape.emit(
      op::Gather{indexing_of(table.shape(), indices, how), data_of(table), picks.data, is_strict});
  return tape.record({std::move(picks), how, {table, indices}});
}

Tensor scatter_add(const Tensor& picks, const Tensor& indices, Index axis, Index size,
                   bool batched) {
  Tape& tape = picks.tape();
  const Index picked = length(indices.shape()) - (batched ? axis : 0);
  if (axis < 0 || picked < 0 || axis + picked > length(picks.shape())) {
    reject("A scatter's axis does not suit its tensors.");
  }
  const primitive::Gather how{static_cast<std::size_t>(axis), batched};
  Shape shape = picks.shape();
  shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + picked), size);
  if (picks_shape(shape, indices, how) != picks.shape()) {
    reject("Indices of shape " + to_string(indices.shape()) + " don't suit values of shape " +
           to_string(picks.shape()) + ".");
  }
  View table = tape.allocate(shape);
  tape.emit(op::ScatterAdd{indexing_of(shape, indices, how), data_of(picks), table.data});
  return tape.record({std::move(table), primitive::ScatterAdd{how}, {picks, indices}});
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() < 2 || b.rank() < 2 || a.columns() != b.shape().end()[-2]) {
    reject("The shapes " + to_string(a.shape()) + " and " + to_string(b.shape()) +
           " don't suit a matmul.");
  }
  // One matrix serves all rows at once, and its gradient is then one matmul too.
  if (b.rank() == 2) {
    Shape shape = a.shape();
    shape.back() = b.columns();
    return reshape(matmul_batches(reshape(a, {a.lines(), a.columns()}), b), shape);
  }
  const Shape batches = broadcast_shapes({a.shape().begin(), a.shape().end() - 2},
                                         {b.shape().begin(), b.shape().end() - 2});
  const auto stretched = [&batches](const Tensor& x) {
    Shape shape = batches;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return broadcast_to(x, shape);
  };
  const Tensor left = stretched(a);
  return matmul_batches(left, stretched(b));
}

Tensor softmax(const Tensor& x) {
  axis_of(x, -1);
  const Floats logits = data_of(x);
  View y = x.tape().allocate(x.shape());
  x.tape().emit(op::Softmax{logits, y.data, x.lines(), x.columns()});
  return x.tape().record({std::move(y), primitive::Softmax{}, {x}});
}

}  // namespace minnow
