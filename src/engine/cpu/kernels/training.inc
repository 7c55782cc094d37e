// The end of a training step: running totals, the divergence flag and the optimizer.

void raise_fault(FaultPtr pointer, Fault::Cause cause, const Context& context) {
  Fault& fault = *host(pointer);
  if (fault.cause == Fault::none) fault = {cause, context.step.number};
}

void run(const op::Accumulate& o, const Context& context) {
  double sum = 0;
  double weights = 0;
  if (o.weights) {
    for (Index row = 0; row < o.rows; ++row) {
      const double weight = host(o.weights)[row / o.rows_per_weight];
      sum += weight * host(o.values)[row];
      weights += weight;
    }
  } else {
    for (Index row = 0; row < o.rows; ++row) sum += host(o.values)[row];
    weights = static_cast<double>(o.rows);
  }
  host(o.totals)[0] += o.scale * sum;
  host(o.totals)[1] += weights;
  if (o.fault && !std::isfinite(sum)) raise_fault(o.fault, Fault::loss, context);
}

void run(const op::Histogram& o, const Context& /*context*/) {
  const float* first = host(o.thresholds);
  for (Index i = 0; i < o.count; ++i) {
    const Index bin =
        std::lower_bound(first, first + o.threshold_count, host(o.predicted)[i]) - first;
    const double weight = o.weights ? host(o.weights)[i / o.elements_per_weight] : 1;
    host(o.counts)[2 * bin + (host(o.target)[i] != 0 ? 1 : 0)] += weight;
  }
}

void run(const op::CheckFinite& o, const Context& context) {
  const float limit = o.cause == Fault::gradient ? context.step.gradient_limit : FLT_MAX;
  std::atomic<bool> exceeded{false};
  for_ranges(context, o.count, kTaskElements, [&](Index begin, Index end) {
    // As integers, magnitudes keep their order, with infinity and then NaN on top.
    const auto size = [x = host(o.x)](Index i, int lanes = kLanes) {
      return reinterpret_cast<Mask>(absolute(load(x + i, lanes)));
    };
    Mask most{};
    // In fours, since each comparison with `most` waits on the one before.
    for (constexpr Index kFour = Index{4} * kLanes; begin + kFour <= end; begin += kFour) {
      Mask four = size(begin);
      MINNOW_UNROLL
      for (Index i = kLanes; i < kFour; i += kLanes) four = larger(four, size(begin + i));
      most = larger(most, four);
    }
    for_vectors(begin, end, [&](Index i, int lanes) { most = larger(most, size(i, lanes)); });
    if (lane_max(reinterpret_cast<Vec>(most) <= limit ? Vec{} : splat<Vec>(1)) > 0) exceeded = true;
  });
  if (exceeded) raise_fault(o.fault, o.cause, context);
}

template <UpdateRule kRule>
void update(const op::Update& o, const Context& context) {
  const float rate = context.step.corrected_rate * o.settings.rate_multiplier;
  const float shrinkage =
      o.settings.weight_decay * context.step.learning_rate * o.settings.rate_multiplier;
  for_elements(context, o.count, [=](Index i, int lanes) {
    Vec slots[kMaxSlots];
    MINNOW_UNROLL
    for (int s = 0; s < kMaxSlots; ++s) {
      slots[s] = o.slots[s] ? load(host(o.slots[s]) + i, lanes) : Vec{};
    }
    const Vec weight = load(host(o.weights) + i, lanes);
    const Vec change =
        update_step<kRule>(o.settings, rate, load(host(o.gradients) + i, lanes), slots);
    store(host(o.weights) + i, lanes, (weight - shrinkage * weight) - change);
    MINNOW_UNROLL
    for (int s = 0; s < kMaxSlots; ++s) {
      if (o.slots[s]) store(host(o.slots[s]) + i, lanes, slots[s]);
    }
  });
}

void run(const op::Update& o, const Context& context) {
  if (host(o.fault)->cause != Fault::none) return;
  switch (o.settings.rule) {
    case UpdateRule::sgd: return update<UpdateRule::sgd>(o, context);
    case UpdateRule::adam: return update<UpdateRule::adam>(o, context);
    case UpdateRule::rmsprop: return update<UpdateRule::rmsprop>(o, context);
    case UpdateRule::adagrad: return update<UpdateRule::adagrad>(o, context);
    case UpdateRule::adadelta: return update<UpdateRule::adadelta>(o, context);
  }
}

void run(const op::ReadStep& o, const Context& context) {
  *host(o.rate) = context.step.learning_rate;
  *host(o.updates) = context.step.updates;
}
