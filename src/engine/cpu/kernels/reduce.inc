// Reductions along one axis.

constexpr float identity_of(Reduction reduction) {
  if (reduction == Reduction::max || reduction == Reduction::argmax) return -HUGE_VALF;
  return reduction == Reduction::product ? 1 : 0;
}

using Wide = double __attribute__((vector_size(2 * sizeof(Vec))));

template <class Term>
MINNOW_INLINE Vec norm_down(Index rows, const Term& term) {
  Wide squares{};
  for (Index row = 0; row < rows; ++row) {
    const Vec narrow = term(row);
    const Wide x = __builtin_convertvector(narrow, Wide);
    squares += x * x;
  }
  Vec norms{};
  for (int lane = 0; lane < kLanes; ++lane)
    norms[lane] = static_cast<float>(std::sqrt(squares[lane]));
  return norms;
}

// Reduces term(row) over the rows, lane by lane.
template <Reduction kReduction, class Term>
MINNOW_INLINE __attribute__((flatten)) Vec reduce_down(Index rows, const Term& term) {
  if constexpr (kReduction == Reduction::norm) return norm_down(rows, term);
  Vec total = splat<Vec>(identity_of(kReduction));
  if constexpr (kReduction == Reduction::sum) {
    for (Index first = 0; first < rows; first += kSumBlock) {
      Vec sum{};
      for (Index row = first; row < std::min(rows, first + kSumBlock); ++row) sum += term(row);
      total += sum;
    }
    return total;
  }
  if constexpr (kReduction == Reduction::product) {
    for (Index row = 0; row < rows; ++row) total *= term(row);
    return total;
  }
  // A NaN is kept apart, which halves the chain that each row waits on.
  Vec index{};
  Vec fault{};
  for (Index row = 0; row < rows; ++row) {
    const Vec x = term(row);
    index = total < x ? splat<Vec>(static_cast<float>(row)) : index;
    total = larger(total, x);
    fault = is_nan(x) ? x : fault;
  }
  return is_nan(fault) ? fault : (kReduction == Reduction::argmax ? index : total);
}

// Takes several vectors down together, so that their sums overlap and each line is read once. Those
// that would pass `end` move back over their neighbours. The order is that of reduce_down().
constexpr Index kColumnVectors = 4;

template <Index kVectors = kColumnVectors>
MINNOW_INLINE void sum_column_group(const float* x, float* y, Index rows, Index columns,
                                    Index column, Index end) {
  if constexpr (kVectors > 2) {
    if (end - column <= kVectors / 2 * kLanes)
      return sum_column_group<kVectors / 2>(x, y, rows, columns, column, end);
  }
  Index starts[kVectors];
  Vec totals[kVectors] = {};
  MINNOW_UNROLL
  for (Index v = 0; v < kVectors; ++v) starts[v] = std::min(column + v * kLanes, end - kLanes);
  for (Index first = 0; first < rows; first += kSumBlock) {
    Vec sums[kVectors] = {};
    for (Index row = first; row < std::min(rows, first + kSumBlock); ++row) {
      MINNOW_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += load(x + row * columns + starts[v]);
    }
    MINNOW_UNROLL
    for (int v = 0; v < kVectors; ++v) totals[v] += sums[v];
  }
  MINNOW_UNROLL
  for (int v = 0; v < kVectors; ++v) store(y + starts[v], kLanes, totals[v]);
}

// A tall matrix has too few columns to share, so threads take its blocks of rows, whose sums are
// then added in the order of reduce_down().
constexpr Index kTallColumns = 256;

void sum_tall_matrix(const op::Reduce& o, const Context& context) {
  constexpr Index kBlocksAtOnce = 64;
  alignas(64) float sums[kBlocksAtOnce][kTallColumns];
  float* y = host(o.y);
  clear_row(y, o.inner);
  for (Index first = 0; first < o.size; first += kBlocksAtOnce * kSumBlock) {
    const Index rows = std::min(kBlocksAtOnce * kSumBlock, o.size - first);
    const Index blocks = ceil_div(rows, kSumBlock);
    for_lines(context, blocks, rows * o.inner, [&](Index block) {
      const float* x = host(o.x) + (first + block * kSumBlock) * o.inner;
      const Index height = std::min(kSumBlock, rows - block * kSumBlock);
      for (Index j = 0; j < o.inner; j += kColumnVectors * kLanes)
        sum_column_group(x, sums[block], height, o.inner, j, o.inner);
    });
    for (Index block = 0; block < blocks; ++block) {
      for_vectors(0, o.inner, [&](Index j, int lanes) {
        store(y + j, lanes, load(y + j, lanes) + load(sums[block] + j, lanes));
      });
    }
  }
}

