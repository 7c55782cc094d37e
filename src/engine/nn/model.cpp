#include "nn/model.h"

#include <utility>

namespace minnow {

Plan make_plan(const Model& model, const BatchKind& kind) {
  Tape tape(kind.mode, kind.rows, kind.batch_rows);
  if (kind.mode == Mode::predict) {
    for (const Tensor& output : model.network.forward(tape, kind.stretches).outputs)
      tape.output(output);
    return std::move(tape).finish();
  }
  if (!model.objective) reject("The model has no loss.");
  if (tape.training() && !model.optimizer) reject("The model has no optimizer.");
  const std::vector<Penalty> penalties = model.network.track_weights(tape);
  if (kind.rows > 0) {
    model.objective->plan(tape, model.network.forward(tape, kind.stretches), kind.weighted);
    tape.backward();
  }
  if (kind.rows == 0 || kind.rows == kind.batch_rows) {
    for (const Penalty& penalty : penalties) plan_penalty(tape, penalty);
    if (tape.training()) model.optimizer->plan(tape, model.network);
  }
  return std::move(tape).finish();
}

double multiplications_in(const Plan& plan) {
  double count = 0;
  const auto add = [&count](Index results, Index depth) {
    count += static_cast<double>(results) * static_cast<double>(depth);
  };
  const auto add_products = [&add](const auto& o) {
    using Operation = std::decay_t<decltype(o)>;
    if constexpr (std::is_same_v<Operation, op::MatMul>) {
      add(o.m * o.n, o.k);
    } else if constexpr (std::is_base_of_v<op::Filtering, Operation>) {
      add(o.window.outputs() * o.filters, o.window.patch());
    } else if constexpr (std::is_same_v<Operation, op::Recur> ||
                         std::is_same_v<Operation, op::RecurGradient>) {
      add(o.net.states() * o.net.steps * o.net.width(), o.net.units);
    }
  };
  for (const Op& operation : plan.ops) std::visit(add_products, operation);
  return count;
}

std::vector<RegionSize> lasting_regions(const Model& model) {
  std::vector<RegionSize> sizes{
      {Region::weights, "weights", bytes_of<float>(model.network.weight_floats())}};
  if (model.objective) {
    sizes.push_back({Region::totals, "metrics", bytes_of<double>(model.objective->total_count())});
  }
  if (!model.optimizer) return sizes;
  const std::size_t trained = bytes_of<float>(model.network.trained_floats());
  sizes.push_back({Region::fault, "metrics", sizeof(Fault)});
  sizes.push_back({Region::gradients, "gradients", trained});
  for (const Slot& slot : model.optimizer->slots()) {
    sizes.push_back({slot_region(slot.number), "optimizer", trained});
  }
  return sizes;
}

std::vector<RegionSize> all_regions(const Model& model, const Plan& plan) {
  std::vector<RegionSize> sizes = lasting_regions(model);
  sizes.push_back({Region::constants, "constants", bytes_of<float>(length(plan.constants))});
  sizes.push_back({Region::workspace, "activations", plan.workspace_bytes});
  return sizes;
}

}  // namespace minnow
