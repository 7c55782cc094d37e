// Activations, element-wise losses and optimizer rules, as Keras 3 defines them.
// Included after core/maths.inc, in the same way.

constexpr float kLeak = 0.2F;
constexpr float kSeluScale = 1.05070098F;
constexpr float kSeluFloor = kSeluScale * 1.67326324F;

template <class T>
MINNOW_INLINE T activate(Activation activation, T x) {
  switch (activation) {
    case Activation::linear: break;
    case Activation::relu: return larger(x, T{});
    case Activation::leaky_relu: return x < 0.0F ? kLeak * x : x;
    case Activation::sigmoid: return sigmoid(x);
    case Activation::tanh: return hyperbolic_tangent(x);
    case Activation::elu: return x > 0.0F ? x : exp_minus_one(x);
    case Activation::selu: return x > 0.0F ? kSeluScale * x : kSeluFloor * exp_minus_one(x);
    case Activation::gelu: return x * normal_distribution(x);
    case Activation::silu: return x * sigmoid(x);
    case Activation::softplus: return softplus(x);
    case Activation::softsign: return x / (magnitude(x) + 1.0F);
    case Activation::exponential: return exp_of(x);
  }
  return x;
}

// `at` is the activation's input if slope_needs_input(), and its output otherwise.
template <class T>
MINNOW_INLINE T activation_slope(Activation activation, T at) {
  switch (activation) {
    case Activation::linear: break;
    case Activation::relu: return at > 0.0F ? splat<T>(1) : T{};
    case Activation::leaky_relu: return at < 0.0F ? splat<T>(kLeak) : splat<T>(1);
    case Activation::sigmoid: return at * (1.0F - at);
    case Activation::tanh: return 1.0F - at * at;
    case Activation::elu: return at > 0.0F ? splat<T>(1) : at + 1.0F;
    case Activation::selu: return at > 0.0F ? splat<T>(kSeluScale) : at + kSeluFloor;
    case Activation::gelu: return normal_distribution(at) + at * normal_density(at);
    case Activation::silu: {
      const T gate = sigmoid(at);
      return gate * (1.0F + at * (1.0F - gate));
    }
    case Activation::softplus: return sigmoid(at);
    case Activation::softsign: return (1.0F - magnitude(at)) * (1.0F - magnitude(at));
    case Activation::exponential: return at;
  }
  return splat<T>(1);
}

template <class T>
MINNOW_INLINE T ramp(T x, float slope, float threshold, float ceiling) {
  return x <= threshold ? slope * (x - threshold) : smaller(x, splat<T>(ceiling));
}

template <class T>
MINNOW_INLINE T ramp_slope(T x, float slope, float threshold, float ceiling) {
  return x <= threshold ? splat<T>(slope) : (x < ceiling ? splat<T>(1) : T{});
}

// Returns the loss of one prediction, and sets `slope` to its derivative.
template <class T>
MINNOW_INLINE T discrepancy(Discrepancy kind, float parameter, T predicted, T target, T& slope) {
  const T error = predicted - target;
  switch (kind) {
    case Discrepancy::squared: slope = 2.0F * error; return error * error;
    case Discrepancy::absolute: slope = sign_of(error); return magnitude(error);
    case Discrepancy::absolute_percentage: {
      const T percent = 100.0F / larger(magnitude(target), splat<T>(kFuzz));
      slope = sign_of(error) * percent;
      return magnitude(error) * percent;
    }
    case Discrepancy::huber:
      slope = clamped(error, -parameter, parameter);
      return slope * (error - 0.5F * slope);
    case Discrepancy::quantile:
      slope = error < 0.0F ? splat<T>(-parameter) : splat<T>(1 - parameter);
      return slope * error;
    case Discrepancy::poisson:
      slope = 1.0F - target / (predicted + kFuzz);
      return predicted - target * log_of(predicted + kFuzz);
    case Discrepancy::binary: {
      const T label = target * (1 - parameter) + 0.5F * parameter;
      const T p = clamped(predicted, kFuzz, 1 - kFuzz);
      slope = p == predicted ? (p - label) / (p * (1.0F - p)) : T{};
      return -(label * log_of(p) + (1.0F - label) * log_of(1.0F - p));
    }
    case Discrepancy::binary_logits: {
      const T label = target * (1 - parameter) + 0.5F * parameter;
      slope = sigmoid(predicted) - label;
      return softplus(-magnitude(predicted)) + (larger(predicted, T{}) - predicted * label);
    }
    case Discrepancy::binary_match: break;
  }
  slope = T{};
  return (predicted > parameter ? splat<T>(1) : T{}) == target ? splat<T>(1) : T{};
}

// The data checks refuse a label out of range. Even so, one must not reach outside the row.
MINNOW_INLINE Index class_of(float label, Index classes) {
  return label > 0 && label < static_cast<float>(classes) ? static_cast<Index>(label) : 0;
}

template <class T>
MINNOW_INLINE T running_square(const UpdateSettings& settings, T average, T value) {
  return settings.decay * average + settings.decay_complement * (value * value);
}

// Advances `slots` and returns what to subtract from the weight. For Adam, `rate` includes the
// bias correction.
template <UpdateRule kRule, class T>
MINNOW_INLINE T update_step(const UpdateSettings& settings, float rate, T gradient,
                            T (&slots)[kMaxSlots]) {
  if constexpr (kRule == UpdateRule::sgd) {
    slots[0] = settings.momentum * slots[0] - rate * gradient;
    return settings.variant ? rate * gradient - settings.momentum * slots[0] : -slots[0];
  } else if constexpr (kRule == UpdateRule::adam) {
    slots[0] += settings.momentum_complement * (gradient - slots[0]);
    slots[1] += settings.decay_complement * (gradient * gradient - slots[1]);
    slots[2] = settings.variant ? larger(slots[1], slots[2]) : slots[1];
    return rate * slots[0] / (root(slots[2]) + settings.epsilon);
  } else if constexpr (kRule == UpdateRule::rmsprop) {
    slots[0] = running_square(settings, slots[0], gradient);
    T spread = slots[0];
    if (settings.variant) {
      slots[2] = settings.decay * slots[2] + settings.decay_complement * gradient;
      // Rounding can take a steady gradient's variance below zero.
      spread = larger(spread - slots[2] * slots[2], T{});
    }
    slots[1] = settings.momentum * slots[1] + rate * gradient / root(spread + settings.epsilon);
    return slots[1];
  } else if constexpr (kRule == UpdateRule::adagrad) {
    slots[0] += gradient * gradient;
    return rate * gradient / root(slots[0] + settings.epsilon);
  } else {
    slots[0] = running_square(settings, slots[0], gradient);
    const T change =
        root(slots[1] + settings.epsilon) * gradient / root(slots[0] + settings.epsilon);
    slots[1] = running_square(settings, slots[1], change);
    return rate * change;
  }
}