template <Reduction kReduction>
void reduce_columns(const op::Reduce& o, const Context& context) {
  if (kReduction == Reduction::sum && o.outer == 1 && o.size >= 4 * kSumBlock &&
      o.inner >= kLanes && o.inner <= kTallColumns) {
    return sum_tall_matrix(o, context);
  }
  constexpr Index kGroup = kColumnVectors * kLanes;
  const Index span = round_up(span_of(o.size), kGroup);
  const Index parts = ceil_div(o.inner, span);
  for_lines(context, o.outer * parts, o.outer * o.size * o.inner, [o, span, parts](Index part) {
    const Index matrix = o.outer == 1 ? 0 : part / parts;
    const float* x = host(o.x) + matrix * o.size * o.inner;
    float* y = host(o.y) + matrix * o.inner;
    const Index begin = (part - matrix * parts) * span;
    const Index end = std::min(o.inner, begin + span);
    if (kReduction == Reduction::sum && end - begin > kLanes) {
      for (Index j = begin; j < end; j += kGroup) sum_column_group(x, y, o.size, o.inner, j, end);
      return;
    }
    for_vectors(begin, end, [&](Index column, int lanes) {
      const auto term = [&](Index row) { return load(x + row * o.inner + column, lanes); };
      store(y + column, lanes, reduce_down<kReduction>(o.size, term));
    });
  });
}

template <Reduction kReduction>
MINNOW_INLINE float reduce_row(const float* x, Index count) {
  if constexpr (kReduction == Reduction::sum) {
    return sum_over(count, [x](Index i, int lanes) { return load(x + i, lanes); });
  } else if constexpr (kReduction == Reduction::max) {
    Vec most = splat<Vec>(-HUGE_VALF);
    for_vectors(0, count, [&](Index i, int lanes) {
      most = largest_or_nan(most, padded(load(x + i, lanes), lanes, -HUGE_VALF));
    });
    return nonzero_lanes(indicator<Vec>(is_nan(most))) != 0 ? NAN : lane_max(most);
  } else if constexpr (kReduction == Reduction::argmax) {
    const float most = reduce_row<Reduction::max>(x, count);
    for (Index i = 0; i < count; i += kLanes) {
      const unsigned found =
          nonzero_lanes(indicator<Vec>(load(x + i, lanes_for(count - i)) == most));
      // Lanes past the row hold zeros, but come after any that matches.
      if (found != 0) return static_cast<float>(i + __builtin_ctz(found));
    }
    return NAN;
  } else {
    const Vec partials = reduce_down<kReduction>(ceil_div(count, kLanes), [=](Index v) {
      const int lanes = lanes_for(count - v * kLanes);
      return padded(load(x + v * kLanes, lanes), lanes, identity_of(kReduction));
    });
    return reduce_down<kReduction>(kLanes,
                                   [&](Index lane) { return splat<Vec>(partials[lane]); })[0];
  }
}

// A short row is one long chain of dependent instructions, and leaves lanes empty. So up to kLanes
// of them are transposed, to lie one in each lane.
constexpr Index kShortRow = 64;

MINNOW_INLINE void transpose_rows(const float* rows, int count, Index columns, Vec* transposed) {
  pack_transposed({rows, columns, columns, true}, {0, count, 0, columns, nullptr, kLanes},
                  reinterpret_cast<float*>(transposed));
}

template <Reduction kReduction>
void reduce(const op::Reduce& o, const Context& context) {
  if (o.inner > 1) return reduce_columns<kReduction>(o, context);
  // Where the order of the terms does not matter, a few rows need not be transposed.
  constexpr bool kPicks = kReduction == Reduction::max || kReduction == Reduction::argmax;
  if (o.size > (kReduction == Reduction::sum ? kLanes : kShortRow) ||
      (kPicks && o.outer < kLanes)) {
    return for_rows(context, o.outer, o.size, [o](Index row) {
      host(o.y)[row] = reduce_row<kReduction>(host(o.x) + row * o.size, o.size);
    });
  }
  for_ranges(context, o.outer, span_of(o.size), [o](Index begin, Index end) {
    for (Index row = begin; row < end; row += kLanes) {
      Vec columns[kShortRow];
      const int rows = lanes_for(end - row);
      transpose_rows(host(o.x) + row * o.size, rows, o.size, columns);
      const auto term = [&columns](Index j) { return columns[j]; };
      store(host(o.y) + row, rows, reduce_down<kReduction>(o.size, term));
    }
  });
}

void run(const op::Reduce& o, const Context& context) {
  switch (o.reduction) {
    case Reduction::sum: return reduce<Reduction::sum>(o, context);
    case Reduction::product: return reduce<Reduction::product>(o, context);
    case Reduction::max: return reduce<Reduction::max>(o, context);
    case Reduction::argmax: return reduce<Reduction::argmax>(o, context);
    case Reduction::norm: return reduce<Reduction::norm>(o, context);
  }
}
