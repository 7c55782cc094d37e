// Special functions in double precision, which the standard library lacks. Its lgamma() is left
// alone too, since that writes a global variable.
#pragma once

namespace minnow {

double exact_erfinv(double x);
double exact_lgamma(double x);
double exact_digamma(double x);
double exact_trigamma(double x);

}  // namespace minnow
