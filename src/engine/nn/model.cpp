#include "nn/model.h"

#include <algorithm>
#include <set>
#include <utility>

namespace minnow {
namespace {

// Leaves the gradients of the trained weights in their region, a term at a time, so that none of
// them waits in the workspace.
class GradientWriter {
 public:
  // The parts of a batch add to what is there.
  GradientWriter(Tape& tape, const Network& network, const std::vector<Tensor>& weights) {
    for (std::size_t i = 0; tape.training() && i < weights.size(); ++i) {
      const Weight& weight = network.weights()[i];
      if (!weight.trained) continue;
      trained_.push_back(weights[i]);
      gradients_.push_back(tape.record({weight.view_in(Region::gradients)}));
    }
    has_term_.resize(trained_.size(), tape.rows() < tape.batch_rows());
  }

  void add(const std::vector<Seed>& seeds) {
    backpropagate(seeds, trained_, [this](std::size_t i, const Tensor& term) {
      if (has_term_[i]) return assign(gradients_[i].view(), gradients_[i] + term);
      place(gradients_[i].view(), term);
      has_term_[i] = true;
    });
  }

 private:
  std::vector<Tensor> trained_, gradients_;
  std::vector<bool> has_term_;
};

// As in Keras, a frozen weight's penalty is no part of the loss.
std::vector<Seed> plan_weight_penalties(const Network& network,
                                        const std::vector<Tensor>& weights) {
  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Weight& weight = network.weights()[i];
    if (!weight.trained || !weight.spec.regularizer) continue;
    seeds.push_back(plan_penalty({weights[i], weight.spec.regularizer, 1}));
  }
  return seeds;
}

void plan_optimizer(Tape& tape, const Optimizer& optimizer, const Network& network) {
  Optimizer::Weights trained;
  for (const Weight& weight : network.weights()) {
    if (weight.trained) trained.push_back(&weight);
  }
  optimizer.plan_checks(tape, trained);
  tape.commit([&tape, &optimizer, trained] { optimizer.plan_update(tape, trained); });
}

}  // namespace

const CustomStep* Model::step_for(Mode mode) const {
  const std::optional<CustomStep>& step = mode == Mode::train ? train_step : test_step;
  return step && mode != Mode::predict ? &*step : nullptr;
}

const std::vector<Slot>& Model::slots_of(const Weight& weight) const {
  static const std::vector<Slot> none;
  if (!optimizer || !weight.trained) return none;
  const Optimizer* other =
      train_step ? train_step->optimizer_of(&weight - network.weights().data()) : nullptr;
  return (other != nullptr ? *other : *optimizer).slots();
}

Index Model::total_count() const {
  return std::max({objective ? objective->total_count() : 0,
                   train_step ? train_step->total_count() : 0,
                   test_step ? test_step->total_count() : 0});
}

Plan make_plan(const Model& model, const BatchKind& kind) {
  if (model.planned && model.planned->first == kind) return model.planned->second;
  Tape tape(kind.mode, kind.rows, kind.batch_rows);
  const Network& network = model.network;
  if (const CustomStep* step = model.step_for(kind.mode)) {
    std::vector<Index> update_numbers =
        step->plan(tape, network, model.optimizer ? &*model.optimizer : nullptr, kind.stretches);
    Plan plan = std::move(tape).finish();
    plan.update_numbers = std::move(update_numbers);
    return plan;
  }
  const std::vector<Tensor> weights = network.weights_on(tape);
  if (kind.mode == Mode::predict) {
    for (const Masked& output : network.forward(tape, weights, kind.stretches).outputs) {
      tape.output(data_of(output.tensor));
    }
    return std::move(tape).finish();
  }
  if (!model.objective) reject("The model has no loss.");
  if (tape.training() && !model.optimizer) reject("The model has no optimizer.");
  GradientWriter gradients(tape, network, weights);
  if (kind.rows > 0) {
    const ForwardPass pass = network.forward(tape, weights, kind.stretches);
    gradients.add(model.objective->plan(tape, pass, kind.weighted, kind.weighs_steps));
  }
  if (kind.rows == 0 || kind.rows == kind.batch_rows) {
    gradients.add(plan_weight_penalties(network, weights));
    if (tape.training()) plan_optimizer(tape, *model.optimizer, network);
  }
  return std::move(tape).finish();
}

double multiplications_in(const Plan& plan) {
  double count = 0;
  const auto add_terms = [&count](Index results, Index depth) {
    count += static_cast<double>(results) * static_cast<double>(depth);
  };
  const auto add_operation = [&add_terms](const auto& o) {
    using Operation = std::decay_t<decltype(o)>;
    if constexpr (std::is_same_v<Operation, op::MatMul>) {
      add_terms(o.batches * o.m * o.n, o.k);
    } else if constexpr (std::is_base_of_v<op::ConvolutionShape, Operation>) {
      add_terms(o.window.outputs() * o.filters, o.window.patch());
    } else if constexpr (std::is_same_v<Operation, op::Depthwise> ||
                         std::is_same_v<Operation, op::DepthwiseTransposed> ||
                         std::is_same_v<Operation, op::DepthwiseGradient>) {
      add_terms(o.window.outputs(), o.window.patch());
    } else if constexpr (std::is_same_v<Operation, op::Recur> ||
                         std::is_same_v<Operation, op::RecurGradient>) {
      add_terms(o.net.states() * o.net.steps * o.net.width(), o.net.units);
    }
  };
  for (const Op& operation : plan.ops) std::visit(add_operation, operation);
  return count;
}

std::vector<RegionSize> persistent_regions(const Model& model) {
  std::vector<RegionSize> sizes{
      {Region::weights, "weights", bytes_of<float>(model.network.weight_floats())}};
  if (model.objective) {
    sizes.push_back({Region::totals, "metrics", bytes_of<double>(model.total_count())});
  }
  if (!model.optimizer) return sizes;
  const std::size_t trained = bytes_of<float>(model.network.trained_floats());
  sizes.push_back({Region::fault, "metrics", sizeof(Fault)});
  sizes.push_back({Region::gradients, "gradients", trained});
  std::set<int> slots;
  for (const Slot& slot : model.optimizer->slots()) slots.insert(slot.number);
  for (const Weight& weight : model.network.weights()) {
    for (const Slot& slot : model.slots_of(weight)) slots.insert(slot.number);
  }
  for (const int slot : slots) sizes.push_back({slot_region(slot), "optimizer", trained});
  return sizes;
}

std::vector<RegionSize> all_regions(const Model& model, const Plan& plan) {
  std::vector<RegionSize> sizes = persistent_regions(model);
  sizes.push_back({Region::constants, "constants", bytes_of<float>(length(plan.constants))});
  sizes.push_back({Region::workspace, "activations", plan.workspace_bytes});
  return sizes;
}

}  // namespace minnow
