// Finds out whether a program lets the rows of a batch affect each other.
#include <algorithm>
#include <set>

#include "nn/program.h"
#include "tensor/primitives.h"

namespace minnow {
namespace {

// Arguments like the `given` ones, for the batch of another tape.
ProgramArguments stand_ins(Tape& tape, const ProgramArguments& given) {
  const auto batch_like = [&tape](const Tensor& x) {
    return x ? tape.field({x.shape().begin() + 1, x.shape().end()}) : x;
  };
  ProgramArguments arguments{{}, {}, given.frozen, given.training};
  for (const auto& [x, mask] : given.inputs)
    arguments.inputs.push_back({batch_like(x), batch_like(mask)});
  for (const Tensor& weight : given.weights) {
    arguments.weights.push_back(tape.record({tape.allocate(weight.shape())}));
  }
  return arguments;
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
  if (name == "layer") return from[0] != 0;
  const bool is_index = input == 1 && name != "concatenate";
  if (is_index || !instruction.has("axis")) return false;
  const Index axis = instruction.integer("axis");
  return axis < length(x.value.shape()) && from[0] == axis_of(x.value, axis);
}

// Whether a size that follows from the batch's does more than carry the batch along.
bool misuses_size(const Config& instruction, const Probed& size) {
  return instruction.has("axis") || instruction.text("op") == "arange" ||
         size.value.node().constant == size.other.node().constant;
}

}  // namespace

std::vector<Tensor> Program::run_on_batch(Tape& tape, const ProgramArguments& arguments) const {
  if (tape.is_probe()) return run(tape, arguments);
  Tape small = Tape::probe(kProbeRows[0]);
  Tape large = Tape::probe(kProbeRows[1]);
  if (couples_rows(run(small, stand_ins(small, arguments)),
                   run(large, stand_ins(large, arguments)))) {
    tape.couple_rows();
  }
  return run(tape, arguments);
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
    if (name == "assign" || name == "remember") return true;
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
      if (i >= first_size_of(*instruction)) {
        if (counts_rows && misuses_size(*instruction, x)) return true;
      } else if ((counts_rows && !y.value.node().constant) || crosses_rows(*instruction, i, x, y)) {
        return true;
      } else if (counts_rows) {
        row_counts.insert(number);
      }
    }
    ++number;
  }
  // Like an assignment, a result that has no rows would count once for each part of a batch.
  const auto lacks_rows = [&](const char* key) {
    const std::vector<Index> results =
        config_.has(key) ? config_.integers(key) : std::vector<Index>{};
    return std::any_of(results.begin(), results.end(), [&](Index result) {
      return result >= 0 && probed(result).batch_axes().empty();
    });
  };
  return lacks_rows("outputs") || lacks_rows("losses");
}

}  // namespace minnow
