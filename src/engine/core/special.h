// Special functions in double precision, which the standard library lacks. Its lgamma() is left
// alone too, since that writes a global variable.
#pragma once

namespace minnow {

// An angle with the same sine and cosine. Those of mingw-w64 lose their precision on large ones.
double reduced_angle(double x);
double exact_erfinv(double x);
double exact_lgamma(double x);
double exact_digamma(double x);
double exact_trigamma(double x);

}  // namespace minnow
