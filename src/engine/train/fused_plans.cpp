#include "train/fused_plans.h"

#include <algorithm>
#include <cstring>

#include "device/fused.h"

namespace minnow {
namespace {

// About a hundred steps of 32 rows.
constexpr std::size_t kLeastQueueBytes = std::size_t{24} << 10U;
// Decoding an operation and meeting at its barrier take about as long as this many multiplications.
constexpr double kOperationCost = 1e4;
// And an element-wise function or a term of a search as long as this many.
constexpr double kElementCost = 10;

// The work of an operation other than its multiplications.
Index elements_in(const Op& operation) {
  if (const auto* o = std::get_if<op::Elementwise>(&operation))
    return o->count() * o->instruction_count;
  if (const auto* o = std::get_if<op::Histogram>(&operation)) return o->count * o->threshold_count;
  if (const auto* o = std::get_if<op::Scan>(&operation)) return 2 * o->outer * o->size * o->inner;
  if (const auto* o = std::get_if<op::Argsort>(&operation)) {
    return o->rows * o->columns * std::min<Index>(o->columns, 128);
  }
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

}  // namespace

std::optional<FusedPlans> FusedPlans::fit(const Model& model, const std::vector<BatchKind>& kinds,
                                          std::size_t most_fast_bytes) {
  const auto predicts = [](const BatchKind& kind) { return kind.mode == Mode::predict; };
  if (!model.objective || std::any_of(kinds.begin(), kinds.end(), predicts)) return {};
  FusedPlans plans;
  plans.weight_floats = plans.loaded_floats = model.network.weight_floats();
  if (bytes_of<float>(plans.weight_floats) > most_fast_bytes) return {};
  plans.trained_floats = model.optimizer ? model.network.trained_floats() : 0;
  plans.total_count = model.total_count();
  for (const BatchKind& kind : kinds) plans.add(model, kind);

  std::size_t workspace_bytes = 0;
  std::size_t step_bytes = kLeastQueueBytes;
  const auto is_fused = [](const Op& operation) { return operation.index() < kFusedOps; };
  for (const Entry& entry : plans.entries) {
    if (!std::all_of(entry.plan.ops.begin(), entry.plan.ops.end(), is_fused)) return {};
    if (!entry.plan.update_numbers.empty()) return {};
    workspace_bytes = std::max(workspace_bytes, entry.plan.workspace_bytes);
    step_bytes = std::max(step_bytes, entry.most_step_bytes);
  }
  plans.fast_bytes = kFastMemoryStart + workspace_bytes +
                     bytes_of<float>(plans.loaded_floats + plans.trained_floats);
  if (plans.fast_bytes > most_fast_bytes) return {};
  plans.queue_bytes = sizeof(FusedJob) + step_bytes;
  plans.state_floats = plans.loaded_floats;
  if (!model.optimizer) return plans;
  for (const Slot& slot : model.optimizer->slots()) {
    plans.slot_starts_[static_cast<std::size_t>(slot.number)] = plans.state_floats;
    plans.state_floats += plans.trained_floats;
  }
  return plans;
}

void FusedPlans::add(const Model& model, const BatchKind& kind) {
  const auto has_kind = [&kind](const Entry& entry) { return entry.kind == kind; };
  if (std::any_of(entries.begin(), entries.end(), has_kind)) return;
  Entry entry{kind, make_plan(model, kind), loaded_floats, program_words, 0, 0};
  const auto twin = std::find_if(entries.begin(), entries.end(), [&entry](const Entry& other) {
    return other.plan.constants == entry.plan.constants;
  });
  if (twin != entries.end()) {
    entry.constants_start = twin->constants_start;
  } else {
    loaded_floats += round_up(length(entry.plan.constants), 16);
  }
  for (const Op& operation : entry.plan.ops) program_words += words_of(operation);
  entry.most_step_bytes = sizeof(FusedStep) + padded_to_word(bytes_of<std::int32_t>(kind.rows));
  for (const Index width : entry.plan.field_widths) {
    entry.most_step_bytes +=
        sizeof(FusedField) + padded_to_word(bytes_of<float>(kind.rows * width));
  }
  entry.cost = cost_of(entry.plan);
  entries.push_back(std::move(entry));
}

std::vector<std::uint64_t> FusedPlans::encode() const {
  std::vector<std::uint64_t> words(static_cast<std::size_t>(program_words));
  std::uint64_t* next = words.data();
  for (const Entry& entry : entries) {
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
  return image_bytes() + report_bytes() + queue_bytes;
}

}  // namespace minnow
