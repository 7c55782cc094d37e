// Seeded random programs of primitives, with broadcasting and views, against a reference in double
// precision and its finite differences. Every row of core/functions.inc takes part.
#include <algorithm>
#include <cmath>
#include <set>

#include "support/checks.h"
#include "support/programs.h"
#include "train/fused_executor.h"

namespace minnow::test {
namespace {

const std::vector<std::string>& opcodes() {
  static const std::vector<std::string> all = [] {
    std::vector<std::string> names{"reshape", "broadcast_to", "transpose",   "slice",  "pad",
                                   "gather",  "scatter_add",  "concatenate", "matmul", "softmax"};
    names.insert(names.end(), std::begin(kReductionNames), std::end(kReductionNames));
    for (const FunctionInfo& info : kFunctions) {
      if (info.arity > 0) names.emplace_back(info.name);
    }
    return names;
  }();
  return all;
}
constexpr Index kStructuralOpcodes = 10 + std::size(kReductionNames);

// Its weights are all that it reads. It ends with a weighted sum of the values that nothing else
// reads.
class RandomProgram {
 public:
  // It has the opcode whose number is the seed. With `gradients`, it differentiates part of itself.
  RandomProgram(Key seed, bool gradients) : draws_(seed), has_gradients_(gradients) {
    pool_ = {weight_of_shape(random_shape())};
    for (int step = 0; step < (gradients ? 6 : 12); ++step) {
      const Index choices = draws_.below(2) == 0 ? kStructuralOpcodes : length(opcodes());
      const std::string& name =
          opcodes()[step == 2 ? seed % opcodes().size() : draws_.below(choices)];
      for (int attempt = 0; attempt < 20 && !try_to_add(name, attempt > 10);) ++attempt;
    }
    if (gradients) {
      const Index y = keep(builder.add("square", {total_of_unread()}));
      pool_.push_back(keep(builder.add("gradient", {y, pool_[0]})));
    }
    for (const Index value : pool_) {
      if (read_.count(value) == 0) outputs.push_back(value);
    }
    total = total_of_unread();
  }

  ProgramBuilder builder;
  Arrays weights;
  std::vector<Index> outputs;
  Index total;
  std::set<std::string> used;

 private:
  Shape random_shape() {
    Shape shape(1 + draws_.below(4));
    for (Index& extent : shape) extent = 1 + draws_.below(has_gradients_ ? 2 : 4);
    return shape;
  }

  // Brings the values up to date.
  Index keep(Index number) {
    if (builder.instructions[number].text("op") == "gradient") {
      values_ = reference_run(builder, {}, weights);
    }
    while (length(values_) <= number) {
      const Config& instruction = builder.instructions[values_.size()];
      values_.push_back(instruction.text("op") == "weight"
                            ? weights[instruction.integer("index")]
                            : reference_value(instruction, inputs_of(instruction)));
    }
    return number;
  }

  [[nodiscard]] Arrays inputs_of(const Config& instruction) const {
    Arrays inputs;
    for (const Index source : instruction.integers("inputs")) inputs.push_back(values_[source]);
    return inputs;
  }

  Index weight_of_shape(const Shape& shape, double low = -1.5) {
    // A weight has at least one axis.
    const Shape stored = shape.empty() ? Shape{1} : shape;
    weights.push_back({stored, draws_.reals(count_of(stored), low, 1.5)});
    return keep(builder.weight(stored));
  }

  Index constant(const Shape& shape, const Reals& values) {
    return builder.add("constant", {},
                       {{"values", values}, {"shape", Reals(shape.begin(), shape.end())}});
  }

  Index total_of_unread() {
    Index sum = builder.number(1);
    for (const Index value : pool_) {
      if (!read_.insert(value).second) continue;
      const Shape shape = values_[value].shape;
      const Index factors = constant(shape, draws_.reals(count_of(shape), -0.5, 0.5));
      sum = builder.add("add",
                        {sum, builder.add("sum", {builder.add("multiply", {value, factors})})});
    }
    return keep(sum);
  }

