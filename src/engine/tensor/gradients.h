// Reverse-mode differentiation. A gradient is made of primitives, so it can be differentiated too.
#pragma once

#include "tensor/primitives.h"

namespace minnow {

// What is differentiated is the sum over the seeds of value * gradient. The gradient broadcasts.
struct Seed {
  Tensor value;
  Operand gradient = 1;
};

// Calls receive(i, term) for each term of the gradient of wrt[i], as soon as it is known.
void backpropagate(const std::vector<Seed>& seeds, const std::vector<Tensor>& wrt,
                   const std::function<void(std::size_t i, const Tensor& term)>& receive);

// Zeros if the seed does not depend on `wrt`.
Tensor gradient(const Seed& seed, const Tensor& wrt);

// The result of a special operation, or a tensor whose gradient has a better formula than that of
// its steps. Only `inputs` get a gradient.
Tensor with_gradient(View result, std::vector<Tensor> inputs, primitive::Special special);

}  // namespace minnow
