// Softmax and its cross-entropy, with their gradients.

// Each pass over a row waits for the total of the pass before. So a few rows take each pass in
// turn, and fill those waits.
constexpr Index kRowsTogether = 4;

// Calls body(start, rows) for those groups, where `start` counts floats.
template <class Body>
MINNOW_INLINE void for_row_groups(const Context& context, Index rows, Index columns,
                                  const Body& body) {
  const Index span = round_up(ceil_div(kTaskElements, columns), kRowsTogether);
  for_ranges(context, rows, span, [&](Index begin, Index end) {
    const Body local = body;
    for (Index row = begin; row < end; row += kRowsTogether) {
      local(row * columns, std::min(kRowsTogether, end - row));
    }
  });
}

void run(const op::Softmax& o, const Context& context) {
  for_row_groups(context, o.rows, o.columns, [o](Index start, Index rows) {
    const Index n = o.columns;
    const float* x = host(o.x) + start;
    float* y = host(o.y) + start;
    float totals[kRowsTogether];
    for (Index r = 0; r < rows; ++r) totals[r] = largest(x + r * n, n);
    for (Index r = 0; r < rows; ++r) {
      for_vectors(r * n, (r + 1) * n, [x, y, shift = totals[r]](Index i, int lanes) {
        store(y + i, lanes, larger(load(x + i, lanes) - shift, splat<Vec>(kLeastExponent)));
      });
    }
    // In a loop of their own, the exponentials have registers for all of their constants.
    for_vectors(0, rows * n, [y](Index i, int lanes) {
      store(y + i, lanes, exp_of_bounded(load(y + i, lanes)));
    });
    for (Index r = 0; r < rows; ++r) {
      totals[r] = sum_over(n, [=](Index i, int lanes) { return load(y + r * n + i, lanes); });
    }
    for (Index r = 0; r < rows; ++r) {
      for_vectors(r * n, (r + 1) * n, [y, share = 1 / totals[r]](Index i, int lanes) {
        store(y + i, lanes, load(y + i, lanes) * share);
      });
    }
  });
}

void run(const op::SoftmaxGradient& o, const Context& context) {
  for_row_groups(context, o.rows, o.columns, [o](Index start, Index rows) {
    const Index n = o.columns;
    const float* y = host(o.y) + start;
    const float* dy = host(o.dy) + start;
    float* dx = host(o.dx) + start;
    float totals[kRowsTogether];
    for (Index r = 0; r < rows; ++r) {
      totals[r] = sum_over(n, [=](Index i, int lanes) {
        return load(y + r * n + i, lanes) * load(dy + r * n + i, lanes);
      });
    }
    for (Index r = 0; r < rows; ++r) {
      const float total = totals[r];
      for_vectors(r * n, (r + 1) * n, [=](Index i, int lanes) {
        store(dx + i, lanes, load(y + i, lanes) * (load(dy + i, lanes) - total));
      });
    }
  });
}

// Returns the sum of exp(x - shift), and keeps the terms in `terms` unless it is null.
MINNOW_INLINE float exponentiate(const float* x, float shift, float* terms, Index count) {
  return sum_over(count, [=](Index i, int lanes) {
    const Vec term = exp_of(load(x + i, lanes) - shift);
    if (terms != nullptr) store(terms + i, lanes, term);
    return term;
  });
}

MINNOW_INLINE float gradient_scale(const op::CrossEntropy& o, Index row) {
  return o.weights ? o.scale * host(o.weights)[row / o.rows_per_weight] : o.scale;
}

// The smoothed probabilities that a row should have had.
MINNOW_INLINE Vec labels(const op::CrossEntropy& o, Index row, Index column, int lanes) {
  if (o.sparse) {
    const auto lane = static_cast<int>(checked_index(host(o.target)[row], o.columns) - column);
    return lane_numbers() == lane ? splat<Vec>(1) : Vec{};
  }
  const Vec given = load(host(o.target) + row * o.columns + column, lanes);
  return given * (1 - o.smoothing) + o.smoothing / static_cast<float>(o.columns);
}

