// Shapes of tensors, samples and weights, with the outermost axis first.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace minnow {

using Index = std::int64_t;

using Shape = std::vector<Index>;

// The most elements in one sample or one weight. R's ordinary vectors share this limit.
inline constexpr Index kMaxElements = 2147483647;

// Rejects an axis shorter than 1 and a product above kMaxElements.
Index element_count(const Shape& shape);

std::string to_string(const Shape& shape);

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

// For a count that is known to fit in 32 bits.
constexpr int narrow(Index count) { return static_cast<int>(count); }

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

}  // namespace minnow
