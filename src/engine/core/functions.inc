// Every element-wise function, one to a row. Both back ends, the functions on tensors, their
// gradients, the tests and verify_device() all follow from this table.
//
//   MINNOW_UNARY(name, value, exact, derivative)              y = name(x)
//   MINNOW_BINARY(name, value, exact, by a, by b)             y = name(a, b)
//
// `value` is what the kernels compute, on a T of core/maths.inc. `exact` is the same on doubles: it
// folds constants, and the tests hold `value` to it. A derivative is written with these functions
// themselves, so it can be differentiated again. Programs are stored with the names.
//
// A cell activation is a unary function whose derivative needs only y, and only functions that
// core/maths.inc has under the same name. The including file defines the macros.

#if !defined(MINNOW_CELL_ACTIVATION)
#define MINNOW_CELL_ACTIVATION MINNOW_UNARY
#endif

// NOLINTBEGIN(bugprone-branch-clone): rows may have equal formulas.
// clang-format off
MINNOW_CELL_ACTIVATION(identity, x, x, 1.0F)
MINNOW_CELL_ACTIVATION(relu, larger(x, T{}), x < 0 ? 0 : x, heaviside(y))
MINNOW_CELL_ACTIVATION(leaky_relu, x < 0.0F ? 0.2F * x : x, x < 0 ? 0.2 * x : x,
                       where(heaviside(-y), 0.2F, 1.0F))
MINNOW_CELL_ACTIVATION(sigmoid, sigmoid(x), 1 / (1 + std::exp(-x)), y * (1.0F - y))
MINNOW_CELL_ACTIVATION(tanh, hyperbolic_tangent(x), std::tanh(x), 1.0F - y * y)
MINNOW_CELL_ACTIVATION(elu, x > 0.0F ? x : exp_minus_one(x), x > 0 ? x : std::expm1(x),
                       where(heaviside(y), 1.0F, y + 1.0F))
MINNOW_CELL_ACTIVATION(selu, x > 0.0F ? 1.05070098F * x : 1.75809934F * exp_minus_one(x),
                       x > 0 ? 1.0507009873554805 * x : 1.7580993408473766 * std::expm1(x),
                       where(heaviside(y), 1.05070098F, y + 1.75809934F))
MINNOW_CELL_ACTIVATION(softsign, x / (absolute(x) + 1.0F), x / (std::abs(x) + 1),
                       (1.0F - absolute(y)) * (1.0F - absolute(y)))
MINNOW_CELL_ACTIVATION(exp, exp_of(x), std::exp(x), y)

MINNOW_UNARY(gelu, x * normal_distribution(x), x * std::erfc(-x / std::sqrt(2)) / 2,
             normal_cdf(x) + x * normal_pdf(x))
MINNOW_UNARY(silu, x * sigmoid(x), x / (1 + std::exp(-x)), y + sigmoid(x) * (1 - y))
MINNOW_UNARY(softplus, softplus(x), (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))),
             sigmoid(x))
MINNOW_UNARY(negative, -x, -x, -1)
MINNOW_UNARY(absolute, absolute(x), std::abs(x), sign(x))
MINNOW_UNARY(square, x * x, x * x, 2 * x)
MINNOW_UNARY(sqrt, root(x), std::sqrt(x), 0.5 / y)
MINNOW_UNARY(expm1, exp_minus_one(x), std::expm1(x), exp(x))
MINNOW_UNARY(log, log_of(x), std::log(x), 1 / x)
MINNOW_UNARY(log1p, log_one_plus(x), std::log1p(x), 1 / (x + 1))
MINNOW_UNARY(normal_cdf, normal_distribution(x), std::erfc(-x / std::sqrt(2)) / 2, normal_pdf(x))
MINNOW_UNARY(normal_pdf, normal_density(x), 0.3989422804014327 * std::exp(-x * x / 2), -x * y)
MINNOW_UNARY(erf, absolute(x) < 0.125F ? x * (1.1283792F - x * x * (0.3761264F - 0.1128379F * x * x))
                                       : 2.0F * normal_distribution(1.4142136F * x) - 1.0F,
             std::erf(x), 1.1283791670955126 * exp(-x * x))
