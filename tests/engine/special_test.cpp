// Trigonometric and special functions, over the whole range of a float.
#include <cfloat>
#include <cmath>

#include "support/checks.h"
#include "support/tensors.h"

namespace minnow::test {
namespace {

constexpr double kPi = 3.141592653589793;
constexpr double kEuler = 0.5772156649015329;

// Floats of one sign, evenly spread in their logarithm.
Reals spread(double from, double to, int count = 4000) {
  Reals x(count);
  for (int i = 0; i < count; ++i) {
    x[i] = static_cast<float>(from * std::pow(to / from, i / (count - 1.0)));
  }
  return x;
}

TEST(ExactSpecialFunctions, HaveTheirKnownValues) {
  const double half = -kEuler - std::log(4);
  const std::pair<double, double> pairs[] = {{exact_digamma(1), -kEuler},
                                             {exact_digamma(0.5), half},
                                             {exact_digamma(-0.5), half + 2},
                                             {exact_digamma(0.25), half - std::log(2) - kPi / 2},
                                             {exact_digamma(-0.75), exact_digamma(0.25) + 4.0 / 3},
                                             {exact_trigamma(1), kPi * kPi / 6},
                                             {exact_trigamma(0.5), kPi * kPi / 2},
                                             {exact_trigamma(-0.5), kPi * kPi / 2 + 4}};
  for (const auto& [got, wanted] : pairs) EXPECT_NEAR(got, wanted, 1e-13);
  EXPECT_NEAR(exact_value(Function::sin, -207901096411136.0), 0.026972526348490986, 1e-13);
  EXPECT_NEAR(exact_value(Function::cos, FLT_MAX), 0.8530210398303042, 1e-13);
  for (const double x : spread(1e-20, 1e30, 999)) {
    EXPECT_NEAR(exact_lgamma(x), std::lgamma(x), 1e-13 * (1 + std::abs(std::lgamma(x)))) << x;
  }
  for (const double x : spread(-1e-3, -99.9, 999)) {
    EXPECT_NEAR(exact_lgamma(x), std::lgamma(x), 1e-11) << x;
  }
  for (const double x : spread(1e-30, 0.9, 999)) {
    EXPECT_NEAR(std::erf(exact_erfinv(-x)) / x, -1, 1e-14) << x;
    const double near_one = 1 - std::max(x, 0x1p-53);
    EXPECT_NEAR(std::erfc(exact_erfinv(near_one)) / (1 - near_one), 1, 1e-13) << x;
  }
}

class SpecialFunctions : public DeviceTest {
 protected:
  // Or its derivative of that order.
  Reals values_of(Function function, const Reals& x, int order = 0) {
    return compute(*device_, {{{length(x)}, x}},
                   [&](const Tensors& in) -> Tensors {
                     Tensor y = elementwise(function, {in[0]});
                     for (int i = 0; i < order; ++i) y = gradient({y}, in[0]);
                     return {y};
                   })[0]
        .values;
  }
};

TEST_P(SpecialFunctions, AreWithinAFewRoundings) {
  // The error is relative to the result, or to `floor` where that is larger.
  struct Range {
    Function function;
    double from, to, roundings, floor = 0;
  };
  using F = Function;
  const Range ranges[] = {{F::sin, -1e-30, -1, 2},         {F::sin, 0.5, 4095, 2},
                          {F::sin, -4096, -FLT_MAX, 2, 1}, {F::cos, 1e-30, 1, 2},
                          {F::cos, -0.5, -4095, 2},        {F::cos, 4096, FLT_MAX, 2, 1},
                          {F::atan, 1e-30, 1e37, 2},       {F::atan, -0.1, -10, 2},
                          {F::erfc, 1e-8, 1, 4},           {F::erfc, 1, 9.1, 4},
                          {F::erfc, -1e-3, -1e3, 4},       {F::erfinv, 1e-30, 0.5, 3},
                          {F::erfinv, -0.5, -0.999, 3},    {F::erfinv, 0.999, 1 - 0x1p-24, 3},
                          {F::lgamma, 1e-37, 1e36, 8},     {F::lgamma, 0.3, 10, 8},
                          {F::lgamma, -1e-37, -0.3, 8},    {F::lgamma, -0.3, -1e6, 12, 1},
                          {F::digamma, 1e-37, 1e37, 4},    {F::digamma, 0.3, 10, 4},
                          {F::digamma, -1e-37, -0.3, 4},   {F::digamma, -0.3, -1e6, 4, 10},
                          {F::trigamma, 1e-18, 1e37, 4},   {F::trigamma, 0.3, 10, 4},
                          {F::trigamma, -1e-18, -0.3, 6},  {F::trigamma, -0.3, -1e6, 6}};
  for (const auto& [function, from, to, roundings, floor] : ranges) {
    const Reals x = spread(from, to);
    const Reals y = values_of(function, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double exact = exact_value(function, x[i]);
      const double allowed = roundings * FLT_EPSILON * std::max(std::abs(exact), floor);
      ASSERT_THAT(y[i], testing::NanSensitiveDoubleNear(exact, std::isfinite(exact) ? allowed : 0))
          << info_of(function).name << " of " << x[i];
    }
  }
}

TEST_P(SpecialFunctions, HaveTheirLimitsPolesAndExactValues) {
  struct Values {
    Function function;
    Reals x, y;
  };
  constexpr double kInf = INFINITY;
  constexpr double kNan = NAN;
  const Values cases[] = {
      {Function::sin, {0, kInf, -kInf, kNan}, {0, kNan, kNan, kNan}},
      {Function::cos, {0, kInf, -kInf, kNan}, {1, kNan, kNan, kNan}},
      {Function::atan, {0, kInf, -kInf, kNan}, {0, kPi / 2, -kPi / 2, kNan}},
      {Function::erfc, {0, 30, kInf, -kInf, kNan}, {1, 0, 0, 2, kNan}},
      {Function::erfinv, {0, 1, -1, 1.5, -kInf, kNan}, {0, kInf, -kInf, kNan, kNan, kNan}},
      {Function::lgamma, {1, 2, 0, -3, kNan}, {0, 0, kInf, kInf, kNan}},
      {Function::lgamma, {-1e38, 1e38, -kInf, kInf}, {kInf, kInf, kInf, kInf}},
      {Function::digamma, {0, -3, -1e38, -kInf, kInf, kNan}, {kNan, kNan, kNan, kNan, kInf, kNan}},
      {Function::trigamma, {0, -3, -1e38, -kInf, kInf, kNan}, {kInf, kInf, kInf, kNan, 0, kNan}}};
  for (const auto& [function, x, y] : cases) {
    const Reals got = values_of(function, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto is_wanted = testing::NanSensitiveDoubleEq(static_cast<float>(y[i]));
      EXPECT_THAT(got[i], is_wanted) << info_of(function).name << " of " << x[i];
      EXPECT_THAT(double{static_cast<float>(exact_value(function, x[i]))}, is_wanted)
          << info_of(function).name << " of the constant " << x[i];
    }
  }
}

TEST_P(SpecialFunctions, DifferentiateLgammaFourTimes) {
  const Reals x{-7.25, -2.875, -0.375, 0.015625, 0.5, 1, 2, 3.75, 40, 3000};
  const Reals factorial{1, 1, 2, 6};
  for (const int order : {2, 3, 4}) {
    const Reals got = values_of(Function::lgamma, x, order);
    for (std::size_t i = 0; i < x.size(); ++i) {
      // Hurwitz's zeta function, with an integral for its tail.
      constexpr int kTerms = 2000;
      double zeta = std::pow(x[i] + kTerms - 0.5, 1 - order) / (order - 1);
      for (int k = 0; k < kTerms; ++k) zeta += std::pow(x[i] + k, -order);
      const double exact = (order % 2 == 0 ? 1 : -1) * factorial[order - 1] * zeta;
      EXPECT_NEAR(got[i], exact, 3e-6 * std::abs(exact)) << order << " at " << x[i];
    }
  }
}

MINNOW_ON_EVERY_DEVICE(SpecialFunctions);

}  // namespace
}  // namespace minnow::test
