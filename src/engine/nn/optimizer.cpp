#include "nn/optimizer.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tensor/primitives.h"

namespace minnow {
namespace {

// Beyond these a float can't hold a gradient's square, or its product with the learning rate.
constexpr double kLargestGradient = 1.8e19;
constexpr double kLargestChange = 1e37;

constexpr FaultPtr kFault = start_of<Fault>(Region::fault);

// A gradient that is not finite stays so, for the check that follows.
void clip_norm(const std::vector<Tensor>& parts, float limit) {
  std::vector<Tensor> norms;
  norms.reserve(parts.size());
  for (const Tensor& x : parts) norms.push_back(reduce(Reduction::norm, x, all_axes(x)));
  const Tensor norm =
      parts.size() == 1 ? norms[0] : reduce(Reduction::norm, concatenate(norms, 0), {0});
  for (const Tensor& x : parts)
    assign(x.view(), x * where(less_equal(norm, limit), 1, limit / norm));
}

// Those of weights that adjoin are one tensor.
std::vector<Tensor> gradient_runs(Tape& tape, const Optimizer::Weights& weights) {
  std::vector<Tensor> runs;
  for (std::size_t first = 0, end = 0; first < weights.size(); first = end) {
    Index count = 0;
    while (end < weights.size() && weights[end]->offset == weights[first]->offset + count) {
      count += weights[end++]->padded_count();
    }
    runs.push_back(tape.leaf(weights[first]->in(Region::gradients), {count}));
  }
  return runs;
}

void clip_values(const Tensor& x, float limit) {
  const Tensor clipped = clip(x, -limit, limit);
  assign(x.view(), where(less(FLT_MAX, absolute(x)), x, clipped));
}

}  // namespace

Optimizer::Optimizer(const Config& config)
    : formula_(find_update_formula(config)),
      slots_(formula_.slots),
      clip_norm_(config.real("clipnorm", 0)),
      clip_value_(config.real("clipvalue", 0)),
      global_clip_norm_(config.real("global_clipnorm", 0)),
      rate_decay_(config.number("decay", 0)) {
  if (config.has("schedule")) schedule_ = make_schedule(config.child("schedule"));
  settings_.weight_decay = config.real("weight_decay", 0);
  if (formula_.apply) return;
  settings_.rule = config.choice<UpdateRule>("kind", {{"sgd", UpdateRule::sgd},
                                                      {"adam", UpdateRule::adam},
                                                      {"rmsprop", UpdateRule::rmsprop},
                                                      {"adagrad", UpdateRule::adagrad},
                                                      {"adadelta", UpdateRule::adadelta}});
  if (settings_.rule != UpdateRule::sgd) settings_.epsilon = config.real("epsilon");
  switch (settings_.rule) {
    case UpdateRule::sgd:
      set_rates(config.number("momentum"), 0);
      settings_.variant = config.flag("nesterov");
      if (momentum_ != 0) slots_ = {{0, "momentum", 0}};
      break;
    case UpdateRule::adam:
      set_rates(config.number("beta_1"), config.number("beta_2"));
      settings_.variant = config.flag("amsgrad");
      slots_ = {{0, "momentum", 0}, {1, "velocity", 0}};
      if (settings_.variant) slots_.push_back({2, "velocity_hat", 0});
      break;
    case UpdateRule::rmsprop:
      set_rates(config.number("momentum"), config.number("rho"));
      settings_.variant = config.flag("centered");
      slots_ = {{0, "velocity", 0}};
      if (momentum_ != 0) slots_.push_back({1, "momentum", 0});
      if (settings_.variant) slots_.push_back({2, "average_gradient", 0});
      break;
    case UpdateRule::adagrad:
      slots_ = {{0, "accumulator", config.real("initial_accumulator_value")}};
      break;
    case UpdateRule::adadelta:
      set_rates(0, config.number("rho"));
      slots_ = {{0, "accumulated_grad", 0}, {1, "accumulated_delta_var", 0}};
      break;
  }
}

void Optimizer::set_rates(double momentum, double decay) {
  if (momentum < 0 || momentum > 1 || decay < 0 || decay > 1) {
    reject("An optimizer's momentum and decay rates must be between 0 and 1.");
  }
  momentum_ = momentum;
  decay_ = decay;
  settings_.momentum = static_cast<float>(momentum);
  settings_.decay = static_cast<float>(decay);
  settings_.momentum_complement = static_cast<float>(1 - momentum);
  settings_.decay_complement = static_cast<float>(1 - decay);
}

double Optimizer::learning_rate(const Progress& progress) const {
  const auto updates = static_cast<double>(progress.updates);
  return (schedule_ ? schedule_(updates) : progress.learning_rate) / (1 + rate_decay_ * updates);
}

Step Optimizer::step(const Progress& progress) const {
  const double rate = learning_rate(progress);
  const double updates = static_cast<double>(progress.updates) + 1;
  double corrected = rate;
  if (settings_.rule == UpdateRule::adam) {
    corrected *= std::sqrt(1 - std::pow(decay_, updates)) / (1 - std::pow(momentum_, updates));
  }
  // No gradient passes a negative limit, so a rate that has run away stops training as they do.
  const double size = std::max(std::abs(rate), std::abs(corrected));
  if (!(size <= FLT_MAX) || std::isnan(corrected)) return {progress.steps, 0, 0, -1};
  return {progress.steps, static_cast<float>(rate), static_cast<float>(corrected),
          static_cast<float>(std::min(kLargestGradient, kLargestChange / std::max(size, 1.0))),
          static_cast<float>(updates)};
}

void Optimizer::plan_checks(Tape& tape, const Weights& weights) const {
  for (const Weight* weight : weights) {
    if (clip_norm_ != 0) clip_norm({tape.record({weight->view_in(Region::gradients)})}, clip_norm_);
  }
  const std::vector<Tensor> runs = gradient_runs(tape, weights);
  if (global_clip_norm_ != 0 && !runs.empty()) clip_norm(runs, global_clip_norm_);
  for (const Tensor& run : runs) {
    if (clip_value_ != 0) clip_values(run, clip_value_);
    tape.emit(op::CheckFinite{run.view().data, run.count(), Fault::gradient, kFault});
  }
}

// One for each run of weights whose groups agree, so most models have just one.
std::vector<op::Update> Optimizer::updates_of(const Weights& weights) const {
  std::vector<op::Update> updates;
  Index end = -1;
  for (const Weight* weight : weights) {
    UpdateSettings settings = settings_;
    settings.rate_multiplier = weight->spec.group.rate_multiplier;
    settings.weight_decay = weight->spec.group.weight_decay.value_or(settings_.weight_decay);
    if (weight->offset != end ||
        updates.back().settings.rate_multiplier != settings.rate_multiplier ||
        updates.back().settings.weight_decay != settings.weight_decay) {
      op::Update update{settings, weight->in(Region::weights), weight->in(Region::gradients), {}, 0,
                        kFault};
      for (const Slot& slot : slots_)
        update.slots[slot.number] = weight->in(slot_region(slot.number));
      updates.push_back(update);
    }
    updates.back().count += weight->padded_count();
    end = weight->offset + weight->padded_count();
  }
  return updates;
}

void Optimizer::plan_formula(Tape& tape, const Weights& weights) const {
  const Tensor rate = tape.record({tape.allocate({1})});
  const Tensor count = tape.record({tape.allocate({1})});
  tape.emit(op::ReadStep{rate.view().data, count.view().data});
  for (const Weight* weight : weights) {
    const OptimizerGroup& group = weight->spec.group;
    const Tensor values = tape.record({weight->view_in(Region::weights)});
    WeightUpdate update{*weight, values, tape.record({weight->view_in(Region::gradients)}),
                        rate * group.rate_multiplier, count};
    const float decay = group.weight_decay.value_or(settings_.weight_decay);
    if (decay != 0) update.weight = values - decay * update.rate * values;
    assign(values.view(), formula_.apply(update), kFault);
  }
}

std::size_t Optimizer::plan_update(Tape& tape, const Weights& weights) const {
  if (weights.empty()) return 0;
  std::size_t readers = 1;
  if (formula_.apply) {
    plan_formula(tape, weights);
  } else {
    const std::vector<op::Update> updates = updates_of(weights);
    for (const op::Update& update : updates) tape.emit(update);
    readers = updates.size();
  }
  for (const Weight* weight : weights) {
    const std::optional<Program>& constraint = weight->spec.group.constraint;
    if (!constraint) continue;
    const Tensor updated = tape.record({weight->view_in(Region::weights)});
    // Through scratch, since the result might be a view of the weight itself.
    const View copy = tape.allocate(weight->spec.shape);
    assign(copy, constrained(updated, *constraint));
    assign(updated.view(), tape.record({copy}), kFault);
  }
  return readers;
}

}  // namespace minnow
