// Counter-based random numbers: a draw depends on a key and a position, never on earlier draws.
// Stored models resume from their seed, so changing any value here changes released behaviour.
#pragma once

#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace minnow {

using Key = std::uint64_t;

// Keeps the users of one seed apart.
enum class Purpose : std::uint64_t {
  weights = 1,
  shuffle = 2,
  dropout = 3,
  augmentation = 4,
  split = 5,
  program = 6
};

// 64 random bits. They also serve as the key of an independent stream.
std::uint64_t random_bits(Key key, std::uint64_t counter);

Key derive_key(Key seed, Purpose purpose, std::uint64_t index);

// In the open interval (0, 1).
double random_uniform(Key key, std::uint64_t counter);

double random_normal(Key key, std::uint64_t counter);

// Fills `order` with a permutation of 0 to order.size() - 1.
void random_permutation(Key key, std::vector<std::int32_t>& order);

}  // namespace minnow
