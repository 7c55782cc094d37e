// The element-wise functions of core/functions.inc, as the host knows them.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/special.h"

namespace minnow {

enum class Function : std::uint8_t {
#define MINNOW_UNARY(name, ...) name,
#define MINNOW_BINARY(name, ...) name,
#include "core/functions.inc"
  where,           // the second operand where the first is not zero, and else the third
  random_uniform,  // at least 0 and below 1
};

struct FunctionInfo {
  Function function;
  const char* name;
  int arity;
  bool suits_cells = false;  // of recurrent layers
};

// In the order of Function.
inline constexpr FunctionInfo kFunctions[] = {
#define MINNOW_CELL_ACTIVATION(name, ...) {Function::name, #name, 1, true},
#define MINNOW_UNARY(name, ...) {Function::name, #name, 1},
#define MINNOW_BINARY(name, ...) {Function::name, #name, 2},
#include "core/functions.inc"
    {Function::where, "where", 3},
    {Function::random_uniform, "random_uniform", 0},
};

constexpr const FunctionInfo& info_of(Function function) {
  return kFunctions[static_cast<int>(function)];
}

// In double precision. A random number has none.
inline double exact_value(Function function, double a, double b = 0, double c = 0) {
  const double x = a;
  switch (function) {
#define MINNOW_UNARY(name, value, exact, ...) \
  case Function::name:                        \
    return exact;
#define MINNOW_BINARY MINNOW_UNARY
#include "core/functions.inc"
    case Function::where: return a != 0 ? b : c;
    case Function::random_uniform: break;
  }
  return NAN;
}

// Keras keeps probabilities this far from 0 and 1 before it takes their logarithm.
inline constexpr float kFuzz = 1e-7F;

}  // namespace minnow
