#include "nn/custom_step.h"

#include <algorithm>

namespace minnow {

CustomStep::CustomStep(const Config& config)
    : program_(config.child("program")), borrowed_(config.integers("borrowed")) {
  for (const Config* field : config.list("fields")) fields_.push_back(field->integers("shape"));
  for (const Config* logged : config.list("metrics")) {
    auto metric =
        make_metric(logged->child("config"), logged->integer("columns"), logged->flag("sparse"));
    const Index first_total = std::exchange(total_count_, total_count_ + metric->total_count());
    metrics_.push_back({logged->text("name"), std::move(metric), first_total});
  }
  for (const Config* other : config.list("optimizers")) {
    others_.push_back({Optimizer(*other), other->number("learning_rate"), {}});
  }
  for (const Config* instruction : config.child("program").list("instructions")) {
    if (instruction->text("op") != "update") continue;
    const Index updater = updaters_.emplace_back(instruction->integer("optimizer"));
    if (updater == 0) continue;
    numbered(others_, updater - 1);
    for (const Index place : instruction->integers("weights")) {
      others_.data()[updater - 1].weights.push_back(numbered(borrowed_, place));
    }
  }
}

const Optimizer* CustomStep::optimizer_of(Index weight) const {
  for (const Other& other : others_) {
    if (std::count(other.weights.begin(), other.weights.end(), weight) > 0) return &other.optimizer;
  }
  return nullptr;
}

// An optimizer counts each time that it is applied.
Step CustomStep::step(Index update, const Optimizer& own, Progress progress) const {
  const Index updater = numbered(updaters_, update);
  const auto turns_before = [&](Index end) {
    return static_cast<std::uint64_t>(
        std::count(updaters_.begin(), updaters_.begin() + end, updater));
  };
  progress.updates = progress.updates * turns_before(length(updaters_)) + turns_before(update);
  if (updater == 0) return own.step(progress);
  const Other& other = numbered(others_, updater - 1);
  progress.learning_rate = other.learning_rate;
  return other.optimizer.step(progress);
}

Logs CustomStep::read(const std::vector<double>& totals) const {
  Logs logs;
  for (const Logged& logged : metrics_) {
    logs.emplace_back(logged.name, logged.metric->result(totals.data() + logged.first_total));
  }
  return logs;
}

// The inputs are the prediction, the target, and perhaps a weight for each row.
void CustomStep::update_metric(const Config& instruction, const std::vector<Tensor>& inputs) const {
  const Logged& logged = numbered(metrics_, instruction.integer("index"));
  const Tensor& predicted = numbered(inputs, 0);
  axis_of(predicted, -2);
  const Shape rows = with_columns(predicted.shape(), 1);
  Tensor target = numbered(inputs, 1);
  if (!instruction.flag("any_target")) {
    target = broadcast_to(target, logged.metric->sparse() ? rows : predicted.shape());
  }
  logged.metric->plan(
      {predicted, target, inputs.size() > 2 ? broadcast_to(inputs[2], rows) : Tensor{}},
      start_of<double>(Region::totals) + logged.first_total);
}

// Later instructions read the new weights.
std::size_t CustomStep::update(const Config& instruction, const std::vector<Tensor>& gradients,
                               const Network& network, const Optimizer& own) const {
  const std::vector<Index> places = instruction.integers("weights");
  Optimizer::Weights weights;
  for (Index i = 0; i < length(places); ++i) {
    const Weight& weight = numbered(network.weights(), numbered(borrowed_, numbered(places, i)));
    if (!weight.trained || std::count(weights.begin(), weights.end(), &weight) > 0) continue;
    assign(weight.view_in(Region::gradients), numbered(gradients, i));
    weights.push_back(&weight);
  }
  std::sort(weights.begin(), weights.end());
  const Index updater = instruction.integer("optimizer");
  const Optimizer& optimizer = updater == 0 ? own : numbered(others_, updater - 1).optimizer;
  Tape& tape = numbered(gradients, 0).tape();
  optimizer.plan_checks(tape, weights);
  return optimizer.plan_update(tape, weights);
}

std::vector<Index> CustomStep::plan(Tape& tape, const Network& network, const Optimizer* own,
                                    const std::vector<Index>& extents) const {
  tape.couple_rows();
  ProgramArguments arguments{
      {}, {}, {}, tape.training(), derive_key(network.seed(), Purpose::program, 0)};
  const std::vector<Shape> inputs = network.input_shapes(extents);
  for (const Shape& input : inputs) arguments.inputs.push_back({tape.field(input)});
  for (const Shape& field : fields_)
    arguments.inputs.push_back({tape.field(filled_from(field, inputs[0]))});
  const std::vector<Tensor> weights = network.weights_on(tape);
  for (const Index number : borrowed_) {
    arguments.weights.push_back(numbered(weights, number));
    arguments.frozen.push_back(numbered(network.weights(), number).frozen);
  }
  std::vector<Index> update_numbers;
  Index updates = 0;
  arguments.effect = [&](const Config& instruction, const std::vector<Tensor>& operands) {
    if (instruction.text("op") == "update_metric") return update_metric(instruction, operands);
    if (!tape.training() || own == nullptr) reject("Only a training step can apply an optimizer.");
    update_numbers.insert(update_numbers.end(), update(instruction, operands, network, *own),
                          updates++);
  };
  program_.run(tape, arguments);
  const bool is_usual = updaters_.empty() || updaters_ == std::vector<Index>{0};
  return is_usual ? std::vector<Index>{} : update_numbers;
}

}  // namespace minnow
