#include "tensor/program.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "tensor/gradients.h"

namespace minnow {
namespace {

const Tensor& numbered(const std::vector<Tensor>& tensors, Index number) {
  if (number < 0 || number >= length(tensors)) reject("The program refers to a missing value.");
  return tensors[static_cast<std::size_t>(number)];
}

// One instruction, as it is run.
struct Invocation {
  Tape& tape;
  const ProgramArguments& arguments;
  const Config& settings;
  std::vector<Tensor> inputs;
  std::uint64_t number;

  [[nodiscard]] const Tensor& x(Index i = 0) const { return numbered(inputs, i); }
  [[nodiscard]] Index axis() const { return settings.integer("axis"); }
  [[nodiscard]] Index index() const { return settings.integer("index"); }

  // Sizes are values too, since they can follow from the batch. They are known while planning.
  [[nodiscard]] Index size(Index i) const {
    const double value = x(i).node().constant.value_or(NAN);
    if (!(std::abs(value) < 0x1p53) || value != std::floor(value)) {
      reject("A size must be a whole number that follows from shapes, and not from the data.");
    }
    return static_cast<Index>(value);
  }

  [[nodiscard]] Shape sizes(Index first) const {
    Shape shape;
    for (Index i = first; i < length(inputs); ++i) shape.push_back(size(i));
    return shape;
  }
};

// Where no step is masked, all are kept.
Tensor mask_of(const Invocation& at) {
  const ProgramArguments& given = at.arguments;
  Shape shape = numbered(given.inputs, at.index()).shape();
  if (!shape.empty()) shape.back() = 1;
  const Tensor mask = given.masks.empty() ? Tensor{} : numbered(given.masks, at.index());
  return mask ? mask : at.tape.full(shape, 1);
}

Tensor reduction_of(Reduction reduction, const Invocation& at) {
  const Axes axes = at.settings.has("axes") ? at.settings.integers("axes") : all_axes(at.x());
  const Tensor y = reduce(reduction, at.x(), axes);
  if (at.settings.flag("keepdims")) return y;
  Shape shape = y.shape();
  for (const Index axis : axes) shape[axis_of(y, axis)] = 0;
  shape.erase(std::remove(shape.begin(), shape.end(), 0), shape.end());
  return reshape(y, shape);
}

// The inputs before `first_size` are data, and the rest are sizes.
struct Opcode {
  std::function<Tensor(const Invocation&)> run;
  std::size_t first_size = SIZE_MAX;
};

std::map<std::string, Opcode> list_opcodes() {
  using At = const Invocation&;
  std::map<std::string, Opcode> opcodes{
      {"input", {[](At at) { return numbered(at.arguments.inputs, at.index()); }}},
      {"weight", {[](At at) { return numbered(at.arguments.weights, at.index()); }}},
      {"mask", {mask_of}},
      {"training", {[](At at) { return at.tape.full({}, at.arguments.training ? 1 : 0); }}},
      {"constant", {[](At at) {
         return at.tape.constant(at.settings.numbers("values"), at.settings.has("shape")
                                                                    ? at.settings.integers("shape")
                                                                    : Shape{});
       }}},
      {"size",
       {[](At at) {
          return at.tape.full({}, static_cast<double>(at.x().shape()[axis_of(at.x(), at.axis())]));
        },
        0}},
      {"random_uniform",
       {[](At at) {
          return random_uniform(at.tape, at.sizes(0), random_bits(at.arguments.key, at.number),
                                at.settings.flag("by_row"));
        },
        0}},
      {"reshape", {[](At at) { return reshape(at.x(), at.sizes(1)); }, 1}},
      {"broadcast_to", {[](At at) { return broadcast_to(at.x(), at.sizes(1)); }, 1}},
      {"transpose", {[](At at) { return transpose(at.x(), at.settings.integers("order")); }}},
      {"slice",
       {[](At at) { return slice(at.x(), at.axis(), at.size(1), at.size(2), at.size(3)); }, 1}},
      {"pad",
       {[](At at) { return pad(at.x(), at.axis(), at.size(1), at.size(2), at.size(3)); }, 1}},
      {"concatenate", {[](At at) { return concatenate(at.inputs, at.axis()); }}},
      {"gather",
       {[](At at) { return gather(at.x(), at.x(1), at.axis(), at.settings.flag("batched")); }}},
      {"scatter_add",
       {[](At at) {
          return scatter_add(at.x(), at.x(1), at.axis(), at.size(2), at.settings.flag("batched"));
        },
        2}},
      {"matmul", {[](At at) { return matmul(at.x(), at.x(1)); }}},
      {"softmax", {[](At at) { return softmax(at.x()); }}},
      {"stop_gradient", {[](At at) { return stop_gradient(at.x()); }}},
      {"gradient", {[](At at) { return gradient({at.x()}, at.x(1)); }}},
  };
  for (const FunctionInfo& info : kFunctions) {
    opcodes.emplace(info.name, Opcode{[function = info.function](At at) {
                      return elementwise(function, {at.inputs.begin(), at.inputs.end()});
                    }});
  }
  for (std::size_t i = 0; i < std::size(kReductionNames); ++i) {
    opcodes[kReductionNames[i]] = {
        [i](At at) { return reduction_of(static_cast<Reduction>(i), at); }};
  }
  return opcodes;
}

const Opcode& opcode_of(const Config& instruction) {
  static const std::map<std::string, Opcode> opcodes = list_opcodes();
  const auto found = opcodes.find(instruction.text("op"));
  if (found == opcodes.end()) {
    reject("The program has the unknown primitive \"" + instruction.text("op") +
           "\".\nUpdate minnow to use it.");
  }
  return found->second;
}

std::vector<Index> inputs_of(const Config& instruction) {
  return instruction.has("inputs") ? instruction.integers("inputs") : std::vector<Index>{};
}

// One value in two runs with batches of different sizes.
struct Probed {
  Tensor value, other;

