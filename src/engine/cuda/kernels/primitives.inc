// The primitives, written once for both a grid and one block of the fused kernel. The including
// file has defined load(), store() and the loops.

// Every branch on an instruction goes the same way for all threads. A register is found by
// comparing, since an index would move them all to local memory.
MINNOW_INLINE void interpret(const op::Elementwise& o, Index i, Key key, const Step& step) {
  using T = float;
  const Coordinates at(o, i);
  float registers[op::kRegisters] = {};
  float y = 0;
  for (int number = 0; number < o.instruction_count; ++number) {
    const op::Instruction& instruction = o.code[number];
    const auto operand = [&](int place) {
      const int source = instruction.operands[place];
      if (source == op::kPrevious) return y;
      if (source == op::kConstant) return instruction.constant;
      if (source < op::kFirstRegister) {
        return load(o.inputs[source].data, at.offset_in(o.inputs[source]));
      }
      float value = registers[0];
      MINNOW_UNROLL
      for (int r = 1; r < op::kRegisters; ++r) {
        if (source == op::kFirstRegister + r) value = registers[r];
      }
      return value;
    };
    const float a = operand(0);
    const float b = operand(1);
    const float x = a;
    switch (instruction.function) {
#define MINNOW_UNARY(name, value, ...) \
  case Function::name:                 \
    y = (value);                       \
    break;
#define MINNOW_BINARY MINNOW_UNARY
#include "core/functions.inc"
      case Function::where: y = where(a, b, operand(2)); break;
      case Function::random_uniform: y = random_uniform(key, o.start_at(step) + i); break;
    }
    MINNOW_UNROLL
    for (int r = 0; r < op::kRegisters; ++r) {
      if (instruction.target == op::kFirstRegister + r) registers[r] = y;
    }
    if (instruction.output == op::kNoOutput) continue;
    const op::StridedView& output = o.outputs[instruction.output];
    store(output.data, at.offset_in(output), y);
  }
}

// Of `count` elements from `first`.
MINNOW_INLINE void interpret_range(const op::Elementwise& o, const Step& step, Index first,
                                   Index count) {
  if (given(o.fault) && load(o.fault, 0).cause != Fault::none) return;
  const Key key = step_key(o, step);
  for_elements(count, [&](Index i) { interpret(o, first + i, key, step); });
}

// The sum, the product or the largest.
struct FloatReducer {
  Reduction reduction;

  [[nodiscard]] MINNOW_INLINE float start() const {
    if (reduction == Reduction::sum) return 0;
    return reduction == Reduction::product ? 1 : -HUGE_VALF;
  }
  [[nodiscard]] static MINNOW_INLINE float term(float x) { return x; }
  template <class T>
  MINNOW_INLINE T operator()(T a, T b) const {
    if (reduction == Reduction::sum) return a + b;
    return reduction == Reduction::product ? a * b : largest_or_nan(a, b);
  }
  [[nodiscard]] static MINNOW_INLINE float finish(float total) { return total; }
};

struct NormReducer {
  [[nodiscard]] static MINNOW_INLINE double start() { return 0; }
  [[nodiscard]] static MINNOW_INLINE double term(double x) { return x * x; }
  MINNOW_INLINE double operator()(double a, double b) const { return a + b; }
  [[nodiscard]] static MINNOW_INLINE float finish(double total) {
    return static_cast<float>(sqrt(total));
  }
};

// Where the terms of one of a reduction's results start. They lie o.inner apart.
MINNOW_INLINE Index first_term(const op::Reduce& o, Index result) {
  const auto inner = static_cast<Index>(o.inner);
  return result / inner * static_cast<Index>(o.size - 1) * inner + result;
}

// The terms of each result are a row, however far apart they lie.
MINNOW_INLINE void run(const op::Reduce& o, const Step& /*step*/) {
  for_rows(o.outer * o.inner, o.size, [&](const Row& row) {
    const Index first = first_term(o, row.number);
    const auto x = [&](Index i) {
      return load(o.x, first + (i - row.start) * static_cast<Index>(o.inner));
    };
    // Each reduction has a loop of its own, which does not branch for each term.
    float result = 0;
    switch (o.reduction) {
      case Reduction::sum: result = row.sum(x); break;
      case Reduction::norm: result = row.reduce(NormReducer{}, x); break;
      case Reduction::product: result = row.reduce(FloatReducer{Reduction::product}, x); break;
      default: result = row.reduce(FloatReducer{Reduction::max}, x);
    }
    if (o.reduction == Reduction::argmax) {
      const float index = -row.largest(
          [&](Index i) { return x(i) == result ? static_cast<float>(row.start - i) : -HUGE_VALF; });
      if (!is_nan(result)) result = index + 0.0F;
    }
    if (row.leads()) store(o.y, row.number, result);
  });
}

