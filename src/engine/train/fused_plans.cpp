#include "train/fused_plans.h"

#include <algorithm>
#include <cstring>

#include "memory/pool.h"

namespace minnow {
namespace {

// About a hundred steps of 32 rows.
constexpr std::size_t kLeastQueueBytes = std::size_t{24} << 10U;
// Decoding an operation and meeting at its barrier take about as long as this many multiplications.
constexpr double kOperationCost = 1e4;
// And an element-wise function or a term of a search as long as this many.
constexpr double kElementCost = 10;
// And a byte of the GPU's ordinary memory, where a step reads or writes so many floats for a
// weight.
constexpr double kByteCost = 2;
constexpr Index kPassesForWeight = 9;

// By calculation, beyond these one model keeps a large GPU busy for longer than its launches take.
constexpr Index kMostBatchedTerms = Index{1} << 25;  // of one matmul
constexpr Index kMostBatchedWeights = Index{1} << 22;
constexpr std::size_t kMostBatchedWorkspace = std::size_t{64} << 20U;

Index taps_in(const Window& window) { return window.outputs() * window.patch(); }

// The work of an operation other than its multiplications.
Index elements_in(const Op& operation) {
  if (const auto* o = std::get_if<op::Elementwise>(&operation))
    return o->count() * o->instruction_count;
  if (const auto* o = std::get_if<op::Histogram>(&operation)) return o->count * o->threshold_count;
  if (const auto* o = std::get_if<op::Scan>(&operation)) return 2 * o->outer * o->size * o->inner;
  if (const auto* o = std::get_if<op::Argsort>(&operation)) {
    return o->rows * o->columns * std::min<Index>(o->columns, 128);
  }
  if (const auto* o = std::get_if<op::Pooling>(&operation)) return taps_in(o->window);
  if (const auto* o = std::get_if<op::Unpooling>(&operation)) return taps_in(o->window);
  // One thread goes through all the picks.
  if (const auto* o = std::get_if<op::ScatterAdd>(&operation)) {
    return o->indexing.count * std::max<Index>(o->indexing.outer * o->indexing.inner, 256);
  }
  return 0;
}

double cost_of(const Plan& plan) {
  double cost = multiplications_in(plan);
  for (const Op& operation : plan.ops) {
    cost += kOperationCost + kElementCost * static_cast<double>(elements_in(operation));
  }
  return cost;
}

Index words_of(const Op& operation) {
  const std::size_t bytes = std::visit([](const auto& o) { return sizeof o; }, operation);
  return 1 + static_cast<Index>(padded_to_word(bytes) / sizeof(std::uint64_t));
}

bool can_be_in_a_wave(const Model& model, const std::vector<BatchKind>& kinds) {
  const auto predicts = [](const BatchKind& kind) { return kind.mode == Mode::predict; };
  const auto is_state = [](const Weight& weight) { return weight.spec.is_state; };
  const std::vector<Weight>& weights = model.network.weights();
  return model.objective && std::none_of(kinds.begin(), kinds.end(), predicts) &&
         std::none_of(weights.begin(), weights.end(), is_state);
}

bool is_fused(const Op& operation) { return operation.index() < kFusedOps; }

// Pooling usually follows an embedding of words.
bool has_batched_form(const Op& operation) {
  return is_fused(operation) || std::holds_alternative<op::Pooling>(operation) ||
         std::holds_alternative<op::Unpooling>(operation);
}

// A lane's step has the rates of only one update.
bool is_one_step_of(const Plan& plan, bool (*is_allowed)(const Op&)) {
  return plan.update_numbers.empty() && std::all_of(plan.ops.begin(), plan.ops.end(), is_allowed);
}

Index largest_field(const FusedPlans::Entry& entry) {
  Index width = 1;
  for (const Index other : entry.plan.field_widths) width = std::max(width, other);
  return entry.kind.rows * width;
}

}  // namespace

bool is_batchable(const Model& model, const BatchKind& kind, const Plan& plan) {
  const auto is_large = [](const Op& operation) {
    const auto* o = std::get_if<op::MatMul>(&operation);
    return o != nullptr && o->m * o->n * o->k > kMostBatchedTerms;
  };
  return kind.mode != Mode::predict && kind.rows == kind.batch_rows &&
         is_one_step_of(plan, has_batched_form) &&
         model.network.weight_floats() <= kMostBatchedWeights &&
         plan.workspace_bytes <= kMostBatchedWorkspace &&
         std::none_of(plan.ops.begin(), plan.ops.end(), is_large);
}

FusedPlans::FusedPlans(const Model& model, const std::vector<BatchKind>& kinds)
    : weight_floats(model.network.weight_floats()),
      loaded_floats(weight_floats),
      trained_floats(model.optimizer ? model.network.trained_floats() : 0),
      total_count(model.total_count()),
      step_bytes(kLeastQueueBytes) {
  for (const BatchKind& kind : kinds) add(model, kind);
  state_floats = loaded_floats;
  if (!model.optimizer) return;
  for (const Slot& slot : model.optimizer->slots()) {
    slot_starts_[static_cast<std::size_t>(slot.number)] = state_floats;
    state_floats += trained_floats;
  }
}

std::optional<FusedPlans> FusedPlans::fit(const Model& model, const std::vector<BatchKind>& kinds,
                                          std::size_t most_fast_bytes) {
  if (!can_be_in_a_wave(model, kinds)) return {};
  if (bytes_of<float>(model.network.weight_floats()) > most_fast_bytes) return {};
  FusedPlans plans(model, kinds);
  for (Entry& entry : plans.entries) {
    if (!is_one_step_of(entry.plan, is_fused)) return {};
    entry.first_word = plans.program_words;
    for (const Op& operation : entry.plan.ops) plans.program_words += words_of(operation);
  }
  plans.fast_bytes = kFastMemoryStart + plans.workspace_bytes_ +
                     bytes_of<float>(plans.loaded_floats + plans.trained_floats);
  if (plans.fast_bytes > most_fast_bytes) return {};
  plans.queue_bytes = sizeof(FusedJob) + plans.step_bytes;
  return plans;
}

std::optional<FusedPlans> FusedPlans::batch(const Model& model, const std::vector<BatchKind>& kinds,
                                            const BatchedRunner& runner) {
  if (!can_be_in_a_wave(model, kinds)) return {};
  if (model.network.weight_floats() > kMostBatchedWeights) return {};
  FusedPlans plans(model, kinds);
  plans.runner_ = &runner;
  Index scratch_floats = 0;
  for (Entry& entry : plans.entries) {
    if (!is_batchable(model, entry.kind, entry.plan)) return {};
    Recording recording = runner.record(entry.plan.ops, largest_field(entry), {});
    entry.launches = std::move(recording.launches);
    entry.first_word = plans.program_words;
    // So that the next lane's weights start at the start of a cache line.
    plans.program_words += round_up(length(recording.program), 16);
    scratch_floats = std::max(scratch_floats, recording.scratch_floats);
    const Index updated = entry.kind.mode == Mode::train ? plans.trained_floats : 0;
    entry.cost += kByteCost * static_cast<double>(entry.plan.workspace_bytes +
                                                  bytes_of<float>(kPassesForWeight * updated));
  }
  plans.work_bytes =
      Pool::padded(plans.workspace_bytes_ + bytes_of<float>(plans.trained_floats + scratch_floats));
  plans.queue_bytes = bytes_of<BatchedJob>(kMostBatchedSteps) + plans.step_bytes;
  return plans;
}

void FusedPlans::add(const Model& model, const BatchKind& kind) {
  const auto has_kind = [&kind](const Entry& entry) { return entry.kind == kind; };
  if (std::any_of(entries.begin(), entries.end(), has_kind)) return;
  Entry entry{kind, make_plan(model, kind), loaded_floats, 0, 0, 0};
  const auto twin = std::find_if(entries.begin(), entries.end(), [&entry](const Entry& other) {
    return other.plan.constants == entry.plan.constants;
  });
  if (twin != entries.end()) {
    entry.constants_start = twin->constants_start;
  } else {
    loaded_floats += round_up(length(entry.plan.constants), 16);
  }
  entry.most_step_bytes = sizeof(FusedStep) + padded_to_word(bytes_of<std::int32_t>(kind.rows));
  for (const Index width : entry.plan.field_widths) {
    entry.most_step_bytes +=
        sizeof(FusedField) + padded_to_word(bytes_of<float>(kind.rows * width));
  }
  entry.cost = cost_of(entry.plan);
  workspace_bytes_ = std::max(workspace_bytes_, entry.plan.workspace_bytes);
  step_bytes = std::max(step_bytes, entry.most_step_bytes);
  entries.push_back(std::move(entry));
}

std::vector<std::uint64_t> FusedPlans::encode(std::uint64_t work) const {
  std::vector<std::uint64_t> words(static_cast<std::size_t>(program_words));
  for (const Entry& entry : entries) {
    std::uint64_t* next = words.data() + entry.first_word;
    if (is_batched()) {
      const Floats scratch = Floats{work + workspace_bytes_} + trained_floats;
      const Recording recording = runner_->record(entry.plan.ops, largest_field(entry), scratch);
      std::copy(recording.program.begin(), recording.program.end(), next);
      continue;
    }
    for (const Op& operation : entry.plan.ops) {
      next[0] = operation.index();
      std::visit([next](const auto& o) { std::memcpy(next + 1, &o, sizeof o); }, operation);
      next += words_of(operation);
    }
  }
  return words;
}

Index FusedPlans::start_of(Region region) const {
  if (region == Region::weights) return 0;
  return slot_starts_.at(static_cast<std::size_t>(region) -
                         static_cast<std::size_t>(Region::first_slot));
}

std::size_t FusedPlans::image_bytes() const {
  return bytes_of<float>(state_floats) + bytes_of<std::uint64_t>(program_words);
}

std::size_t FusedPlans::report_bytes() const {
  return sizeof(Fault) + bytes_of<double>(total_count);
}

std::size_t FusedPlans::device_bytes() const {
  return image_bytes() + report_bytes() + work_bytes + queue_bytes;
}

double FusedPlans::most_cost() const {
  double most = 0;
  for (const Entry& entry : entries) most = std::max(most, entry.cost);
  return most;
}

}  // namespace minnow
