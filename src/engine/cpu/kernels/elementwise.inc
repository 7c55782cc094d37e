// Copies, and operations that treat each element alike.

void run(const op::Fill& o, const Context& context) {
  for_elements(context, o.count,
               [o](Index i, int lanes) { store(host(o.y) + i, lanes, splat<Vec>(o.value)); });
}

void run(const op::Add& o, const Context& context) {
  for_elements(context, o.count, [o](Index i, int lanes) {
    store(host(o.y) + i, lanes, load(host(o.a) + i, lanes) + load(host(o.b) + i, lanes));
  });
}

void run(const op::CopyBlock& o, const Context& context) {
  for_rows(context, o.rows, o.columns, [o](Index row) {
    copy_row(host(o.x) + row * o.x_stride, host(o.y) + row * o.y_stride, o.columns);
  });
}

void run(const op::Gather& o, const Context& context) {
  for_ranges(context, o.rows, span_of(o.columns), [o](Index begin, Index end) {
    const auto source = [&](Index row) { return host(o.x) + host(o.indices)[row] * o.columns; };
    // The rows lie anywhere, so all are asked for before the first is needed.
    for (Index row = begin; row < end; ++row) prefetch(source(row), std::min<Index>(o.columns, 64));
    for (Index row = begin; row < end; ++row)
      copy_row(source(row), host(o.y) + row * o.columns, o.columns);
  });
}

void run(const op::Activate& o, const Context& context) {
  for_elements(context, o.count, [o](Index i, int lanes) {
    store(host(o.y) + i, lanes, activate(o.activation, load(host(o.x) + i, lanes)));
  });
}

void run(const op::ActivateGradient& o, const Context& context) {
  for_elements(context, o.count, [o](Index i, int lanes) {
    const Vec slope = activation_slope(o.activation, load(host(o.at) + i, lanes));
    // ReLU selects rather than multiplies, to agree with MatMul's gate on an infinite gradient.
    const Vec dy = load(host(o.dy) + i, lanes);
    store(host(o.dx) + i, lanes, slope == 0.0F ? Vec{} : slope * dy);
  });
}

void run(const op::Ramp& o, const Context& context) {
  for_elements(context, o.count, [o](Index i, int lanes) {
    const Vec x = load(host(o.x) + i, lanes);
    store(host(o.y) + i, lanes,
          o.dy ? load(host(o.dy) + i, lanes) * ramp_slope(x, o.slope, o.threshold, o.ceiling)
               : ramp(x, o.slope, o.threshold, o.ceiling));
  });
}

void run(const op::Dropout& o, const Context& context) {
  const Key key = random_bits(o.key, context.step.number);
  const std::uint32_t threshold = o.threshold();
  const float scale = 1 / (1 - o.rate);
  const Index first = context.step.first_row * o.row_length;
  for_elements(context, o.count, [=](Index i, int lanes) {
    const auto start = static_cast<std::uint32_t>(first + i);
    Bits low = reinterpret_cast<Bits>(lane_numbers()) + start;
    // A comparison that holds is -1, so this carries into the high word.
    Bits high = static_cast<std::uint32_t>((first + i) >> 32) - reinterpret_cast<Bits>(low < start);
    threefry(key, low, high);
    store(host(o.y) + i, lanes, low < threshold ? Vec{} : load(host(o.x) + i, lanes) * scale);
  });
}

void run(const op::PenaltyGradient& o, const Context& context) {
  for_elements(context, o.count, [o](Index i, int lanes) {
    const Vec x = load(host(o.x) + i, lanes);
    store(host(o.dx) + i, lanes, o.l1 * sign_of(x) + 2 * o.l2 * x);
  });
}
