#include "support/formulas.h"

#include <algorithm>
#include <cmath>

namespace minnow::test {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double log_one_plus_exp(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double sign(double x) { return (x > 0) - (x < 0); }

}  // namespace

const char* name_of(UpdateRule rule) {
  switch (rule) {
    case UpdateRule::sgd: return "sgd";
    case UpdateRule::adam: return "adam";
    case UpdateRule::rmsprop: return "rmsprop";
    case UpdateRule::adagrad: return "adagrad";
    case UpdateRule::adadelta: return "adadelta";
  }
  return nullptr;
}

const std::vector<std::string>& activation_names() {
  static const std::vector<std::string> names{"linear", "relu",     "leaky_relu", "sigmoid",
                                              "tanh",   "elu",      "selu",       "gelu",
                                              "silu",   "softplus", "softsign",   "exponential"};
  return names;
}

Tangent exact_activation(const std::string& name, double x) {
  constexpr double kScale = 1.0507009873554805;
  constexpr double kAlpha = 1.6732632423543772;
  if (name == "relu") return x > 0 ? Tangent{x, 1} : Tangent{0, 0};
  if (name == "leaky_relu") return x >= 0 ? Tangent{x, 1} : Tangent{0.2 * x, 0.2};
  if (name == "sigmoid") return {logistic(x), logistic(x) * logistic(-x)};
  if (name == "tanh") return {std::tanh(x), std::pow(std::cosh(x), -2)};
  if (name == "elu") return x > 0 ? Tangent{x, 1} : Tangent{std::expm1(x), std::exp(x)};
  if (name == "selu") {
    if (x > 0) return {kScale * x, kScale};
    return {kScale * kAlpha * std::expm1(x), kScale * kAlpha * std::exp(x)};
  }
  if (name == "gelu") {
    const double below = std::erfc(-x / std::sqrt(2.0)) / 2;
    return {x * below, below + x * std::exp(-x * x / 2) / std::sqrt(2 * std::acos(-1.0))};
  }
  if (name == "silu") return {x * logistic(x), logistic(x) * (1 + x * logistic(-x))};
  if (name == "softplus") return {log_one_plus_exp(x), logistic(x)};
  if (name == "softsign") return {x / (1 + std::abs(x)), std::pow(1 + std::abs(x), -2)};
  if (name == "exponential") return {std::exp(x), std::exp(x)};
  return {x, 1};
}

double clip_probability(double p) { return std::clamp<double>(p, kFuzz, 1 - kFuzz); }

Tangent exact_loss(const std::string& kind, double setting, double predicted, double target) {
  const double error = predicted - target;
  const double label = target * (1 - setting) + setting / 2;
  if (kind == "mean_squared_error") return {error * error, 2 * error};
  if (kind == "mean_absolute_error") return {std::abs(error), sign(error)};
  if (kind == "mean_absolute_percentage_error") {
    const double size = std::max<double>(std::abs(target), kFuzz);
    return {100 * std::abs(error) / size, 100 * sign(error) / size};
  }
  if (kind == "huber") {
    if (std::abs(error) <= setting) return {error * error / 2, error};
    return {setting * (std::abs(error) - setting / 2), setting * sign(error)};
  }
  if (kind == "quantile") {
    return {std::max(-setting * error, (1 - setting) * error), (error >= 0) - setting};
  }
  if (kind == "poisson") {
    return {predicted - target * std::log(predicted + kFuzz), 1 - target / (predicted + kFuzz)};
  }
  if (kind == "binary_crossentropy") {
    const double p = clip_probability(predicted);
    return {-label * std::log(p) - (1 - label) * std::log(1 - p),
            p == predicted ? (1 - label) / (1 - p) - label / p : 0};
  }
  if (kind == "binary_logits") {
    return {label * log_one_plus_exp(-predicted) + (1 - label) * log_one_plus_exp(predicted),
            logistic(predicted) - label};
  }
  return {(predicted > setting) == (target == 1) ? 1.0 : 0.0, 0};
}

double exact_update(const UpdateSettings& settings, double rate, double gradient,
                    double (&slots)[kMaxSlots]) {
  const double momentum = settings.momentum;
  const double epsilon = settings.epsilon;
  const auto blend = [&](double& average, double value) {
    return average = settings.decay * average + (1.0 - settings.decay) * value;
  };
  switch (settings.rule) {
    case UpdateRule::sgd:
      slots[0] = momentum * slots[0] - rate * gradient;
      return settings.variant ? momentum * slots[0] - rate * gradient : slots[0];
    case UpdateRule::adam: {
      slots[0] = momentum * slots[0] + (1 - momentum) * gradient;
      double square = blend(slots[1], gradient * gradient);
      if (settings.variant) square = slots[2] = std::max(slots[2], square);
      return -rate * slots[0] / (std::sqrt(square) + epsilon);
    }
    case UpdateRule::rmsprop: {
      double spread = blend(slots[0], gradient * gradient);
      if (settings.variant) spread -= std::pow(blend(slots[2], gradient), 2);
      slots[1] = momentum * slots[1] + rate * gradient / std::sqrt(spread + epsilon);
      return -slots[1];
    }
    case UpdateRule::adagrad:
      slots[0] += gradient * gradient;
      return -rate * gradient / std::sqrt(slots[0] + epsilon);
    case UpdateRule::adadelta: break;
  }
  blend(slots[0], gradient * gradient);
  const double change = -gradient * std::sqrt((slots[1] + epsilon) / (slots[0] + epsilon));
  blend(slots[1], change * change);
  return rate * change;
}

}  // namespace minnow::test
