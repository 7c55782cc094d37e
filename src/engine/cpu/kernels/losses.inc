// The loss or score of each row, and its gradient.

MINNOW_INLINE float gradient_scale(const op::LossOperands& o, Index row) {
  return o.weights ? o.scale * host(o.weights)[row / o.rows_per_weight] : o.scale;
}

// With one column the rows lie side by side, so a vector takes several at once.
void run_single_column(const op::ElementLoss& o, const Context& context) {
  for_elements(context, o.rows, [o](Index i, int lanes) {
    Vec slope;
    const Vec value = discrepancy(o.kind, o.parameter, load(host(o.predicted) + i, lanes),
                                  load(host(o.target) + i, lanes), slope);
    store(host(o.values) + i, lanes, value);
    if (!o.gradient) return;
    const Vec scale = o.weights ? o.scale * load(host(o.weights) + i, lanes) : splat<Vec>(o.scale);
    store(host(o.gradient) + i, lanes, slope * scale);
  });
}

void run(const op::ElementLoss& o, const Context& context) {
  if (o.columns == 1 && o.rows_per_weight == 1) return run_single_column(o, context);
  for_rows(context, o.rows, o.columns, [o](Index row) {
    const auto columns = static_cast<float>(o.columns);
    const float scale = gradient_scale(o, row) / columns;
    const float sum = sum_over(o.columns, [&](Index column, int lanes) {
      const Index i = row * o.columns + column;
      Vec slope;
      const Vec value = discrepancy(o.kind, o.parameter, load(host(o.predicted) + i, lanes),
                                    load(host(o.target) + i, lanes), slope);
      if (o.gradient) store(host(o.gradient) + i, lanes, slope * scale);
      return value;
    });
    host(o.values)[row] = sum / columns;
  });
}

// The smoothed probabilities that a row should have had.
MINNOW_INLINE Vec labels(const op::CrossEntropy& o, Index row, Index column, int lanes) {
  if (o.sparse) {
    const auto lane = static_cast<int>(class_of(host(o.target)[row], o.columns) - column);
    return lane_numbers() == lane ? splat<Vec>(1) : Vec{};
  }
  const Vec given = load(host(o.target) + row * o.columns + column, lanes);
  return given * (1 - o.smoothing) + o.smoothing / static_cast<float>(o.columns);
}

MINNOW_INLINE Vec clipped(Vec p) { return clamped(p, kFuzz, 1 - kFuzz); }

void cross_entropy_of_probabilities(const op::CrossEntropy& o, Index row) {
  const float* x = host(o.predicted) + row * o.columns;
  const float total = row_sum(x, o.columns);
  // A clipped probability passes no gradient.
  const auto live_labels = [&](Index i, int lanes) {
    const Vec p = load(x + i, lanes) / total;
    return p == clipped(p) ? labels(o, row, i, lanes) : Vec{};
  };
  host(o.values)[row] = -sum_over(o.columns, [&](Index i, int lanes) {
    return labels(o, row, i, lanes) * log_of(clipped(load(x + i, lanes) / total));
  });
  if (!o.gradient) return;
  const float live_total = sum_over(o.columns, live_labels);
  const float scale = gradient_scale(o, row) / total;
  for_vectors(0, o.columns, [&](Index i, int lanes) {
    const Vec slope = live_total - live_labels(i, lanes) / clipped(load(x + i, lanes) / total);
    store(host(o.gradient) + row * o.columns + i, lanes, slope * scale);
  });
}

