// Element-wise maths for every back end. `T` is a float or a vector of floats, so this file may
// use only arithmetic, comparisons and `?:`.
//
// A template takes the instruction set of the place where it is defined, so each back end includes
// this text inside its own namespace, after declaring for its T:
//   T root(T)                  the square root
//   Bits bits_of(T)            the same bits as unsigned 32-bit words
//   T from_bits(Bits)          the reverse

template <class T>
MINNOW_INLINE T splat(float value) {
  return value - T{};
}

// These return `a` when it is NaN, so a NaN reaches the divergence check.
template <class T>
MINNOW_INLINE T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
MINNOW_INLINE T smaller(T a, T b) {
  return a > b ? b : a;
}

template <class T>
MINNOW_INLINE auto is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

// This returns a NaN from either side.
template <class T>
MINNOW_INLINE T largest_or_nan(T a, T b) {
  return is_nan(b) ? b : larger(a, b);
}

template <class T>
MINNOW_INLINE T clamped(T x, float low, float high) {
  return smaller(larger(x, splat<T>(low)), splat<T>(high));
}

template <class T>
MINNOW_INLINE T absolute(T x) {
  return from_bits(bits_of(x) & 0x7FFFFFFFU);
}

template <class T>
MINNOW_INLINE T sign_of(T x) {
  return x > 0.0F ? splat<T>(1) : (x < 0.0F ? splat<T>(-1) : T{});
}

template <class T, class Condition>
MINNOW_INLINE T indicator(Condition holds) {
  return holds ? splat<T>(1) : T{};
}

template <class T>
MINNOW_INLINE T heaviside(T x) {
  return indicator<T>(x > 0.0F);
}

// Either choice may be a plain float.
template <class T, class A, class B>
MINNOW_INLINE T where(T condition, A a, B b) {
  return condition != 0.0F ? a - T{} : b - T{};
}

// To the nearest whole number, and from halfway to the even one.
template <class T>
MINNOW_INLINE T rounded(T x) {
  constexpr float kAllWhole = 8388608.0F;
  const T size = absolute(x) < kAllWhole ? (absolute(x) + kAllWhole) - kAllWhole : absolute(x);
  return x < 0.0F ? -size : size;
}

// Adding this rounds a small float to an integer, which then sits in the low bits.
constexpr float kRoundingShift = 12582912.0F;
// ln 2 in two parts. The first times any exponent is exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

// e^r - 1 by Taylor's series, to rounding for |r| <= ln(2) / 2.
template <class T>
MINNOW_INLINE T exp_minus_one_near_zero(T r) {
  T series = r * (1.0F / 5040) + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  return series * (r * r) + r;
}

constexpr float kLeastExponent = -88;

// e^x as (fraction + 1) times a power of two.
template <class T>
struct Exponential {
  T fraction, power;
};

// From kLeastExponent to 89.
template <class T>
MINNOW_INLINE Exponential<T> split_exp(T bounded) {
  const T shifted = bounded * 1.44269504F + kRoundingShift;
  const T exponent = shifted - kRoundingShift;
  const T rest = (bounded - exponent * kLn2High) - exponent * kLn2Low;
  return {exp_minus_one_near_zero(rest), from_bits((bits_of(shifted) + 127U) << 23U)};
}

template <class T>
MINNOW_INLINE T exp_of_bounded(T bounded) {
  const Exponential<T> e = split_exp(bounded);
  return (e.fraction + 1.0F) * e.power;
}

// Up to 88, beyond which the power is infinite.
template <class T>
MINNOW_INLINE T exp_minus_one_of_bounded(T bounded) {
  const Exponential<T> e = split_exp(bounded);
  return e.fraction * e.power + (e.power - 1.0F);
}

// Gives 0 below -87.7 and infinity above 88.4.
template <class T>
MINNOW_INLINE T exp_of(T x) {
  return exp_of_bounded(clamped(x, kLeastExponent, 89.0F));
}

template <class T>
MINNOW_INLINE T exp_minus_one(T x) {
  return absolute(x) < 0.34F ? exp_minus_one_near_zero(x) : exp_of(x) - 1.0F;
}

