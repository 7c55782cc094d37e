// Writes programs, and runs them plainly in double precision.
#pragma once

#include "support/models.h"
#include "support/tensors.h"

namespace minnow::test {

// Each function that adds an instruction returns the number of its value.
class ProgramBuilder {
 public:
  Index add(const std::string& op, const std::vector<Index>& inputs, Settings settings = {}) {
    settings.insert(settings.end(), {{"op", op}, {"inputs", Reals(inputs.begin(), inputs.end())}});
    instructions.push_back(configure(settings));
    return length(instructions) - 1;
  }

  Index input(double index) { return add("input", {}, {{"index", index}}); }
  Index number(double value) { return add("constant", {}, {{"values", value}}); }
  Index size(Index x, double axis) { return add("size", {x}, {{"axis", axis}}); }
  Index weight(const Shape& shape) {
    weight_shapes.push_back(shape);
    return add("weight", {}, {{"index", length(weight_shapes) - 1.0}});
  }
  // Its inputs are followed by constant sizes.
  Index sized(const std::string& op, std::vector<Index> inputs, const Shape& sizes,
              const Settings& settings = {}) {
    for (const Index extent : sizes) inputs.push_back(number(extent));
    return add(op, inputs, settings);
  }

  [[nodiscard]] Config program(const std::vector<Index>& outputs,
                               const std::vector<Index>& masks = {}) const;
  // Of a layer.
  [[nodiscard]] Settings settings(const std::vector<Index>& outputs,
                                  const std::vector<Index>& masks = {}) const;

  std::vector<Config> instructions;
  std::vector<Shape> weight_shapes;
};

// The value of one instruction from those of its inputs. It shares only exact_value() with the
// engine, and takes the shapes on trust.
Array reference_value(const Config& instruction, const Arrays& inputs);

// The value of every instruction. A gradient is taken by finite differences.
Arrays reference_run(const ProgramBuilder& program, const Arrays& inputs, const Arrays& weights);

}  // namespace minnow::test
