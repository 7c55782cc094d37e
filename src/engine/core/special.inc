// Trigonometric and special functions. Included after core/maths.inc, in the same way.
//
// A polynomial that is called fitted interpolates its function at Chebyshev's points.

constexpr float kHalfTurn = 3.14159265F;

// The coefficients start with the constant term.
template <class T, class... Floats>
MINNOW_INLINE T polynomial([[maybe_unused]] T x, float first, Floats... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<T>(first);
  } else {
    return polynomial(x, rest...) * x + first;
  }
}

// y, negated where x has its sign bit set.
template <class T>
MINNOW_INLINE T signed_as(T y, T x) {
  return from_bits(bits_of(y) ^ (bits_of(x) & 0x80000000U));
}

// x / 2 pi modulo 1, in units of 2^-32, for any float from 4096. Only the bits of 1 / 2 pi near the
// exponent of x matter: higher ones make whole turns, and lower ones are too small.
template <class T>
MINNOW_INLINE auto turns_of(T x) {
  using Word = decltype(bits_of(x));
  constexpr std::uint32_t kBits[] = {0x000517CCU, 0x1B727220U, 0xA94FE13AU,
                                     0xBE8FA9A6U, 0xEE06DB14U, 0xACC9E21CU};
  const Word skipped = (bits_of(x) >> 23U) - 139U;
  Word a = Word{} + kBits[0];
  Word b = Word{} + kBits[1];
  Word c = Word{} + kBits[2];
  MINNOW_UNROLL
  for (std::uint32_t i = 1; i < 4; ++i) {
    const auto moves = skipped >= 32U * i;
    a = moves ? b : a;
    b = moves ? c : b;
    c = moves ? Word{} + kBits[i + 2] : c;
  }
  const Word shift = skipped & 31U;
  const Word high = a << shift | b >> 1U >> (31U - shift);
  const Word low = (b << shift | c >> 1U >> (31U - shift)) >> 12U;
  const Word mantissa = (bits_of(x) & 0x007FFFFFU) | 0x00800000U;
  return mantissa * high + ((mantissa >> 12U) * low >> 8U) + ((mantissa & 0xFFFU) * low >> 20U);
}

