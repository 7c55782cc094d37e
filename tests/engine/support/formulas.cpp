#include "support/formulas.h"

#include <algorithm>
#include <cmath>

namespace minnow::test {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double log_one_plus_exp(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double sign(double x) { return (x > 0) - (x < 0); }

}  // namespace

const char* name_of(Activation activation) {
  switch (activation) {
    case Activation::linear: return "linear";
    case Activation::relu: return "relu";
    case Activation::leaky_relu: return "leaky_relu";
    case Activation::sigmoid: return "sigmoid";
    case Activation::tanh: return "tanh";
    case Activation::elu: return "elu";
    case Activation::selu: return "selu";
    case Activation::gelu: return "gelu";
    case Activation::silu: return "silu";
    case Activation::softplus: return "softplus";
    case Activation::softsign: return "softsign";
    case Activation::exponential: return "exponential";
  }
  return nullptr;
}

const char* name_of(Discrepancy kind) {
  switch (kind) {
    case Discrepancy::squared: return "squared";
    case Discrepancy::absolute: return "absolute";
    case Discrepancy::absolute_percentage: return "absolute_percentage";
    case Discrepancy::huber: return "huber";
    case Discrepancy::quantile: return "quantile";
    case Discrepancy::poisson: return "poisson";
    case Discrepancy::binary: return "binary";
    case Discrepancy::binary_logits: return "binary_logits";
    case Discrepancy::binary_match: return "binary_match";
  }
  return nullptr;
}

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

Tangent exact_activation(Activation activation, double x) {
  constexpr double kScale = 1.0507009873554805;
  constexpr double kAlpha = 1.6732632423543772;
  switch (activation) {
    case Activation::linear: break;
    case Activation::relu: return x > 0 ? Tangent{x, 1} : Tangent{0, 0};
    case Activation::leaky_relu: return x >= 0 ? Tangent{x, 1} : Tangent{0.2 * x, 0.2};
    case Activation::sigmoid: return {logistic(x), logistic(x) * logistic(-x)};
    case Activation::tanh: return {std::tanh(x), std::pow(std::cosh(x), -2)};
    case Activation::elu: return x > 0 ? Tangent{x, 1} : Tangent{std::expm1(x), std::exp(x)};
    case Activation::selu:
      if (x > 0) return {kScale * x, kScale};
      return {kScale * kAlpha * std::expm1(x), kScale * kAlpha * std::exp(x)};
    case Activation::gelu: {
      const double below = std::erfc(-x / std::sqrt(2.0)) / 2;
      return {x * below, below + x * std::exp(-x * x / 2) / std::sqrt(2 * std::acos(-1.0))};
    }
    case Activation::silu: return {x * logistic(x), logistic(x) * (1 + x * logistic(-x))};
    case Activation::softplus: return {log_one_plus_exp(x), logistic(x)};
    case Activation::softsign: return {x / (1 + std::abs(x)), std::pow(1 + std::abs(x), -2)};
    case Activation::exponential: return {std::exp(x), std::exp(x)};
  }
  return {x, 1};
}

double clip_probability(double p) { return std::clamp<double>(p, kFuzz, 1 - kFuzz); }

Tangent exact_discrepancy(Discrepancy kind, double parameter, double predicted, double target) {
  const double error = predicted - target;
  const double label = target * (1 - parameter) + parameter / 2;
  switch (kind) {
    case Discrepancy::squared: return {error * error, 2 * error};
    case Discrepancy::absolute: return {std::abs(error), sign(error)};
    case Discrepancy::absolute_percentage: {
      const double size = std::max<double>(std::abs(target), kFuzz);
      return {100 * std::abs(error) / size, 100 * sign(error) / size};
    }
    case Discrepancy::huber:
      if (std::abs(error) <= parameter) return {error * error / 2, error};
      return {parameter * (std::abs(error) - parameter / 2), parameter * sign(error)};
    case Discrepancy::quantile:
      return {std::max(-parameter * error, (1 - parameter) * error), (error >= 0) - parameter};
    case Discrepancy::poisson:
      return {predicted - target * std::log(predicted + kFuzz), 1 - target / (predicted + kFuzz)};
    case Discrepancy::binary: {
      const double p = clip_probability(predicted);
      return {-label * std::log(p) - (1 - label) * std::log(1 - p),
              p == predicted ? (1 - label) / (1 - p) - label / p : 0};
    }
    case Discrepancy::binary_logits:
      return {label * log_one_plus_exp(-predicted) + (1 - label) * log_one_plus_exp(predicted),
              logistic(predicted) - label};
    case Discrepancy::binary_match: break;
  }
  return {(predicted > parameter) == (target == 1) ? 1.0 : 0.0, 0};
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
