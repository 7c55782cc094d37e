#include "train/fused_executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/platform.h"
#include "train/plan_executor.h"

namespace minnow {
namespace {

// Nothing unless all batches come from tables.
std::optional<std::vector<BatchKind>> listed_kinds(const Model& model,
                                                   const std::vector<Feed>& feeds) {
  std::vector<BatchKind> kinds;
  for (const Feed& feed : feeds) {
    if (feed.source->listing().tables == nullptr) return {};
    for (const Index rows : feed.source->batch_sizes()) kinds.push_back(kind_of(model, feed, rows));
  }
  return kinds;
}

}  // namespace

std::optional<FusedPlans> fused_plans_for(Device& device, const Model& model,
                                          const std::vector<Feed>& feeds) {
  if (device.fused() == nullptr) return {};
  const auto kinds = listed_kinds(model, feeds);
  return kinds ? FusedPlans::fit(model, *kinds, device.fused()->fast_bytes()) : std::nullopt;
}

std::optional<FusedPlans> batched_plans_for(Device& device, const Model& model,
                                            const std::vector<Feed>& feeds) {
  if (device.batched() == nullptr) return {};
  const auto kinds = listed_kinds(model, feeds);
  return kinds ? FusedPlans::batch(model, *kinds, *device.batched()) : std::nullopt;
}

std::unique_ptr<Executor> make_executor(Device& device, const std::shared_ptr<const Model>& model,
                                        const std::vector<Feed>& feeds) {
  std::optional<FusedPlans> plans = fused_plans_for(device, *model, feeds);
  if (!plans) return std::make_unique<PlanExecutor>(device, model);
  auto wave = std::make_shared<Wave>(device, std::vector<const FusedPlans*>{&*plans}, model->name);
  return std::make_unique<FusedExecutor>(std::move(wave), 0, model, std::move(*plans));
}

FusedExecutor::FusedExecutor(std::shared_ptr<Wave> wave, std::size_t lane,
                             std::shared_ptr<const Model> shared, FusedPlans plans)
    : Executor(wave->device(), std::move(shared)),
      wave_(std::move(wave)),
      lane_(wave_->lane(lane)),
      plans_(std::move(plans)),
      programs_{(lane_.job.state + plans_.state_floats).address},
      state_(static_cast<std::size_t>(plans_.state_floats)) {
  for (const FusedPlans::Entry& entry : plans_.entries) {
    std::copy(entry.plan.constants.begin(), entry.plan.constants.end(),
              state_.begin() + entry.constants_start);
  }
  if (model().optimizer) {
    for (const Slot& slot : model().optimizer->slots()) {
      std::fill_n(state_.begin() + plans_.start_of(slot_region(slot.number)), plans_.trained_floats,
                  slot.start);
    }
  }
  upload_programs();
  if (!plans_.is_batched()) return;
  // No step writes the gradients' padding.
  const std::vector<float> zeros(static_cast<std::size_t>(plans_.trained_floats));
  wave_->upload(lane_, lane_.work, zeros.data(), bytes_of<float>(length(zeros)));
}

void FusedExecutor::upload_programs() {
  RegionAddresses regions{};
  const auto address = [&regions](Region region) -> std::uint64_t& {
    return regions[static_cast<std::size_t>(region)];
  };
  const Floats loaded = plans_.is_batched() ? lane_.job.state : Floats{kFastMemoryStart};
  const Floats gradients = plans_.is_batched() ? Floats{lane_.work} : loaded + plans_.loaded_floats;
  address(Region::weights) = loaded.address;
  address(Region::gradients) = gradients.address;
  address(Region::workspace) = (gradients + plans_.trained_floats).address;
  address(Region::totals) = lane_.job.totals.address;
  address(Region::fault) = lane_.fault.address;
  for (int slot = 0; slot < kMaxSlots; ++slot) {
    address(slot_region(slot)) = (lane_.job.state + plans_.start_of(slot_region(slot))).address;
  }
  for (FusedPlans::Entry& entry : plans_.entries) {
    address(Region::constants) = (loaded + entry.constants_start).address;
    entry.plan = bind_plan(std::move(entry.plan), regions);
  }
  const std::vector<std::uint64_t> programs = plans_.encode(lane_.work);
  wave_->upload(lane_, programs_.address, programs.data(),
                bytes_of<std::uint64_t>(length(programs)));
}

float* FusedExecutor::in_state(const Weight& weight, Region region) {
  if (newer_ == Newer::device) {
    wave_->read_state(lane_, state_.data(), bytes_of<float>(length(state_)));
    newer_ = Newer::neither;
  }
  return state_.data() + plans_.start_of(region) + weight.offset;
}

void FusedExecutor::write(const Weight& weight, Region region, const float* values) {
  std::copy_n(values, weight.count, in_state(weight, region));
  newer_ = Newer::host;
}

void FusedExecutor::read(const Weight& weight, Region region, float* values) {
  std::copy_n(in_state(weight, region), weight.count, values);
}

bool FusedExecutor::has_had_its_turn() const {
  return lane_.steps.size() + last_step_bytes_ > lane_.most_step_bytes || wave_->is_full(lane_);
}

// Null `values` leave the room for the caller to fill.
char* FusedExecutor::append(const void* values, std::size_t bytes) {
  const std::size_t start = lane_.steps.size();
  lane_.steps.resize(start + padded_to_word(bytes));
  if (values != nullptr) std::memcpy(&lane_.steps[start], values, bytes);
  return &lane_.steps[start];
}

void FusedExecutor::queue(const Feed& feed, Index rows, Step step, const OutputReader& /*read*/) {
  const BatchKind kind = kind_of(model(), feed, rows);
  const auto entry = std::find_if(plans_.entries.begin(), plans_.entries.end(),
                                  [&kind](const auto& known) { return known.kind == kind; });
  if (entry == plans_.entries.end()) reject("The model was opened for other batches.");
  const Plan& plan = entry->plan;
  require_widths(*feed.source, plan);
  const Listing batch = feed.source->listing();
  const auto bytes_in = [&](std::size_t i) { return bytes_of<float>(rows * plan.field_widths[i]); };
  last_step_bytes_ = entry->most_step_bytes;
  for (std::size_t i = 0; i < plan.fields.size(); ++i) {
    if (batch.copies[i]) last_step_bytes_ -= padded_to_word(bytes_in(i));
  }
  if (has_had_its_turn()) wave_->launch(lane_);
  if (newer_ == Newer::host) {
    wave_->upload(lane_, lane_.job.state.address, state_.data(), bytes_of<float>(length(state_)));
    newer_ = Newer::neither;
  }

  lane_.steps.reserve(lane_.most_step_bytes);
  const FusedStep header{
      step,         programs_ + entry->first_word, narrow(length(plan.ops)),
      narrow(rows), narrow(length(plan.fields)),   std::exchange(resets_totals_, false) ? 1 : 0};
  if (plans_.is_batched()) {
    const auto number = static_cast<std::size_t>(entry - plans_.entries.begin());
    lane_.batched_steps.push_back({number, header.program, lane_.steps.size()});
  }
  append(&header, sizeof header);
  append(batch.rows, bytes_of<std::int32_t>(rows));
  for (std::size_t i = 0; i < plan.fields.size(); ++i) {
    const FusedField field{batch.copies[i],
                           static_cast<std::uint32_t>(plan.fields[i].address - lane_.work),
                           narrow(plan.field_widths[i])};
    append(&field, sizeof field);
    if (field.table) continue;
    const platform::FlushSubnormals flush;
    batch.tables[i]->read(batch.rows, rows, reinterpret_cast<float*>(append(nullptr, bytes_in(i))));
  }
  ++lane_.job.step_count;
  lane_.cost += entry->cost;
  if (feed.mode == Mode::train) newer_ = Newer::device;
}

void FusedExecutor::read_totals(std::vector<double>& totals) {
  wave_->read_report(lane_, totals.data(), lane_.job.totals.address,
                     bytes_of<double>(length(totals)));
}

Fault FusedExecutor::read_fault() {
  Fault fault;
  wave_->read_report(lane_, &fault, lane_.fault.address, sizeof fault);
  return fault;
}

}  // namespace minnow