  // An earlier value that broadcasts with `shape`, or a new weight or number that does.
  Index partner_of(Shape shape) {
    const Index earlier = pool_[draws_.below(length(pool_))];
    const Shape& other = values_[earlier].shape;
    const auto clashes = [](Index a, Index b) { return a != b && a != 1 && b != 1; };
    const auto ends = std::mismatch(shape.rbegin(), shape.rend(), other.rbegin(), other.rend(),
                                    std::not_fn(clashes));
    if (ends.first == shape.rend() || ends.second == other.rend()) {
      if (draws_.below(3) > 0) return earlier;
    }
    if (draws_.below(4) == 0) return keep(builder.number(draws_.real(0.2, 2)));
    shape.erase(shape.begin(), shape.begin() + draws_.below(length(shape) + 1));
    for (Index& extent : shape) extent = draws_.below(3) == 0 ? 1 : extent;
    return weight_of_shape(shape);
  }

  Index add_function(const FunctionInfo& info, Index x) {
    std::vector<Index> inputs{info.arity == 3 ? keep(builder.add("heaviside", {x})) : x};
    Shape shape = values_[x].shape;
    while (length(inputs) < info.arity) {
      inputs.push_back(partner_of(shape));
      shape = broadcast_shapes(shape, values_[inputs.back()].shape);
    }
    if (info.arity == 2 && draws_.below(2) == 0) std::swap(inputs[0], inputs[1]);
    return builder.add(info.name, inputs);
  }

  Index add_view(const std::string& name, Index x, Shape shape, Index axis) {
    if (name == "reshape") {
      // Splits an axis or joins two.
      const Index part = shape[axis] % 2 == 0 ? 2 : 1;
      if (axis > 0 && draws_.below(2) == 0) {
        shape[axis - 1] *= shape[axis];
        shape.erase(shape.begin() + axis);
      } else {
        shape[axis] /= part;
        shape.insert(shape.begin() + axis, part);
      }
      return builder.sized(name, {x}, shape);
    }
    if (name == "broadcast_to") {
      for (Index& extent : shape) extent = extent == 1 ? 1 + draws_.below(3) : extent;
      shape.insert(shape.begin(), 2);
      return builder.sized(name, {x}, shape);
    }
    if (name == "transpose") {
      std::vector<std::int32_t> order(shape.size());
      random_permutation(draws_.below(1000), order);
      return builder.add(name, {x}, {{"order", Reals(order.begin(), order.end())}});
    }
    const Index step = 1 + draws_.below(2);
    const bool pads = name == "pad";
    const Index size = pads ? shape[axis] * step + 1 : shape[axis];
    const Index count = pads ? shape[axis] : 1 + draws_.below((size - 1) / step + 1);
    const Index start = draws_.below(size - (count - 1) * step);
    const bool backwards = draws_.below(2) == 0;
    return builder.sized(
        name, {x},
        {backwards ? size - 1 - start : start, pads ? size : count, backwards ? -step : step},
        {{"axis", axis}});
  }

  Index add_indexing(const std::string& name, Index x, const Shape& shape, Index axis) {
    const bool batched = draws_.below(2) == 0;
    const bool gathers = name == "gather";
    Shape picked(shape.begin(), shape.begin() + (batched ? axis : 0));
    picked.push_back(gathers ? 1 + draws_.below(4) : shape[axis]);
    const Index size = gathers ? shape[axis] : 1 + draws_.below(4);
    const Index indices = constant(picked, draws_.integers(count_of(picked), size));
    return builder.sized(name, {x, indices}, gathers ? Shape{} : Shape{size},
                         {{"axis", axis}, {"batched", batched ? 1.0 : 0.0}});
  }