// ln((2 + s) / (2 - s)) by its series, to rounding for |s| <= 0.344.
template <class T>
MINNOW_INLINE T log_ratio_near_zero(T s) {
  const T square = s * s;
  T series = square * (1.0F / 2304) + 1.0F / 448;
  series = series * square + 1.0F / 80;
  series = series * square + 1.0F / 12;
  return (series * square + 1.0F) * s;
}

template <class T>
MINNOW_INLINE T log_of(T x) {
  // The offset splits x into 2^exponent times a number from sqrt(1/2) to sqrt(2).
  constexpr std::uint32_t kRootHalf = 0x3F3504F3U;
  const auto offset = bits_of(x) + (0x3F800000U - kRootHalf);
  const T mantissa = from_bits((offset & 0x007FFFFFU) + kRootHalf);
  const T exponent = from_bits((offset >> 23U) | 0x4B400000U) - (kRoundingShift + 127.0F);
  const T near_one = log_ratio_near_zero((mantissa - 1.0F) / (0.5F * mantissa + 0.5F));
  const T result = exponent * kLn2High + (exponent * kLn2Low + near_one);
  const T at_most_zero = x == 0.0F ? splat<T>(-HUGE_VALF) : splat<T>(__builtin_nanf(""));
  return x > 0.0F ? (x > FLT_MAX ? x : result) : at_most_zero;
}

template <class T>
MINNOW_INLINE T log_one_plus(T x) {
  return absolute(x - 0.055F) < 0.345F ? log_ratio_near_zero(x / (0.5F * x + 1.0F))
                                       : log_of(x + 1.0F);
}

template <class T>
MINNOW_INLINE T power_of(T base, T exponent) {
  const T size = exp_of(exponent * log_of(absolute(base)));
  const T by_parity = rounded(0.5F * exponent) == 0.5F * exponent ? size : -size;
  const T of_negative = rounded(exponent) == exponent ? by_parity : splat<T>(__builtin_nanf(""));
  return exponent == 0.0F ? splat<T>(1) : (base < 0.0F ? of_negative : size);
}

template <class T>
MINNOW_INLINE T sigmoid(T x) {
  return 1.0F / (1.0F + exp_of(-x));
}

template <class T>
MINNOW_INLINE T softplus(T x) {
  return larger(x, T{}) + log_one_plus(exp_of(-absolute(x)));
}

template <class T>
MINNOW_INLINE T hyperbolic_tangent(T x) {
  const T grown = exp_minus_one_of_bounded(2.0F * clamped(x, -10, 10));
  return grown / (grown + 2.0F);
}

template <class T>
MINNOW_INLINE T normal_density(T x) {
  return 0.398942280F * exp_of(-0.5F * x * x);
}

// The standard normal distribution function, to 1e-7 (Abramowitz and Stegun, 26.2.17).
template <class T>
MINNOW_INLINE T normal_distribution(T x) {
  const T t = 1.0F / (1.0F + 0.2316419F * absolute(x));
  T series = t * 1.330274429F - 1.821255978F;
  series = series * t + 1.781477937F;
  series = series * t - 0.356563782F;
  series = series * t + 0.319381530F;
  const T tail = normal_density(x) * series * t;
  return x < 0.0F ? tail : 1.0F - tail;
}

// A random word over 2^32, rounded down. So comparing it with a float is comparing the word.
template <class T, class Word>
MINNOW_INLINE T unit_fraction(Word word) {
  const T high = (from_bits((word >> 16U) | 0x4B400000U) - kRoundingShift) * 0x1p-16F;
  const T low = (from_bits((word & 0xFFFFU) | 0x4B400000U) - kRoundingShift) * 0x1p-32F;
  const T nearest = high + low;
  return nearest - high > low ? from_bits(bits_of(nearest) - 1U) : nearest;
}

// An index is held in a float. One that is out of range must not reach outside the data.
MINNOW_INLINE Index checked_index(float index, Index size) {
  return index > 0 && index < static_cast<float>(size) ? static_cast<Index>(index) : 0;
}
