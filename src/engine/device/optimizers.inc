// The optimizers' rules, as Keras 3 defines them. Included after core/maths.inc, in the same way.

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
    T variance = slots[0];
    if (settings.variant) {
      slots[2] = settings.decay * slots[2] + settings.decay_complement * gradient;
      // Rounding can take a steady gradient's variance below zero.
      variance = larger(variance - slots[2] * slots[2], T{});
    }
    slots[1] = settings.momentum * slots[1] + rate * gradient / root(variance + settings.epsilon);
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