  Index add_matmul(Index x, Shape shape) {
    const Index rank = length(shape);
    if (draws_.below(3) == 0) {
      Reals order(rank);
      for (Index i = 0; i < rank; ++i) order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
      return builder.add("matmul", {x, builder.add("transpose", {x}, {{"order", order}})});
    }
    shape[rank - 2] = shape.back();
    shape.back() = 1 + draws_.below(4);
    for (Index i = 0; i < rank - 2; ++i) shape[i] = draws_.below(3) == 0 ? 1 : shape[i];
    shape.erase(shape.begin(), shape.begin() + draws_.below(rank - 1));
    return builder.add("matmul", {x, weight_of_shape(shape)});
  }

  Index add(const std::string& name, Index x) {
    Shape shape = values_[x].shape;
    for (const FunctionInfo& info : kFunctions) {
      if (name == info.name) return add_function(info, x);
    }
    if (length(shape) < (name == "matmul" ? 2 : 1)) return -1;
    const Index axis = draws_.below(length(shape));
    if (std::count(std::begin(kReductionNames), std::end(kReductionNames), name) > 0) {
      Reals axes{static_cast<double>(axis)};
      if (name != "argmax" && draws_.below(2) == 0) axes.push_back(draws_.below(length(shape)));
      return builder.add(name, {x}, {{"axes", axes}, {"keepdims", draws_.below(2)}});
    }
    if (name == "softmax") return builder.add(name, {x});
    if (name == "matmul") return add_matmul(x, shape);
    if (name == "gather" || name == "scatter_add") return add_indexing(name, x, shape, axis);
    if (name != "concatenate") return add_view(name, x, shape, axis);
    shape[axis] = 1 + draws_.below(2);
    return builder.add(name, {x, weight_of_shape(shape), x}, {{"axis", axis}});
  }

  // Near a pole or a jump, float and double would rightly disagree.
  bool is_well_conditioned(Index number) {
    const Config& instruction = builder.instructions[number];
    const Reals& y = values_[number].values;
    for (const double shift : {-1e-3, 1e-3}) {
      Arrays inputs = inputs_of(instruction);
      const Shape sources = instruction.integers("inputs");
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const std::string& made_by = builder.instructions[sources[i]].text("op");
        if (made_by == "constant" || (made_by == "heaviside" && instruction.text("op") == "where"))
          continue;
        double sign = i % 2 == 0 ? 1 : -1;
        for (double& value : inputs[i].values) value += shift * (sign = -sign);
      }
      const Reals moved = reference_value(instruction, inputs).values;
      for (std::size_t i = 0; i < y.size(); ++i) {
        if (!(std::abs(y[i]) < 10 && std::abs(moved[i] - y[i]) < 0.02)) return false;
      }
    }
    return true;
  }

  // At last it tries a new positive weight, which every function can take.
  bool try_to_add(const std::string& name, bool starts_anew) {
    const RandomProgram before = *this;
    const Index x = starts_anew           ? weight_of_shape({2, 3}, 0.2)
                    : draws_.below(3) > 0 ? pool_.back()
                                          : pool_[draws_.below(length(pool_))];
    const Index y = add(name, x);
    if (y >= 0 && length(values_[keep(y)].values) <= 300 && is_well_conditioned(y) &&
        has_no_jump(y)) {
      for (const Index source : builder.instructions[y].integers("inputs")) read_.insert(source);
      pool_.push_back(y);
      used.insert(name);
      return true;
    }
    const Draws later = draws_;
    *this = before;
    draws_ = later;
    return false;
  }

  // The condition of `where` is an instruction of its own.
  bool has_no_jump(Index y) {
    const Config& instruction = builder.instructions[y];
    return instruction.text("op") != "where" ||
           is_well_conditioned(instruction.integers("inputs")[0]);
  }

