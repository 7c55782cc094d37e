// Keras's activations, losses and optimizers, plainly and in double precision.
#pragma once

#include <string>
#include <vector>

#include "device/training_ops.h"

namespace minnow::test {

// Null past the last enumerator. The compiler insists that this names every one.
const char* name_of(UpdateRule rule);

template <class Enum>
std::vector<Enum> every() {
  std::vector<Enum> values;
  for (int i = 0; name_of(static_cast<Enum>(i)) != nullptr; ++i) {
    values.push_back(static_cast<Enum>(i));
  }
  return values;
}

struct Tangent {
  double value, slope;
};

// By their names in a layer's settings.
const std::vector<std::string>& activation_names();
Tangent exact_activation(const std::string& name, double x);
// Of one element, by the kind of loss. "binary_logits" is binary cross-entropy from logits.
Tangent exact_loss(const std::string& kind, double setting, double predicted, double target);

// Advances `slots` and returns what to add to the weight.
double exact_update(const UpdateSettings& settings, double rate, double gradient,
                    double (&slots)[kMaxSlots]);

// Keeps a probability kFuzz from 0 and 1, as near as a float can.
double clip_probability(double p);

}  // namespace minnow::test