MINNOW_UNARY(erfc, error_complement(x), std::erfc(x), -1.1283791670955126 * exp(-x * x))
MINNOW_UNARY(erfinv, inverse_error(x), exact_erfinv(x), 0.886226925452758 * exp(y * y))
MINNOW_UNARY(sin, signed_as(shifted_sine(absolute(x), 0), x), std::sin(reduced_angle(x)), cos(x))
MINNOW_UNARY(cos, shifted_sine(absolute(x), 1), std::cos(reduced_angle(x)), -sin(x))
MINNOW_UNARY(atan, arc_tangent(x), std::atan(x), 1 / (1 + x * x))
MINNOW_UNARY(lgamma, log_gamma(x), exact_lgamma(x), digamma(x))
MINNOW_UNARY(digamma, digamma_of(x), exact_digamma(x), trigamma(x))
// tensor/gradients.cpp composes this derivative.
MINNOW_UNARY(trigamma, trigamma_of(x), exact_trigamma(x), tetragamma(x))
MINNOW_UNARY(sign, is_nan(x) ? x : sign_of(x), std::isnan(x) ? x : (x > 0) - (x < 0), 0)
MINNOW_UNARY(heaviside, heaviside(x), x > 0, 0)
MINNOW_UNARY(round, rounded(x), std::nearbyint(x), 0)
MINNOW_UNARY(floor, rounded(x) - indicator<T>(rounded(x) > x), std::floor(x), 0)

MINNOW_BINARY(add, a + b, a + b, 1, 1)
MINNOW_BINARY(subtract, a - b, a - b, 1, -1)
MINNOW_BINARY(multiply, a * b, a * b, b, a)
MINNOW_BINARY(divide, a / b, a / b, 1 / b, -y / b)
// Where b is zero, these give zero whatever a is.
MINNOW_BINARY(multiply_no_nan, b == 0.0F ? T{} : a * b, b == 0 ? 0 : a * b, b, a)
MINNOW_BINARY(divide_no_nan, b == 0.0F ? T{} : a / b, b == 0 ? 0 : a / b,
              divide_no_nan(1, b), -divide_no_nan(y, b))
MINNOW_BINARY(power, power_of(a, b), std::pow(a, b),
              multiply_no_nan(power(a, b - 1), b), multiply_no_nan(log(a), y))
// A tie shares the gradient.
MINNOW_BINARY(maximum, largest_or_nan(a, b), a < b || std::isnan(b) ? b : a,
              less(b, a) + 0.5 * equal(a, b), less(a, b) + 0.5 * equal(a, b))
MINNOW_BINARY(minimum, -largest_or_nan(-a, -b), a > b || std::isnan(b) ? b : a,
              less(a, b) + 0.5 * equal(a, b), less(b, a) + 0.5 * equal(a, b))
// ReLU up to the ceiling b.
MINNOW_BINARY(capped_relu, b < larger(a, T{}) ? b : larger(a, T{}), std::min(std::max(a, 0.0), b),
              less(0, y) * less(y, b), less_equal(b, y))
MINNOW_BINARY(less, indicator<T>(a < b), a < b, 0, 0)
MINNOW_BINARY(less_equal, indicator<T>(a <= b), a <= b, 0, 0)
MINNOW_BINARY(equal, indicator<T>(a == b), a == b, 0, 0)
MINNOW_BINARY(not_equal, indicator<T>(a != b), a != b, 0, 0)
// Of the logit a and the label b.
MINNOW_BINARY(sigmoid_cross_entropy, softplus(-absolute(a)) + (larger(a, T{}) - a * b),
              std::log1p(std::exp(-std::abs(a))) + ((a > 0 ? a : 0) - a * b), sigmoid(a) - b, -a)
// clang-format on
// NOLINTEND(bugprone-branch-clone)

#undef MINNOW_CELL_ACTIVATION
#undef MINNOW_UNARY
#undef MINNOW_BINARY