  Draws draws_;
  bool has_gradients_;
  Arrays values_;
  std::vector<Index> pool_;
  std::set<Index> read_;
};

double largest_size(const Reals& values) {
  double largest = 1;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// Of the square of the total, by each weight.
Reals finite_differences(const RandomProgram& program, double step) {
  Reals slopes;
  Arrays weights = program.weights;
  for (Array& weight : weights) {
    for (double& value : weight.values) {
      const auto loss_at = [&](double shifted) {
        const double former = std::exchange(value, shifted);
        const double total = reference_run(program.builder, {}, weights)[program.total].values[0];
        value = former;
        return total * total;
      };
      slopes.push_back((loss_at(value + step) - loss_at(value - step)) / (2 * step));
    }
  }
  return slopes;
}

class RandomPrograms : public DeviceTest {
 protected:
  void check(const RandomProgram& program, double step) {
    const Arrays wanted = reference_run(program.builder, {}, program.weights);
    const Program stored(program.builder.program(program.outputs));
    const Arrays got = compute(*device_, program.weights, [&](const Tensors& weights) {
      return stored.select(stored.run(weights[0].tape(), {{}, weights}));
    });
    for (std::size_t i = 0; i < got.size(); ++i) {
      const Array& exact = wanted[program.outputs[i]];
      ASSERT_EQ(got[i].shape, exact.shape) << "value " << program.outputs[i];
      ASSERT_THAT(got[i].values, Near(exact.values, 2e-5 * largest_size(exact.values)))
          << "value " << program.outputs[i];
    }
    const double total = wanted[program.total].values[0];
    const Reals slopes = finite_differences(program, step);
    check_step(program, total * total, slopes, false);
    if (device_->fused() != nullptr) check_step(program, total * total, slopes, true);
  }

 private:
  // The gradient is what a step of SGD at the rate 1 takes off each weight.
  void check_step(const RandomProgram& program, double loss, const Reals& slopes, bool fused) {
    SCOPED_TRACE(fused ? "in the fused kernel" : "an operation at a time");
    ProgramBuilder builder = program.builder;
    GraphBuilder graph{Shape{1}};
    graph.add("program", {0},
              builder.settings({builder.add("add", {builder.input(0), program.total})}));
    const auto model = std::make_shared<const Model>(compile(graph.finish()));
    const auto source = source_of(*device_, {table_of({0}), table_of({0})});
    const std::unique_ptr<Executor> executor =
        fused ? make_executor(*device_, model, {{Mode::train, source.get()}})
              : std::make_unique<PlanExecutor>(*device_, model);
    ASSERT_EQ(dynamic_cast<FusedExecutor*>(executor.get()) != nullptr, fused);
    Reals before;
    for (const Array& weight : program.weights) {
      before.insert(before.end(), weight.values.begin(), weight.values.end());
    }
    set_weights(*executor, before);
    executor->progress().learning_rate = 1;
    Trainer trainer(*executor, {});
    trainer.fit(*source, nullptr, {});
    EXPECT_NEAR(trainer.history()[0][0].second, loss, 1e-4 * (1 + loss));
    Reals taken = weights_of(*executor);
    for (std::size_t i = 0; i < taken.size(); ++i) taken[i] = before[i] - taken[i];
    EXPECT_THAT(taken, Near(slopes, 1e-4 * largest_size(slopes)));
  }
};

TEST_P(RandomPrograms, MatchTheReferenceAndItsFiniteDifferences) {
  std::set<std::string> used;
  for (Key seed = 0; seed < 2 * opcodes().size() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed, false);
    check(program, 1e-6);
    used.insert(program.used.begin(), program.used.end());
  }
  EXPECT_THAT(used, testing::UnorderedElementsAreArray(opcodes()));
}

TEST_P(RandomPrograms, HaveGradientsOfGradients) {
  for (Key seed = 0; seed < opcodes().size() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    check(RandomProgram(seed, true), 1e-4);
  }
}

MINNOW_ON_EVERY_DEVICE(RandomPrograms);

}  // namespace
}  // namespace minnow::test