// Of the terms from `first` up to `end`. Each lane totals a stretch of them, learns the total of
// all before that, and goes through its stretch again.
MINNOW_INLINE void scan_range(const op::Scan& o, Index first, Index end) {
  const FloatReducer combine{o.reduction};
  const auto inner = static_cast<Index>(o.inner);
  for_rows(o.outer * inner, end - first, [&](const Row& row) {
    const Index start =
        row.number / inner * static_cast<Index>(o.size - 1) * inner + row.number + first * inner;
    const auto columns = static_cast<int>(row.columns);
    const int stretch = (columns + row.lanes - 1) / row.lanes;
    const int from = row.lane * stretch;
    const int to = smaller(from + stretch, columns);
    const auto term = [&](int i) -> double { return load(o.x, start + i * inner); };
    double own = combine.start();
    MINNOW_ROLLED
    for (int i = from; i < to && to < columns; ++i) own = combine(own, term(i));
    double total = first > 0 && columns > 0 ? load(o.y, start - inner) : combine.start();
    total = combine_earlier_lanes(total, own, row.lanes, combine);
    MINNOW_ROLLED
    for (int i = from; i < to; ++i) {
      total = combine(total, term(i));
      store(o.y, start + i * inner, static_cast<float>(total));
    }
  });
}

// An element finds its own place in its run, by counting those that precede it: one by one in the
// first pass, and later by bisecting the other half. The passes take turns at y and the scratch, so
// that the last writes y.
MINNOW_INLINE void sort_element(const op::Argsort& o, int width, Index i) {
  const auto columns = static_cast<int>(o.columns);
  const auto place = static_cast<int>(i % columns);
  const Index row = i - place;
  bool writes_y = true;
  for (int later = width; later < columns; later *= 2) writes_y = !writes_y;
  const Floats source{writes_y ? o.scratch.at.address : o.y.address};
  const Floats target{writes_y ? o.y.address : o.scratch.at.address};
  const bool merges = width > kFirstSortedRun;
  const int column = merges ? static_cast<int>(load(source, i)) : place;
  const float value = load(o.x, row + column);
  const auto comes_after = [&](int other) {
    return op::Argsort::precedes(load(o.x, row + other), other, value, column);
  };
  const int run = place & -width;
  int rank = 0;
  if (merges) {
    const int half = width / 2;
    const int other_half = (place & -half) ^ half;
    int low = other_half;
    for (int high = smaller(low + half, columns); low < high;) {
      const int middle = (low + high) / 2;
      if (comes_after(static_cast<int>(load(source, row + middle)))) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    rank = (place & (half - 1)) + low - other_half;
  } else {
    MINNOW_ROLLED
    for (int other = run; other < smaller(run + width, columns); ++other)
      rank += comes_after(other);
  }
  store(target, row + run + rank, static_cast<float>(column));
}

MINNOW_INLINE float index_of(const op::Indexing& o, Index table, Index pick) {
  return load(o.indices, table * static_cast<Index>(o.index_stride) + pick);
}

MINNOW_INLINE Index row_of(const op::Indexing& o, Index table, Index pick) {
  return checked_index(index_of(o, table, pick), o.size);
}

MINNOW_INLINE void run(const op::Gather& o, const Step& /*step*/) {
  const op::Indexing& at = o.indexing;
  const auto count = static_cast<Index>(at.count);
  for_cells(at.outer * count, at.inner, [&](Index i, Index pick, Index column) {
    const Index table = pick / count;
    const float index = index_of(at, table, pick - table * count);
    const Index row = table * at.size + checked_index(index, at.size);
    const float value = load(o.table, row * at.inner + column);
    store(o.picks, i, o.misses(index) ? __builtin_nanf("") : value);
  });
}

// An item owns one column of the rows of a table that have one remainder by `buckets`, so it needs
// no atomic. It adds the picks from `first` to `end`. A run of one index, such as padding, is
// summed in a register.
MINNOW_INLINE void scatter_item(const op::ScatterAdd& o, int buckets, Index item, Index first,
                                Index end) {
  const op::Indexing& at = o.indexing;
  const auto inner = static_cast<Index>(at.inner);
  const Index column = item % inner;
  const Index bucket = item / inner % buckets;
  const Index table = item / inner / buckets;
  const Index start = table * at.size * inner + column;
  Index held = bucket;
  float sum = load(o.table, start + held * inner);
  for (Index pick = first; pick < end; ++pick) {
    const auto row = static_cast<int>(row_of(at, table, pick));
    if ((row & (buckets - 1)) != bucket) continue;
    if (row != held) {
      store(o.table, start + held * inner, sum);
      held = row;
      sum = load(o.table, start + held * inner);
    }
    sum += load(o.picks, (table * at.count + pick) * inner + column);
  }
  store(o.table, start + held * inner, sum);
}