// sin(x + quarters pi / 2), for x that is not negative.
template <class T>
MINNOW_INLINE T shifted_sine(T x, std::uint32_t quarters) {
  // pi / 2 is in four parts. Below 4096, the first three times the count are exact.
  const T shifted = x * 0.636619772F + kRoundingShift;
  const T count = shifted - kRoundingShift;
  T near_rest = (x - count * 0x1.922p+0F) + count * 0x1.2AEp-18F;
  near_rest = (near_rest + count * 0x1.DEAp-31F) - count * 0x1.184698p-44F;

  const auto turns = turns_of(x) + 0x20000000U;
  const T high = from_bits((turns >> 14U & 0xFFFFU) | 0x4B400000U) - (kRoundingShift + 32768);
  const T low = from_bits((turns & 0x3FFFU) | 0x4B400000U) - kRoundingShift;
  const T far_rest = (high + low * 0x1p-14F) * (kHalfTurn * 0x1p-17F);

  const T rest = x < 4096.0F ? near_rest : far_rest;
  const auto quadrant = (x < 4096.0F ? bits_of(shifted) : turns >> 30U) + quarters;
  const T s = rest * rest;
  const T odd = polynomial(s, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880) * s * rest + rest;
  const T even = polynomial(s, 1, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  const T y = signed_as((quadrant & 1U) == 0U ? odd : even, from_bits(quadrant << 30U));
  return x <= FLT_MAX ? y : splat<T>(__builtin_nanf(""));
}

template <class T>
MINNOW_INLINE T arc_tangent(T x) {
  const T size = absolute(x);
  const T t = size > 1.0F ? 1.0F / size : size;
  const T fitted =
      polynomial(t * t, -0.333333313F, 0.199997395F, -0.142785683F, 0.110337645F, -0.0865688026F,
                 0.0625016913F, -0.0358715393F, 0.0135077713F, -0.00238699722F);
  const T angle = fitted * (t * t) * t + t;
  return signed_as(size > 1.0F ? kHalfTurn / 2 - angle : angle, x);
}

template <class T>
MINNOW_INLINE T error_complement(T x) {
  const T size = smaller(absolute(x), splat<T>(10));
  // This follows erfc(x) exp(x^2) (1 + 2 x), which stays between 1 and 1.3.
  const T u = size / (size + 2.0F);
  const T fitted =
      polynomial(u - 0.5F, 0.553956807F, -1.47896934F, 1.62968493F, -0.634501636F, -0.465519398F,
                 0.415495068F, 0.274383575F, -0.213473037F, -0.207273647F);
  const T scaled = (fitted * u + 1.0F) / (2.0F * size + 1.0F);
  // The exponential would magnify a rounding of the square, and 12 bits square exactly.
  const T head = from_bits(bits_of(size) & 0xFFFFF000U);
  const T correction = exp_minus_one_near_zero((head - size) * (head + size));
  const T tail = (scaled * correction + scaled) * exp_of(-head * head);
  return x < 0.0F ? 2.0F - tail : tail;
}

// erfinv(x) / x is smooth in w = -ln(1 - x^2), and towards the ends in the root of that.
template <class T>
MINNOW_INLINE T inverse_error(T x) {
  const T w = -log_of((1.0F - x) * (1.0F + x));
  const T middle = polynomial(w - 2.5F, 1.50140941F, 0.24664028F, -0.00417739293F, -0.00125272642F,
                              0.000218349393F, -4.9724199e-6F, -3.46398519e-6F, 4.68131361e-7F,
                              2.33359678e-8F, -8.93192631e-9F);
  const T ends = polynomial(root(w) - 3.0F, 2.83297682F, 1.00167501F, 0.00944574364F,
                            -0.00763913896F, 0.00568267843F, -0.00358781568F, 0.00149722246F,
                            -7.60479015e-5F, -0.000319926679F, 0.000129241758F);
  return x * (w < 5.0F ? middle : ends);
}

// x less the nearest whole number. Infinity counts as whole.
template <class T>
MINNOW_INLINE T off_whole(T x) {
  const T bounded = clamped(x, -0x1p23F, 0x1p23F);
  return bounded - rounded(bounded);
}

// sin(pi x) / pi by Taylor's series, to rounding for |x| <= 1/2.
template <class T>
MINNOW_INLINE T sine_of_half_turns(T x) {
  const T s = (kHalfTurn * kHalfTurn) * x * x;
  const T series = polynomial(s, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880,
                              -1.0F / 39916800.0F, 1.0F / 6227020800.0F);
  return series * s * x + x;
}

// ln |gamma(x)|. It keeps its relative precision at the zeros 1 and 2.
template <class T>
MINNOW_INLINE T log_gamma(T x) {
  const T z = x < -0.5F ? -x : x;
  // Below 4, gamma(z) is gamma(2 + t) over the factors that lie between them.
  const T t = z < 0.5F ? z : (z < 1.5F ? z - 1.0F : z - 2.0F);
  const T factors = z < 0.5F ? absolute(z * (z + 1.0F)) : (z < 1.5F ? z : splat<T>(1));
  const T logarithm = log_of(z < 4.0F ? factors : z);
  const T fitted = polynomial(t - 0.75F, 0.633619547F, 0.247041956F, -0.0376752242F, 0.00829693023F,
                              -0.00213852711F, 0.000601623498F, -0.000181166775F, 5.59143882e-5F,
                              -1.47140418e-5F, 4.70257328e-6F, -3.23181098e-6F, 1.07990491e-6F);
  const T r = 1.0F / z;
  const T series = polynomial(r * r, 1.0F / 12, -1.0F / 360, 1.0F / 1260, -1.0F / 1680);
  const T stirling = (z - 0.5F) * (logarithm - 1.0F) + (series * r + 0.418938533F);
  const T y = z < 4.0F ? t * fitted - logarithm : stirling;

  const T off = absolute(off_whole(x));
  const T reflected = off == 0.0F ? splat<T>(HUGE_VALF) : -log_of(z * sine_of_half_turns(off)) - y;
  return x < -0.5F ? reflected : y;
}

// NaN at a pole, whose two sides disagree.
template <class T>
MINNOW_INLINE T digamma_of(T x) {
  const T z = absolute(x);
  const T r = 1.0F / z;
  // Over its distance from the zero, it is a sum of positive terms. The two nearest poles are
  // apart.
  const T fitted =
      polynomial(z - 2.0F, 0.307812661F, -0.0445601121F, 0.00843372568F, -0.00177546579F,
                 0.000394303497F, -9.08184375e-5F, 2.25322292e-5F, -5.39836674e-6F, 7.54980874e-7F,
                 -1.81746543e-7F, 1.66771116e-7F, -4.12363264e-8F);
  const T slope = 0.684166672F * r + (0.406234539F / (z + 1.0F) + fitted);
  const T series = polynomial(r * r, 1.0F / 12, -1.0F / 120, 1.0F / 252, -1.0F / 240);
  const T y =
      z < 4.0F ? ((z - 1.46163213F) - 1.24381499e-8F) * slope : log_of(z) - (series * r + 0.5F) * r;

  const T off = off_whole(x);
  const T cotangent = sine_of_half_turns(0.5F - absolute(off)) / sine_of_half_turns(off);
  const T reflected = off == 0.0F ? splat<T>(__builtin_nanf("")) : (y + r) - kHalfTurn * cotangent;
  return x > 0.0F ? y : reflected;
}

template <class T>
MINNOW_INLINE T trigamma_of(T x) {
  const T z = x < 0.0F ? 1.0F - x : x;
  const T r = 1.0F / (z + 4.0F);
  const T series = polynomial(r * r, 1.0F / 6, -1.0F / 30, 1.0F / 42, -1.0F / 30, 5.0F / 66);
  T y = ((series * r + 0.5F) * r + 1.0F) * r;
  MINNOW_UNROLL
  for (int k = 3; k >= 0; --k) {
    const T shifted = z + static_cast<float>(k);
    y += 1.0F / (shifted * shifted);
  }
  const T sine = sine_of_half_turns(off_whole(x));
  const T reflected = x < -FLT_MAX ? splat<T>(__builtin_nanf("")) : 1.0F / (sine * sine) - y;
  return x < 0.0F ? reflected : y;
}