  [[nodiscard]] std::vector<std::size_t> batch_axes() const {
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < value.rank(); ++axis) {
      if (value.shape()[axis] != other.shape()[axis]) axes.push_back(axis);
    }
    return axes;
  }

  // The number of places along the axes before `axis`.
  [[nodiscard]] Index places_before(std::size_t axis) const {
    return count_of({value.shape().begin(), value.shape().begin() + static_cast<Index>(axis)});
  }
};

// Whether the instruction that makes `y` moves data of its input `x` from one row to another.
bool crosses_rows(const Config& instruction, std::size_t input, const Probed& x, const Probed& y) {
  const std::vector<std::size_t> from = x.batch_axes();
  const std::vector<std::size_t> to = y.batch_axes();
  if (from.empty()) return false;
  if (to.empty()) return true;
  const std::string& name = instruction.text("op");
  if (name == "reshape") return x.places_before(from[0]) != y.places_before(to[0]);
  if (name == "softmax") return from[0] + 1 == x.value.rank();
  const bool is_index = input == 1 && name != "concatenate";
  if (is_index || !instruction.has("axis")) return false;
  const Index axis = instruction.integer("axis");
  return axis < length(x.value.shape()) && from[0] == axis_of(x.value, axis);
}

// Whether a size that follows from the batch's does more than carry the batch along.
bool misuses_size(const Config& instruction, const Probed& size) {
  return instruction.has("axis") || size.value.node().constant == size.other.node().constant;
}

}  // namespace

std::vector<Tensor> Program::run(Tape& tape, const ProgramArguments& arguments) const {
  const std::vector<const Config*> instructions = config_.list("instructions");
  // What a gradient is taken by must be a value of its own, even where it equals an earlier one.
  std::set<Index> variables;
  for (const Config* instruction : instructions) {
    if (instruction->text("op") != "gradient") continue;
    if (const std::vector<Index> inputs = inputs_of(*instruction); !inputs.empty())
      variables.insert(inputs.back());
  }
  std::vector<Tensor> values;
  for (const Config* instruction : instructions) {
    Invocation at{tape, arguments, *instruction, {}, values.size()};
    for (const Index number : inputs_of(*instruction))
      at.inputs.push_back(numbered(values, number));
    const Tensor value = opcode_of(*instruction).run(at);
    values.push_back(variables.count(length(values)) > 0 ? identity(value) : value);
  }
  return values;
}

std::vector<Tensor> Program::select(const std::vector<Tensor>& values, std::string_view key) const {
  std::vector<Tensor> selected;
  if (!config_.has(key)) return selected;
  for (const Index number : config_.integers(key)) {
    selected.push_back(number < 0 ? Tensor{} : numbered(values, number));
  }
  return selected;
}

bool Program::couples_rows(const std::vector<Tensor>& values,
                           const std::vector<Tensor>& others) const {
  const auto probed = [&](Index number) {
    return Probed{numbered(values, number), numbered(others, number)};
  };
  // The constants that follow from the size of the batch, even if the two runs agree on them.
  std::set<Index> row_counts;
  Index number = 0;
  for (const Config* instruction : config_.list("instructions")) {
    const std::string& name = instruction->text("op");
    const Probed y = probed(number);
    const std::vector<std::size_t> axes = y.batch_axes();
    const bool draws_by_row = instruction->flag("by_row");
    if (axes.size() > 1 || (name == "random_uniform" &&
                            (draws_by_row ? axes != std::vector<std::size_t>{0} : !axes.empty()))) {
      return true;
    }
    const std::vector<Index> inputs = inputs_of(*instruction);
    if (name == "size" && y.value.node().constant != y.other.node().constant)
      row_counts.insert(number);
    for (std::size_t i = 0; name != "size" && i < inputs.size(); ++i) {
      const Probed x = probed(inputs[i]);
      const bool counts_rows = row_counts.count(inputs[i]) > 0;
      if (i >= opcode_of(*instruction).first_size) {
        if (counts_rows && misuses_size(*instruction, x)) return true;
      } else if ((counts_rows && !y.value.node().constant) || crosses_rows(*instruction, i, x, y)) {
        return true;
      } else if (counts_rows) {
        row_counts.insert(number);
      }
    }
    ++number;
  }
  const std::vector<Index> outputs = config_.integers("outputs");
  return std::any_of(outputs.begin(), outputs.end(),
                     [&](Index output) { return row_counts.count(output) > 0; });
}

}  // namespace minnow