void cross_entropy_of_logits(const op::CrossEntropy& o, Index row) {
  const float* x = host(o.predicted) + row * o.columns;
  float* slopes = o.gradient ? host(o.gradient) + row * o.columns : nullptr;
  const auto wanted = [&](Index i, int lanes) { return labels(o, row, i, lanes); };
  const float shift = largest(x, o.columns);
  const float sum = exponentiate(x, shift, slopes, o.columns);
  const float mass = o.sparse ? 1 : sum_over(o.columns, wanted);
  const float shortfall = o.sparse ? shift - x[class_of(host(o.target)[row], o.columns)]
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

// A short row is one long chain of dependent instructions, and leaves lanes empty. So up to kLanes
// of them are turned on their side, one in each lane.
constexpr Index kShortRow = 64;

MINNOW_INLINE void turn_rows(const float* rows, int count, Index columns, Vec* turned) {
  pack_transposed({rows, columns, columns, true}, {0, count, 0, columns, nullptr, kLanes},
                  reinterpret_cast<float*>(turned));
}

MINNOW_INLINE void turn_back(const Vec* turned, int count, Index columns, float* rows) {
  float padded_rows[kLanes * kShortRow];
  pack_transposed({reinterpret_cast<const float*>(turned), kLanes, kLanes, true},
                  {0, columns, 0, kLanes, nullptr, kShortRow}, padded_rows);
  for (Index r = 0; r < count; ++r)
    copy_row(padded_rows + r * kShortRow, rows + r * columns, columns);
}

MINNOW_INLINE void turn_labels(const op::CrossEntropy& o, Index first, int count, Vec* wanted) {
  if (!o.sparse) {
    turn_rows(host(o.target) + first * o.columns, count, o.columns, wanted);
    const float spread = o.smoothing / static_cast<float>(o.columns);
    for (Index j = 0; j < o.columns; ++j) wanted[j] = wanted[j] * (1 - o.smoothing) + spread;
    return;
  }
  // As class_of() does.
  const Vec given = load(host(o.target) + first, count);
  const Mask in_range = (given > 0.0F) & (given < static_cast<float>(o.columns));
  const Mask label = __builtin_convertvector(in_range ? given : Vec{}, Mask);
  for (int j = 0; j < o.columns; ++j) wanted[j] = label == j ? splat<Vec>(1) : Vec{};
}

void cross_entropy_of_short_rows(const op::CrossEntropy o, Index first, int count) {
  Vec x[kShortRow];
  Vec wanted[kShortRow];
  turn_rows(host(o.predicted) + first * o.columns, count, o.columns, x);
  turn_labels(o, first, count, wanted);
  Vec shift = splat<Vec>(-HUGE_VALF);
  for (Index j = 0; j < o.columns; ++j) shift = larger(shift, x[j]);
  Vec sum{};
  Vec mass{};
  Vec shortfall{};
  for (Index j = 0; j < o.columns; ++j) {
    mass += wanted[j];
    shortfall += wanted[j] == 0.0F ? Vec{} : wanted[j] * (shift - x[j]);
    x[j] = exp_of(x[j] - shift);
    sum += x[j];
  }
  store(host(o.values) + first, count, shortfall + mass * log_of(sum));
  if (!o.gradient) return;
  Vec scale = splat<Vec>(o.scale);
  for (int r = 0; o.weights && r < count; ++r) scale[r] = gradient_scale(o, first + r);
  const Vec share = mass / sum;
  for (Index j = 0; j < o.columns; ++j) x[j] = (x[j] * share - wanted[j]) * scale;
  turn_back(x, count, o.columns, host(o.gradient) + first * o.columns);
}

void run(const op::CrossEntropy& o, const Context& context) {
  if (!o.from_logits || o.columns > kShortRow) {
    const auto of_row = o.from_logits ? cross_entropy_of_logits : cross_entropy_of_probabilities;
    return for_rows(context, o.rows, o.columns, [&](Index row) { of_row(o, row); });
  }
  for_ranges(context, o.rows, span_of(o.columns), [&o](Index begin, Index end) {
    for (Index row = begin; row < end; row += kLanes) {
      cross_entropy_of_short_rows(o, row, lanes_for(end - row));
    }
  });
}

// As a float, which is exact for as many classes as a float label can name.
MINNOW_INLINE float first_largest(const float* x, Index count) {
  const float most = largest(x, count);
  Vec negated = splat<Vec>(-HUGE_VALF);
  for_vectors(0, count, [&](Index i, int lanes) {
    const Vec column = __builtin_convertvector(lane_numbers() + static_cast<int>(i), Vec);
    const Vec value = padded(load(x + i, lanes), lanes, -HUGE_VALF);
    negated = value == most ? larger(negated, -column) : negated;
  });
  return -lane_max(negated);
}

// One pass, where finding the largest element would take two.
MINNOW_INLINE bool is_first_largest(const float* x, Index count, Index wanted) {
  Vec beaten{};
  for_vectors(0, count, [&](Index i, int lanes) {
    const Vec value = padded(load(x + i, lanes), lanes, -HUGE_VALF);
    const Vec if_tied = lane_numbers() < lanes_for(wanted - i) ? splat<Vec>(1) : beaten;
    beaten = value < x[wanted] ? beaten : (value == x[wanted] ? if_tied : splat<Vec>(1));
  });
  return lane_sum(beaten) == 0;
}

void run(const op::ClassMatch& o, const Context& context) {
  for_rows(context, o.rows, o.columns, [o](Index row) {
    const float label =
        o.sparse ? host(o.target)[row] : first_largest(host(o.target) + row * o.columns, o.columns);
    const Index wanted = class_of(label, o.columns);
    host(o.values)[row] = static_cast<float>(
        static_cast<float>(wanted) == label &&
        is_first_largest(host(o.predicted) + row * o.columns, o.columns, wanted));
  });
}
