#include "train/fused_executor.h"

#include <algorithm>
#include <cmath>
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

// Fewer rows are sent sooner than a launch can shuffle them. Rows that are no sequence lie behind
// their order.
std::optional<FusedPlans> with_order(std::optional<FusedPlans> plans,
                                     const std::vector<Feed>& feeds) {
  constexpr Index kLeastRows = 256;
  if (!plans) return plans;
  for (const Feed& feed : feeds) {
    const BatchOrder& order = *feed.source->listing().order;
    const Index rows = length(order.listed());
    if (feed.mode != Mode::train || !order.shuffles() || rows < kLeastRows) continue;
    plans->order_count = order.is_sequence() ? rows : 2 * rows;
  }
  return plans;
}

// Whether `next` is the batch after those of `run`, and has the same rates but for the corrected
// one.
bool continues(const FusedStep& run, const FusedStep& next) {
  const Index batches = run.later_batches + 1;
  return !run.lists_rows() && next.first == run.first + batches * run.rows &&
         next.order == run.order && next.program == run.program && next.resets_totals == 0 &&
         next.step.number ==
             run.step.number + run.number_gap * static_cast<std::uint64_t>(batches) &&
         next.step.learning_rate == run.step.learning_rate &&
         next.step.gradient_limit == run.step.gradient_limit;
}

}  // namespace

std::optional<FusedPlans> fused_plans_for(Device& device, const Model& model,
                                          const std::vector<Feed>& feeds) {
  if (device.fused() == nullptr) return {};
  const auto kinds = listed_kinds(model, feeds);
  if (!kinds) return {};
  return with_order(FusedPlans::fit(model, *kinds, device.fused()->fast_bytes()), feeds);
}

std::optional<FusedPlans> batched_plans_for(Device& device, const Model& model,
                                            const std::vector<Feed>& feeds) {
  if (device.batched() == nullptr) return {};
  const auto kinds = listed_kinds(model, feeds);
  if (!kinds) return {};
  return with_order(FusedPlans::batch(model, *kinds, *device.batched()), feeds);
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

// The slots of a new optimizer are zeros, as the device's are at first.
void FusedExecutor::upload_state() {
  auto end = state_.end();
  if (std::exchange(is_blank_, false)) {
    const auto is_set = [](float value) { return value != 0 || std::signbit(value); };
    end = std::find_if(state_.rbegin(), state_.rend(), is_set).base();
  }
  wave_->upload(lane_, lane_.job.state.address, state_.data(),
                bytes_of<float>(end - state_.begin()));
  newer_ = Newer::neither;
}

// Has the device find the batch's rows itself, if it can. Where passes wrap, each shuffle would
// cost the lane a launch of its own.
void FusedExecutor::find_rows(FusedStep& header, Mode mode, const BatchOrder& order) {
  const std::vector<std::int32_t>& listed = order.listed();
  const std::optional<Key>& key = order.key();
  if (!key) {
    if (order.is_sequence()) header.first = narrow(listed[0] + order.first());
    return;
  }
  if (!lane_.order || mode != Mode::train || order.wraps()) return;
  if (key != shuffle_key_) {
    const Indices rows = order.is_sequence() ? Indices{} : lane_.order + length(listed);
    if (rows && !shuffle_key_) {
      wave_->upload(lane_, rows.address, listed.data(), bytes_of<std::int32_t>(length(listed)));
    }
    wave_->launch(lane_);
    lane_.shuffle = Shuffle{lane_.order, rows, *key, listed[0], narrow(length(listed))};
    shuffle_key_ = key;
  }
  header.order = lane_.order;
  header.first = narrow(order.first());
}

void FusedExecutor::append_step(const FusedStep& header, const Plan& plan, const Listing& batch) {
  run_ = {header, batch.order, lane_.steps.size()};
  append(nullptr, sizeof header);
  const std::int32_t* rows = nullptr;
  if (header.lists_rows()) {
    rows = batch.order->rows().data() + batch.order->first();
    append(rows, bytes_of<std::int32_t>(header.rows));
  }
  for (std::size_t i = 0; i < plan.fields.size(); ++i) {
    const FusedField field{batch.copies[i],
                           static_cast<std::uint32_t>(plan.fields[i].address - lane_.work),
                           narrow(plan.field_widths[i])};
    append(&field, sizeof field);
    if (field.table) continue;
    const platform::FlushSubnormals flush;
    char* values = append(nullptr, bytes_of<float>(Index{header.rows} * field.width));
    batch.tables[i]->read(rows, header.rows, reinterpret_cast<float*>(values));
  }
  run_.header.rates_start = static_cast<std::uint32_t>(lane_.steps.size() - run_.start);
  std::memcpy(&lane_.steps[run_.start], &run_.header, sizeof header);
  ++lane_.job.step_count;
}

void FusedExecutor::extend_run(float corrected_rate) {
  const std::size_t place =
      run_.start + run_.header.rates_start + bytes_of<float>(run_.header.later_batches++);
  lane_.steps.resize(padded_to_word(place + sizeof corrected_rate));
  std::memcpy(&lane_.steps[place], &corrected_rate, sizeof corrected_rate);
  std::memcpy(&lane_.steps[run_.start], &run_.header, sizeof run_.header);
}

void FusedExecutor::queue(const Feed& feed, Index rows, Step step, const OutputReader& /*read*/) {
  const BatchKind kind = kind_of(model(), feed, rows);
  const auto entry = std::find_if(plans_.entries.begin(), plans_.entries.end(),
                                  [&kind](const auto& known) { return known.kind == kind; });
  if (entry == plans_.entries.end()) reject("The model was opened for other batches.");
  const Plan& plan = entry->plan;
  require_widths(*feed.source, plan);
  const Listing batch = feed.source->listing();
  last_step_bytes_ = entry->most_step_bytes;
  bool is_streamed = false;
  for (std::size_t i = 0; i < plan.fields.size(); ++i) {
    is_streamed = is_streamed || !batch.copies[i];
    if (!batch.copies[i]) continue;
    last_step_bytes_ -= padded_to_word(bytes_of<float>(rows * plan.field_widths[i]));
  }
  if (has_had_its_turn()) wave_->launch(lane_);
  if (newer_ == Newer::host) upload_state();

  lane_.steps.reserve(lane_.most_step_bytes);
  FusedStep header{
      step,         programs_ + entry->first_word, narrow(length(plan.ops)),
      narrow(rows), narrow(length(plan.fields)),   std::exchange(resets_totals_, false) ? 1 : 0};
  header.number_gap = feed.mode == Mode::train ? 1 : static_cast<std::uint32_t>(rows);
  if (!is_streamed) find_rows(header, feed.mode, *batch.order);
  if (plans_.is_batched()) {
    const auto number = static_cast<std::size_t>(entry - plans_.entries.begin());
    lane_.batched_steps.push_back({number, header.program, lane_.steps.size()});
    append_step(header, plan, batch);
  } else if (!lane_.steps.empty() && run_.order == batch.order && continues(run_.header, header)) {
    extend_run(step.corrected_rate);
  } else {
    append_step(header, plan, batch);
  }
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
