// The general operations, and what all operations share. device/ops.h has the conventions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "core/compiler.h"
#include "core/functions.h"
#include "core/random.h"
#include "memory/device_ptr.h"

namespace minnow {

// What changes from one run of a list of operations to the next.
struct Step {
  std::uint64_t number = 0;  // of steps that the model has taken before
  float learning_rate = 0;
  float corrected_rate = 0;  // the same with Adam's bias correction
  float gradient_limit = 0;
  float updates = 0;    // by the optimizer, this one included
  Index first_row = 0;  // within the whole batch, when that is split
};

// The first sign of divergence. While it is set, operations that change the model do nothing.
struct Fault {
  enum Cause : std::uint64_t { none, loss, gradient, statistics };
  Cause cause = none;
  std::uint64_t step = 0;
};
using FaultPtr = DevicePtr<Fault>;

// Memory that an operation may use as it likes. It holds nothing before or after.
struct Scratch {
  Floats at;
  Index count = 0;
};

// Each gives NaN if any of its terms is NaN. `argmax` is the index of the first largest term, and
// `norm` is Euclidean, with squares in double precision, where they can't overflow.
enum class Reduction { sum, product, max, argmax, norm };
inline constexpr const char* kReductionNames[] = {"sum", "product", "max", "argmax", "norm"};

namespace op {

inline constexpr int kMaxRank = 4;
inline constexpr int kMaxInputs = 6;
inline constexpr int kMaxOutputs = 3;
inline constexpr int kMaxInstructions = 32;
inline constexpr int kRegisters = 4;

// An operand is an input's number, or one of these.
inline constexpr std::uint8_t kFirstRegister = kMaxInputs;
inline constexpr std::uint8_t kPrevious = kFirstRegister + kRegisters;  // the last result
inline constexpr std::uint8_t kConstant = kPrevious + 1;                // the instruction's own
inline constexpr std::uint8_t kNoOutput = kMaxOutputs;

struct Instruction {
  Function function = Function::identity;
  std::uint8_t operands[3] = {kPrevious, kPrevious, kPrevious};
  std::uint8_t target = kPrevious;  // or a register, for a result that is needed later
  std::uint8_t output = kNoOutput;
  float constant = 0;
};

// Strides count floats. One of 0 broadcasts, and a negative one reverses.
struct StridedView {
  Floats data = {};
  Index strides[kMaxRank] = {};
};

// Runs a list of instructions for each element, in one pass over memory. So it is also a fill and a
// strided copy. The output of the last instruction may be one of the inputs, with the same strides.
//
// The random number of element i comes from the low word of
// random_bits(random_bits(key, step), place), where `place` is `first_place` plus i, plus
// `row_length` for each row before the step's first.
struct Elementwise {
  int rank = 1, input_count = 0, output_count = 0, instruction_count = 0;
  Index extents[kMaxRank] = {1, 1, 1, 1};  // the innermost axis first
  FaultPtr fault = {};                     // optional: while it is set, this does nothing
  bool is_random = false;
  Key key = 0;
  Index row_length = 0, first_place = 0;
  StridedView inputs[kMaxInputs] = {};
  StridedView outputs[kMaxOutputs] = {};
  Instruction code[kMaxInstructions] = {};

  [[nodiscard]] Index count() const { return extents[0] * extents[1] * extents[2] * extents[3]; }

  // The place of the random number of element 0.
  [[nodiscard]] MINNOW_SHARED Index start_at(const Step& step) const {
    return step.first_row * row_length + first_place;
  }

  // Whether element i of the view is i floats from its start.
  [[nodiscard]] bool is_dense(const StridedView& view) const {
    Index stride = 1;
    for (int axis = 0; axis < rank; stride *= extents[axis++]) {
      if (view.strides[axis] != stride) return false;
    }
    return true;
  }

