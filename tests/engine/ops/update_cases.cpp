// The end of a training step: the divergence flag and the optimizers.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "ops/op_case.h"
#include "support/formulas.h"

namespace minnow::test {
namespace {

constexpr Fault kEarlierFault{Fault::loss, 2};

void check_value(const Check& check, Index count, Index place, double value, Fault::Cause cause,
                 Fault before = {}, float limit = 100) {
  OpCase c(count, "with", value, "at", place, "cause", cause, "after", before.cause, "limit",
           limit);
  c.step.gradient_limit = limit;
  Reals values = c.draws().reals(count);
  values[place] = value;
  const Floats x = c.given(values);
  const FaultPtr fault = c.fault(before);
  const bool bad = !std::isfinite(value) || (cause == Fault::gradient && std::abs(value) > limit);
  if (bad && before.cause == Fault::none) c.expect(fault, {cause, c.step.number});
  check(c, op::CheckFinite{x, count, cause, fault});
}

void check_finite(const Check& check) {
  for (const Fault::Cause cause : {Fault::gradient, Fault::statistics}) {
    for (const Index count : kCounts) {
      check_value(check, count, 0, 0, cause);
      for (const Index place : {Index{0}, count / 2, count - 1}) {
        check_value(check, count, place, NAN, cause);
      }
    }
    // Every vector of an unrolled loop, and of what is left after it.
    for (Index place = 0; place < 150; place += 7) check_value(check, 150, place, NAN, cause);
    for (const double value : {-NAN, INFINITY, -INFINITY, FLT_MAX, 100.0F, 101.0F, -101.0F}) {
      check_value(check, 21, 18, value, cause);
      check_value(check, 21, 18, value, cause, kEarlierFault);
    }
    // This is how the optimizer refuses a learning rate that has run away.
    check_value(check, 1, 0, 0, cause, {}, -1);
  }
}

// The range of each slot that a rule keeps: see UpdateSettings.
using Ranges = std::array<std::pair<double, double>, kMaxSlots>;
constexpr std::pair<double, double> kUnused{0, 0};
constexpr std::pair<double, double> kMean{-0.5, 0.5};
constexpr std::pair<double, double> kSquare{0.3, 1};

Ranges slots_of(const UpdateSettings& settings) {
  const auto momentum = settings.momentum != 0 ? kMean : kUnused;
  switch (settings.rule) {
    case UpdateRule::sgd: return {momentum, kUnused, kUnused};
    case UpdateRule::adam: return {kMean, kSquare, settings.variant ? kSquare : kUnused};
    case UpdateRule::rmsprop: return {kSquare, momentum, settings.variant ? kMean : kUnused};
    case UpdateRule::adagrad: return {kSquare, kUnused, kUnused};
    case UpdateRule::adadelta: break;
  }
  return {kSquare, kSquare, kUnused};
}

void check_update(const Check& check, const UpdateSettings& settings, Index count, bool refused) {
  OpCase c(name_of(settings.rule), count, "variant", settings.variant, "momentum",
           settings.momentum, "weight decay", settings.weight_decay, "fault", refused);
  c.step.learning_rate = 0.5F;
  c.step.corrected_rate = settings.rule == UpdateRule::adam ? 0.25F : 0.5F;
  const auto weights = c.random(count);
  const auto gradients = c.random(count);
  const FaultPtr fault = c.fault(refused ? kEarlierFault : Fault{});
  op::Update update{settings, weights, gradients, {}, count, fault};
  Reals state[kMaxSlots];
  const Ranges ranges = slots_of(settings);
  for (int s = 0; s < kMaxSlots; ++s) {
    const auto slot = c.random(count, ranges[s].first, ranges[s].second);
    update.slots[s] = slot.only_if(ranges[s] != kUnused);
    state[s] = slot.values;
  }
  if (refused) return check(c, update);
  c.expect(weights, count, [&](Index i) {
    double slots[kMaxSlots] = {state[0][i], state[1][i], state[2][i]};
    const double change = exact_update(settings, c.step.corrected_rate * settings.rate_multiplier,
                                       gradients[i], slots);
    for (int s = 0; s < kMaxSlots; ++s) state[s][i] = slots[s];
    return weights[i] *
               (1.0 - settings.weight_decay * c.step.learning_rate * settings.rate_multiplier) +
           change;
  });
  for (int s = 0; s < kMaxSlots; ++s) {
    if (update.slots[s]) c.expect(update.slots[s], count, [&](Index i) { return state[s][i]; });
  }
  check(c, update);
}

void update(const Check& check) {
  for (const UpdateRule rule : every<UpdateRule>()) {
    for (int options = 0; options < 8; ++options) {
      const float momentum = options & 1 ? 0.875F : 0;
      const UpdateSettings settings{rule,  (options & 2) != 0,     momentum,
                                    0.75F, 1 - momentum,           0.25F,
                                    0.01F, options & 4 ? 0.1F : 0, options % 3 == 0 ? 0.5F : 1};
      check_update(check, settings, 37, false);
      check_update(check, settings, 37, true);
      if (options != 7) continue;
      for (const Index count : kCounts) check_update(check, settings, count, false);
    }
  }
}

void read_step(const Check& check) {
  OpCase c("the rate and the count");
  c.step.learning_rate = 0.375F;
  c.step.updates = 41;
  const op::ReadStep read{c.output(1), c.output(1)};
  c.expect_exactly(read.rate, 1, [](Index) { return 0.375; });
  c.expect_exactly(read.updates, 1, [](Index) { return 41.0; });
  check(c, read);
}

}  // namespace

std::vector<OpFamily> update_families() {
  return {MINNOW_FAMILY(CheckFinite, check_finite), MINNOW_FAMILY(Update, update),
          MINNOW_FAMILY(ReadStep, read_step)};
}

}  // namespace minnow::test