void cross_entropy_of_row(const op::CrossEntropy& o, Index row) {
  const float* x = host(o.logits) + row * o.columns;
  float* slopes = o.gradient ? host(o.gradient) + row * o.columns : nullptr;
  const auto wanted = [&](Index i, int lanes) { return labels(o, row, i, lanes); };
  const float shift = largest(x, o.columns);
  const float sum = exponentiate(x, shift, slopes, o.columns);
  const float mass = o.sparse ? 1 : sum_over(o.columns, wanted);
  const float shortfall = o.sparse ? shift - x[checked_index(host(o.target)[row], o.columns)]
                                   : sum_over(o.columns, [&](Index i, int lanes) {
                                       return wanted(i, lanes) * (shift - load(x + i, lanes));
                                     });
  host(o.values)[row] = shortfall + mass * log_of(splat<Vec>(sum))[0];
  if (slopes == nullptr) return;
  const float scale = gradient_scale(o, row);
  for_vectors(0, o.columns, [&](Index i, int lanes) {
    store(slopes + i, lanes, (load(slopes + i, lanes) * (mass / sum) - wanted(i, lanes)) * scale);
  });
}

MINNOW_INLINE void transpose_back(const Vec* transposed, int count, Index columns, float* rows) {
  float padded_rows[kLanes * kShortRow];
  pack_transposed({reinterpret_cast<const float*>(transposed), kLanes, kLanes, true},
                  {0, columns, 0, kLanes, nullptr, kShortRow}, padded_rows);
  for (Index r = 0; r < count; ++r)
    copy_row(padded_rows + r * kShortRow, rows + r * columns, columns);
}

MINNOW_INLINE void transpose_labels(const op::CrossEntropy& o, Index first, int count,
                                    Vec* wanted) {
  if (!o.sparse) {
    transpose_rows(host(o.target) + first * o.columns, count, o.columns, wanted);
    const float floor = o.smoothing / static_cast<float>(o.columns);
    for (Index j = 0; j < o.columns; ++j) wanted[j] = wanted[j] * (1 - o.smoothing) + floor;
    return;
  }
  // As checked_index() does.
  const Vec given = load(host(o.target) + first, count);
  const Mask in_range = (given > 0.0F) & (given < static_cast<float>(o.columns));
  const Mask label = __builtin_convertvector(in_range ? given : Vec{}, Mask);
  for (int j = 0; j < o.columns; ++j) wanted[j] = label == j ? splat<Vec>(1) : Vec{};
}

void cross_entropy_of_short_rows(const op::CrossEntropy o, Index first, int count) {
  Vec x[kShortRow];
  Vec wanted[kShortRow];
  transpose_rows(host(o.logits) + first * o.columns, count, o.columns, x);
  transpose_labels(o, first, count, wanted);
  Vec shift = splat<Vec>(-HUGE_VALF);
  for (Index j = 0; j < o.columns; ++j) shift = larger(shift, x[j]);
  Vec sum{};
  Vec mass{};
  Vec shortfall{};
  for (Index j = 0; j < o.columns; ++j) {
    mass += wanted[j];
    shortfall += wanted[j] == 0.0F ? Vec{} : wanted[j] * (shift - x[j]);
    x[j] = exp_of_bounded(larger(x[j] - shift, splat<Vec>(kLeastExponent)));
    sum += x[j];
  }
  store(host(o.values) + first, count, shortfall + mass * log_of(sum));
  if (!o.gradient) return;
  Vec scale = splat<Vec>(o.scale);
  for (int r = 0; o.weights && r < count; ++r) scale[r] = gradient_scale(o, first + r);
  const Vec share = mass / sum;
  for (Index j = 0; j < o.columns; ++j) x[j] = (x[j] * share - wanted[j]) * scale;
  transpose_back(x, count, o.columns, host(o.gradient) + first * o.columns);
}

void run(const op::CrossEntropy& o, const Context& context) {
  // Transposing does not repay itself on a few rows.
  if (o.columns > kShortRow || o.rows <= kLanes / 4) {
    return for_rows(context, o.rows, o.columns, [&](Index row) { cross_entropy_of_row(o, row); });
  }
  for_ranges(context, o.rows, span_of(o.columns), [&o](Index begin, Index end) {
    for (Index row = begin; row < end; row += kLanes) {
      cross_entropy_of_short_rows(o, row, lanes_for(end - row));
    }
  });
}
