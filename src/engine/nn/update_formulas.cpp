// These follow Keras 3.
#include "nn/update_formulas.h"

#include <cmath>

#include "tensor/primitives.h"

namespace minnow {
namespace {

// Moves a slot towards `value`, and returns it.
Tensor moving_average(const WeightUpdate& u, int number, const Tensor& value,
                      const Operand& share) {
  const Tensor average = u.slot(number, value.shape());
  u.store(number, average + share * (value - average));
  return u.slot(number, value.shape());
}

// 1 - beta^count, without cancellation.
Tensor bias_correction(double beta, const Tensor& count) { return -expm1(std::log(beta) * count); }

Tensor norm_of(const Tensor& x) { return reduce(Reduction::norm, x, all_axes(x)); }

Tensor root_mean_square(const Tensor& x) {
  return norm_of(x) / std::sqrt(static_cast<double>(x.count()));
}

struct Betas {
  explicit Betas(const Config& config)
      : first(config.number("beta_1")), second(config.number("beta_2")) {
    if (!(first >= 0 && first <= 1 && second >= 0 && second <= 1)) {
      reject("An optimizer's momentum and decay rates must be between 0 and 1.");
    }
  }

  double first, second;
};

UpdateFormula adamax_formula(const Config& config) {
  const auto apply = [beta = Betas(config),
                      epsilon = config.number("epsilon")](const WeightUpdate& u) {
    const Tensor momentum = moving_average(u, 0, u.gradient, 1 - beta.first);
    u.store(1, maximum(beta.second * u.slot(1), absolute(u.gradient)));
    const Tensor rate = u.rate / bias_correction(beta.first, u.count);
    return u.weight - rate * momentum / (u.slot(1) + epsilon);
  };
  return {{{0, "momentum", 0}, {1, "norm", 0}}, apply};
}

// Nadam's momentum at update t is beta_1 * (1 - kWarmUp^t / 2).
constexpr double kWarmUp = 0.96;

// The product of those second factors so far. A float no longer changes at the table's end.
Tensor warm_up_product(const Tensor& count) {
  constexpr Index kLast = 511;
  std::vector<double> products{1};
  for (Index t = 1; t <= kLast; ++t) {
    products.push_back(products.back() * (1 - std::pow(kWarmUp, static_cast<double>(t)) / 2));
  }
  return gather(count.tape().constant(products, {kLast + 1}), minimum(count, kLast), 0);
}

UpdateFormula nadam_formula(const Config& config) {
  const auto apply = [beta = Betas(config),
                      epsilon = config.number("epsilon")](const WeightUpdate& u) {
    const Tensor now = beta.first * (1 - power(kWarmUp, u.count) / 2);
    const Tensor next = beta.first * (1 - power(kWarmUp, u.count + 1) / 2);
    const Tensor product = power(beta.first, u.count) * warm_up_product(u.count);
    const Tensor momentum = moving_average(u, 0, u.gradient, 1 - beta.first);
    const Tensor velocity = moving_average(u, 1, square(u.gradient), 1 - beta.second);
    const Tensor ahead =
        next / (1 - product * next) * momentum + (1 - now) / (1 - product) * u.gradient;
    const Tensor scale = sqrt(velocity / bias_correction(beta.second, u.count));
    return u.weight - u.rate * ahead / (scale + epsilon);
  };
  return {{{0, "momentum", 0}, {1, "velocity", 0}}, apply};
}

UpdateFormula lion_formula(const Config& config) {
  const auto apply = [beta = Betas(config)](const WeightUpdate& u) {
    const Tensor direction = sign(beta.first * u.slot(0) + (1 - beta.first) * u.gradient);
    moving_average(u, 0, u.gradient, 1 - beta.second);
    return u.weight - u.rate * direction;
  };
  return {{{0, "momentum", 0}}, apply};
}

UpdateFormula lamb_formula(const Config& config) {
  const auto apply = [beta = Betas(config),
                      epsilon = config.number("epsilon")](const WeightUpdate& u) {
    const Tensor momentum = moving_average(u, 0, u.gradient, 1 - beta.first);
    const Tensor velocity = moving_average(u, 1, square(u.gradient), 1 - beta.second);
    const Tensor direction = momentum / bias_correction(beta.first, u.count) /
                             (sqrt(velocity / bias_correction(beta.second, u.count)) + epsilon);
    const Tensor size = norm_of(u.weight);
    const Tensor stride = norm_of(direction);
    const Tensor trust = where(less(0, minimum(size, stride)), size / stride, 1);
    return u.weight - trust * u.rate * direction;
  };
  return {{{0, "momentum", 0}, {1, "velocity", 0}}, apply};
}

// Where Keras would divide by zero, for want of a rate or of any gradient, the weight stays.
UpdateFormula ftrl_formula(const Config& config) {
  const auto apply = [exponent = -config.number("learning_rate_power"),
                      l1 = config.number("l1_regularization_strength"),
                      l2 = config.number("l2_regularization_strength"),
                      shrinkage = config.number("l2_shrinkage_regularization_strength"),
                      beta = config.number("beta")](const WeightUpdate& u) {
    const Tensor before = power(u.slot(0), exponent);
    u.store(0, u.slot(0) + square(u.gradient));
    const Tensor after = power(u.slot(0), exponent);
    const Tensor pull = 2 * shrinkage - divide_no_nan(after - before, u.rate);
    u.store(1, u.slot(1) + (u.gradient + pull * u.weight));
    const Tensor quadratic = (after + beta) / u.rate + 2 * l2;
    const Tensor solution = (clip(u.slot(1), -l1, l1) - u.slot(1)) / quadratic;
    return where(less(0, u.rate) * less(0, quadratic), solution, u.weight);
  };
  return {{{0, "accumulator", config.real("initial_accumulator_value")}, {1, "linear", 0}}, apply};
}

UpdateFormula adafactor_formula(const Config& config) {
  const auto apply = [decay = config.number("beta_2_decay"), floor = config.number("epsilon_1"),
                      least_size = config.number("epsilon_2"),
                      threshold = config.number("clip_threshold")](const WeightUpdate& u) {
    const Tensor share = power(u.count, decay);
    const Tensor squares = square(u.gradient) + floor;
    // The first share is 1, and must leave exactly the first squares.
    const auto blend = [&](int number, const Tensor& value) {
      u.store(number, (1 - share) * u.slot(number, value.shape()) + share * value);
      return u.slot(number, value.shape());
    };
    if (squares.rank() < 2) {
      blend(2, squares);
    } else {
      const Tensor rows = blend(0, mean(squares, {-1}));
      const Tensor columns = blend(1, mean(squares, {-2}));
      u.store(2, rows / mean(rows, {-2}) * columns);
    }
    // The product of two floors underflows, where the gradient is zero.
    const Tensor direction = divide_no_nan(u.gradient, sqrt(u.slot(2)));
    const Tensor rate =
        maximum(least_size, root_mean_square(u.weight)) * minimum(u.rate, 1 / sqrt(u.count));
    return u.weight - rate / maximum(1, root_mean_square(direction) / threshold) * direction;
  };
  return {{{0, "rows", 0}, {1, "columns", 0}, {2, "velocity", 0}}, apply};
}

}  // namespace

Tensor WeightUpdate::slot(int number, const Shape& shape) const {
  return weight.tape().leaf(owner.in(slot_region(number)), shape);
}

void WeightUpdate::store(int number, const Tensor& value) const {
  assign(slot(number, value.shape()).view(), value, start_of<Fault>(Region::fault));
}

UpdateFormula find_update_formula(const Config& config) {
  const std::string& kind = config.text("kind");
  if (kind == "adamax") return adamax_formula(config);
  if (kind == "nadam") return nadam_formula(config);
  if (kind == "lion") return lion_formula(config);
  if (kind == "lamb") return lamb_formula(config);
  if (kind == "ftrl") return ftrl_formula(config);
  if (kind == "adafactor") return adafactor_formula(config);
  return {};
}

}  // namespace minnow
