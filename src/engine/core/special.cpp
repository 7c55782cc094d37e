#include "core/special.h"

#include <cfloat>
#include <cmath>

namespace minnow {
namespace {

constexpr double kStraightAngle = 3.141592653589793;
// From here, the asymptotic series hold to rounding.
constexpr double kAsymptotic = 30;

// The angle pi x, less whole half turns. That is exact, so it is zero at a pole.
double angle_from_pole(double x) { return kStraightAngle * (x - std::nearbyint(x)); }

}  // namespace

double reduced_angle(double x) {
  if (!(std::abs(x) > 1e6 && std::abs(x) <= FLT_MAX)) return x;
  // 1 / (2 pi) in digits of 24 bits, whose products with a float are exact.
  constexpr double kDigits[] = {0x28BE60, 0xDB9391, 0x054A7F, 0x09D5F4,
                                0x7D4D37, 0x7036D8, 0xA5664F, 0x10E410};
  double scaled = static_cast<float>(x);
  double turns = 0;
  for (const double digit : kDigits) {
    scaled *= 0x1p-24;
    turns += scaled * digit - std::nearbyint(scaled * digit);
  }
  return 2 * kStraightAngle * turns;
}

// Newton's method, from above. erfc() holds the precision towards the ends, and its logarithm is
// concave.
double exact_erfinv(double x) {
  const double size = std::abs(x);
  if (!(size < 1)) return size == 1 ? x * HUGE_VAL : NAN;
  double y = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < 12; ++step) {
    const double slope = 2 / std::sqrt(kStraightAngle) * std::exp(-y * y);
    const double tail = std::erfc(y);
    y += (size < 0.5 ? size - std::erf(y) : tail * std::log(tail / (1 - size))) / slope;
  }
  return std::copysign(y, x);
}

double exact_lgamma(double x) {
  if (std::isinf(x) || (x <= 0 && x == std::floor(x))) return HUGE_VAL;
  if (x < 0) {
    return std::log(kStraightAngle / std::abs(std::sin(angle_from_pole(x)))) - exact_lgamma(1 - x);
  }
  if (x < kAsymptotic) return std::log(std::tgamma(x));
  const double s = 1 / (x * x);
  return (x - 0.5) * std::log(x) - x + std::log(2 * kStraightAngle) / 2 +
         (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s / 1680))) / x;
}

double exact_digamma(double x) {
  if (x <= 0 && x == std::floor(x)) return NAN;
  if (x < 0) return exact_digamma(1 - x) - kStraightAngle / std::tan(angle_from_pole(x));
  if (x < kAsymptotic) return exact_digamma(x + 1) - 1 / x;
  const double s = 1 / (x * x);
  return std::log(x) - 0.5 / x - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s / 240)));
}

double exact_trigamma(double x) {
  if (x < 0) {
    return std::pow(kStraightAngle / std::sin(angle_from_pole(x)), 2) - exact_trigamma(1 - x);
  }
  if (x < kAsymptotic) return exact_trigamma(x + 1) + 1 / (x * x);
  const double s = 1 / (x * x);
  return (1 + 0.5 / x + s * (1.0 / 6 - s * (1.0 / 30 - s * (1.0 / 42 - s / 30)))) / x;
}

}  // namespace minnow
