// Operations that treat each column of a matrix on its own.

// Takes several vectors down together, so that their sums overlap and each line is read once. Those
// that would pass `end` move back over their neighbours. The order is that of sum_down().
constexpr Index kColumnVectors = 4;

MINNOW_INLINE void sum_column_group(const op::ColumnSum& o, Index column, Index end) {
  Index starts[kColumnVectors];
  Vec totals[kColumnVectors] = {};
  MINNOW_UNROLL
  for (Index v = 0; v < kColumnVectors; ++v)
    starts[v] = std::min(column + v * kLanes, end - kLanes);
  for (Index first = 0; first < o.rows; first += kSumBlock) {
    Vec sums[kColumnVectors] = {};
    for (Index row = first; row < std::min(o.rows, first + kSumBlock); ++row) {
      MINNOW_UNROLL
      for (int v = 0; v < kColumnVectors; ++v)
        sums[v] += load(host(o.x) + row * o.columns + starts[v]);
    }
    MINNOW_UNROLL
    for (int v = 0; v < kColumnVectors; ++v) totals[v] += sums[v];
  }
  MINNOW_UNROLL
  for (int v = 0; v < kColumnVectors; ++v) store(host(o.y) + starts[v], kLanes, totals[v]);
}

void run(const op::ColumnSum& o, const Context& context) {
  constexpr Index kGroup = kColumnVectors * kLanes;
  for_ranges(context, o.columns, round_up(span_of(o.rows), kGroup), [o](Index begin, Index end) {
    if (!o.factor && end - begin > kLanes) {
      for (Index column = begin; column < end; column += kGroup) sum_column_group(o, column, end);
      return;
    }
    for_vectors(begin, end, [&](Index column, int lanes) {
      const Vec sum = sum_down(o.rows, [&](Index row) {
        const Index i = row * o.columns + column;
        const Vec x = load(host(o.x) + i, lanes);
        return o.factor ? x * load(host(o.factor) + i, lanes) : x;
      });
      store(host(o.y) + column, lanes, sum);
    });
  });
}

void run(const op::ScaleColumns& o, const Context& context) {
  for_rows(context, o.rows, o.columns, [o](Index row) {
    for_vectors(0, o.columns, [&](Index column, int lanes) {
      const Index i = row * o.columns + column;
      Vec y = load(host(o.x) + i, lanes);
      if (o.scale) y *= load(host(o.scale) + column, lanes);
      if (o.shift) y += load(host(o.shift) + column, lanes);
      store(host(o.y) + i, lanes, y);
    });
  });
}

void run(const op::ColumnMoments& o, const Context& context) {
  for_strips(context, o.rows, o.columns, [o](Index column, int lanes) {
    const auto x = [&](Index row) { return load(host(o.x) + row * o.columns + column, lanes); };
    const auto rows = static_cast<float>(o.rows);
    const Vec mean = sum_down(o.rows, x) / rows;
    const Vec squares =
        sum_down(o.rows, [&](Index row) { return (x(row) - mean) * (x(row) - mean); });
    store(host(o.mean) + column, lanes, mean);
    store(host(o.variance) + column, lanes, squares / rows);
  });
}

void run(const op::StandardizeColumns& o, const Context& context) {
  for_bands(context, o.rows, o.columns, [o](Index begin, Index end, Index column, int lanes) {
    const Vec mean = o.mean ? load(host(o.mean) + column, lanes) : Vec{};
    const Vec deviation =
        larger(root(load(host(o.variance) + column, lanes) + o.epsilon), splat<Vec>(o.floor));
    const Vec inverse = 1.0F / deviation;
    for (Index i = begin * o.columns + column; i < end * o.columns; i += o.columns) {
      const Vec x = load(host(o.x) + i, lanes);
      store(host(o.y) + i, lanes, o.invert ? x * deviation + mean : (x - mean) * inverse);
    }
  });
}

void run(const op::StandardizeColumnsGradient& o, const Context& context) {
  for_strips(context, o.rows, o.columns, [o](Index column, int lanes) {
    const auto y = [&](Index row) { return load(host(o.y) + row * o.columns + column, lanes); };
    const auto dy = [&](Index row) { return load(host(o.dy) + row * o.columns + column, lanes); };
    const auto rows = static_cast<float>(o.rows);
    const Vec mean = sum_down(o.rows, dy) / rows;
    const Vec along = sum_down(o.rows, [&](Index row) { return dy(row) * y(row); }) / rows;
    const Vec inverse = 1.0F / root(load(host(o.variance) + column, lanes) + o.epsilon);
    for (Index row = 0; row < o.rows; ++row) {
      const Vec dx = (dy(row) - mean - y(row) * along) * inverse;
      store(host(o.dx) + row * o.columns + column, lanes, dx);
    }
  });
}