  auto reads() {
    return std::tie(inputs[0].data, inputs[1].data, inputs[2].data, inputs[3].data, inputs[4].data,
                    inputs[5].data, fault);
  }
  auto writes() { return std::tie(outputs[0].data, outputs[1].data, outputs[2].data); }
};

// y = function(a, b) on dense arrays. An operand that is null is the constant.
inline Elementwise dense_map(Function function, Floats a, Floats b, Floats y, Index count,
                             float constant = 0) {
  Elementwise o;
  o.extents[0] = count;
  o.output_count = o.instruction_count = 1;
  o.outputs[0] = {y, {1}};
  o.code[0] = {function, {kConstant, kConstant, kConstant}, kPrevious, 0, constant};
  const Floats operands[] = {a, b};
  for (int i = 0; i < 2; ++i) {
    if (!operands[i]) continue;
    o.code[0].operands[i] = static_cast<std::uint8_t>(o.input_count);
    o.inputs[o.input_count++] = {operands[i], {1}};
  }
  return o;
}

inline Elementwise fill(Floats y, Index count, float value) {
  return dense_map(Function::identity, {}, {}, y, count, value);
}

// y[i, k] = the reduction over j of x[i, j, k], where x is `outer` by `size` by `inner`.
struct Reduce {
  Reduction reduction;
  Floats x, y;
  Index outer, size, inner;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

// y[i, j, k] = the sum, the product or the largest of x[i, 0, k] to x[i, j, k]. The running totals
// are doubles, so a long sum loses no small terms.
struct Scan {
  Reduction reduction;
  Floats x, y;
  Index outer, size, inner;
  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y); }
};

// Each row of y becomes the columns of that row of x, in the order of their values. The scratch is
// as large as y.
struct Argsort {
  Floats x, y;
  Index rows, columns;
  Scratch scratch;

  // Ascending, with NaN last and ties in the order of their columns.
  static MINNOW_SHARED bool precedes(float a, int a_column, float b, int b_column) {
    if (a < b || b < a) return a < b;
    return std::isnan(a) == std::isnan(b) ? a_column < b_column : std::isnan(b);
  }

  auto reads() { return std::tie(x); }
  auto writes() { return std::tie(y, scratch.at); }
};

// A table is `outer` by `size` by `inner`, and its picks are `outer` by `count` by `inner`. Pick j
// of table i is row indices[i * index_stride + j]. An index that is out of range counts as 0.
struct Indexing {
  Floats indices;
  Index outer, size, inner, count, index_stride;
};

struct Gather {
  Indexing indexing;
  Floats table, picks;
  bool is_strict = false;  // so that an index that is out of range picks NaN

  [[nodiscard]] MINNOW_SHARED bool misses(float index) const {
    return is_strict && !(index > -1 && index < static_cast<float>(indexing.size));
  }

  auto reads() { return std::tie(indexing.indices, table); }
  auto writes() { return std::tie(picks); }
};

// Each row of the table becomes the sum of its picks, in their order.
struct ScatterAdd {
  Indexing indexing;
  Floats picks, table;
  auto reads() { return std::tie(indexing.indices, picks); }
  auto writes() { return std::tie(table); }
};

// c = a b, where c is m by n and k is the inner length. A transposed operand is stored as its
// transpose. The epilogue then adds the optional `bias` to each row, applies ReLU if `relu`, and
// zeroes each element whose counterpart in the optional `gate` is not positive.
//
// The operands of several batches lie their strides apart, and the results one after another. Those
// have no epilogue.
struct MatMul {
  Floats a, b, c;
  Index m, n, k;
  bool transpose_a = false;
  bool transpose_b = false;
  Floats bias = {};
  bool relu = false;
  Floats gate = {};
  Index batches = 1, a_stride = 0, b_stride = 0;
  // Optional: room for some whole results. A processor then sums the depth in as many parts, which
  // threads can share where the result is too small to share.
  Scratch scratch = {};

  // For the shape of a weight's gradient over many rows, or else none.
  [[nodiscard]] Index useful_scratch() const {
    constexpr Index kLeastDepth = 256;
    constexpr Index kMostFloats = Index{1} << 18;
    const Index parts = std::min({k / kLeastDepth, kMostFloats / (m * n), Index{64}});
    return transpose_a && batches == 1 && parts >= 4 ? parts / 4 * 4 * m * n : 0;
  }

  [[nodiscard]] MatMul batch(Index number) const {
    MatMul one = *this;
    one.a = a + number * a_stride;
    one.b = b + number * b_stride;
    one.c = c + number * m * n;
    one.batches = 1;
    return one;
  }

  auto reads() { return std::tie(a, b, bias, gate); }
  auto writes() { return std::tie(c, scratch.at); }
};

}  // namespace op
}  // namespace minnow
