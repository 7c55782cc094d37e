#include "train/wave.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "train/executor.h"
#include "train/wave_batches.h"

namespace minnow {
namespace {

// On a GTX 1050, by calculation, one block takes at least 15 ms for this.
constexpr double kMostLaneCost = 5e8;
// Batched steps that share nothing take some 0.1 ms each, for their launches alone.
constexpr Index kMostStepBatches = 1024;
// By calculation, a block shuffles at a third of the host's pace, so a GPU needs several to gain.
constexpr Index kLeastShufflingLanes = 4;

bool shuffles_on_device(const std::vector<const FusedPlans*>& members) {
  return std::count_if(members.begin(), members.end(), [](const FusedPlans* plans) {
           return plans->order_count > 0;
         }) >= kLeastShufflingLanes;
}

}  // namespace

Wave::Wave(Device& device, const std::vector<const FusedPlans*>& members, const std::string& owner)
    : device_(device) {
  std::size_t image_bytes = 0;
  std::size_t report_bytes = 0;
  std::size_t queue_bytes = 0;
  std::size_t work_bytes = 0;
  for (const FusedPlans* plans : members) {
    image_bytes += plans->image_bytes();
    report_bytes += plans->report_bytes();
    queue_bytes += plans->queue_bytes;
    work_bytes += plans->work_bytes;
  }
  if (shuffles_on_device(members)) queue_bytes += bytes_of<Shuffle>(length(members));
  images_ = device.pool().allocate(image_bytes, owner, "weights");
  reports_ = device.pool().allocate(report_bytes, owner, "metrics");
  queue_ = device.pool().allocate(queue_bytes, owner, "steps");
  work_ = device.pool().allocate(work_bytes, owner, "activations");
  device.fused()->zero(images_.as<char>().address, image_bytes);
  known_reports_.resize(report_bytes);
  device.upload(reports_.as<char>(), known_reports_.data(), length(known_reports_));

  std::uint64_t image = images_.as<char>().address;
  std::uint64_t report = reports_.as<char>().address;
  std::uint64_t work = work_.as<char>().address;
  for (const FusedPlans* plans : members) {
    const FusedJob job{{image},
                       {report + sizeof(Fault)},
                       0,
                       0,
                       narrow(plans->total_count),
                       narrow(plans->loaded_floats),
                       narrow(plans->trained_floats),
                       narrow(plans->weight_floats),
                       0};
    Lane& lane = lanes_.emplace_back(Lane{job, {report}, plans->fast_bytes, plans->step_bytes});
    lane.work = work;
    for (const FusedPlans::Entry& entry : plans->entries) {
      if (plans->is_batched()) lane.forms.push_back(form_of(entry.launches));
    }
    work += plans->work_bytes;
    image += plans->image_bytes();
    report += plans->report_bytes();
  }
  if (shuffles_on_device(members)) take_orders(members, owner);
}

// Most of the room is left for the data, without which the orders are of no use.
void Wave::take_orders(const std::vector<const FusedPlans*>& members, const std::string& owner) {
  std::size_t bytes = 0;
  for (const FusedPlans* plans : members) bytes += bytes_of<std::int32_t>(plans->order_count);
  if (bytes > device_.pool().room() / 4) return;
  orders_ = device_.pool().allocate_if_room(bytes, owner, "data");
  Indices next = orders_.as<std::int32_t>();
  for (std::size_t i = 0; next && i < members.size(); next = next + members[i++]->order_count) {
    if (members[i]->order_count > 0) lanes_[i].order = next;
  }
}

std::size_t Wave::form_of(const Launches& launches) {
  const auto form =
      static_cast<std::size_t>(std::find(forms_.begin(), forms_.end(), launches) - forms_.begin());
  if (form == forms_.size()) forms_.push_back(launches);
  return form;
}

bool Wave::is_full(const Lane& lane) const {
  const Index steps = length(lane.batched_steps);
  return lane.cost >=
             std::min(kMostLaneCost, kMostLaunchCost / static_cast<double>(lanes_.size())) ||
         steps == FusedPlans::kMostBatchedSteps || steps * length(forms_) >= kMostStepBatches;
}

void Wave::launch() { launch(lanes_.data(), lanes_.data() + lanes_.size()); }

void Wave::launch(Lane& lane) {
  const std::lock_guard<std::mutex> lock(mutex_);
  launch(&lane, &lane + 1);
}

// The queue holds the jobs, the steps of each lane, and the shuffles. The device's own order keeps
// its upload behind the launches that read the former one.
void Wave::launch(Lane* first, Lane* end) {
  if (torn_) refuse_torn_model();
  std::vector<Lane*> busy;
  for (Lane* lane = first; lane != end; ++lane) {
    if (!lane->steps.empty()) busy.push_back(lane);
  }
  if (busy.empty()) return;
  torn_ = true;
  reports_are_known_ = false;
  for (Lane* lane : busy) lane->is_known = false;
  forms_.empty() ? launch_fused(busy) : launch_batched(busy);
  for (Lane* lane : busy) {
    lane->steps.clear();
    lane->batched_steps.clear();
    lane->job.step_count = 0;
    lane->cost = 0;
  }
  torn_ = false;
}

// Uploads what has been packed, and queues the lanes' shuffles.
void Wave::send(const std::vector<Lane*>& lanes) {
  const DevicePtr<Shuffle> shuffles{queue_.as<char>().address + packed_.size()};
  Index count = 0;
  Index most_rows = 0;
  for (Lane* lane : lanes) {
    const std::optional<Shuffle> shuffle = std::exchange(lane->shuffle, {});
    if (!shuffle) continue;
    const auto* bytes = reinterpret_cast<const char*>(&*shuffle);
    packed_.insert(packed_.end(), bytes, bytes + sizeof(Shuffle));
    most_rows = std::max<Index>(most_rows, shuffle->count);
    ++count;
  }
  device_.upload(queue_.as<char>(), packed_.data(), length(packed_));
  if (count > 0) device_.fused()->shuffle(shuffles, count, most_rows);
}

void Wave::launch_fused(const std::vector<Lane*>& lanes) {
  packed_.resize(bytes_of<FusedJob>(length(lanes)));
  std::size_t fast_bytes = 0;
  Index placed = 0;
  for (Lane* lane : lanes) {
    lane->job.steps = queue_.as<char>().address + packed_.size();
    std::memcpy(&packed_[bytes_of<FusedJob>(placed++)], &lane->job, sizeof(FusedJob));
    packed_.insert(packed_.end(), lane->steps.begin(), lane->steps.end());
    fast_bytes = std::max(fast_bytes, lane->fast_bytes);
  }
  send(lanes);
  device_.fused()->run_fused(queue_.as<FusedJob>(), length(lanes), fast_bytes);
}

// There is a job for each step, and those of a batch are together.
void Wave::launch_batched(const std::vector<Lane*>& lanes) {
  Index step_count = 0;
  for (const Lane* lane : lanes) step_count += length(lane->batched_steps);
  packed_.resize(bytes_of<BatchedJob>(step_count));
  std::vector<std::vector<std::size_t>> forms;
  for (Lane* lane : lanes) {
    lane->job.steps = queue_.as<char>().address + packed_.size();
    packed_.insert(packed_.end(), lane->steps.begin(), lane->steps.end());
    std::vector<std::size_t>& own = forms.emplace_back();
    for (const BatchedStep& step : lane->batched_steps) own.push_back(lane->forms[step.entry]);
  }
  const std::vector<StepBatch> batches = batch_steps(forms);
  std::vector<std::size_t> done(lanes.size());
  Index placed = 0;
  for (const StepBatch& batch : batches) {
    for (const std::size_t number : batch.lanes) {
      const Lane& lane = *lanes[number];
      const BatchedStep& step = lane.batched_steps[done[number]++];
      const BatchedJob job{step.program,
                           {lane.job.steps + step.start},
                           lane.work,
                           lane.job.totals,
                           lane.job.total_count};
      std::memcpy(&packed_[bytes_of<BatchedJob>(placed++)], &job, sizeof job);
    }
  }
  send(lanes);
  auto jobs = queue_.as<BatchedJob>();
  for (const StepBatch& batch : batches) {
    device_.batched()->run_batched(forms_[batch.form], jobs, length(batch.lanes));
    jobs = jobs + length(batch.lanes);
  }
  device_.batched()->keep_pace();
}

void Wave::upload(Lane& lane, std::uint64_t to, const void* from, std::size_t bytes) {
  const std::lock_guard<std::mutex> lock(mutex_);
  launch(&lane, &lane + 1);
  lane.is_known = false;
  torn_ = true;
  if (bytes > 0) device_.upload_bytes(to, from, bytes);
  torn_ = false;
}

void Wave::read_state(Lane& lane, void* to, std::size_t bytes) {
  const std::lock_guard<std::mutex> lock(mutex_);
  launch(&lane, &lane + 1);
  const auto images = images_.as<char>();
  if (!lane.is_known) {
    Lane* first = &lane;
    Lane* last = &lane;
    while (first != &lanes_.front() && !first[-1].is_known) --first;
    while (last != &lanes_.back() && !last[1].is_known) ++last;
    const std::size_t start = first->job.state.address - images.address;
    const std::size_t end =
        last == &lanes_.back() ? images_.bytes() : last[1].job.state.address - images.address;
    known_images_.resize(images_.bytes());
    device_.download_bytes(&known_images_[start], images.address + start, end - start);
    std::for_each(first, last + 1, [](Lane& each) { each.is_known = true; });
  }
  std::copy_n(&known_images_[lane.job.state.address - images.address], bytes,
              static_cast<char*>(to));
}

void Wave::read_report(Lane& lane, void* to, std::uint64_t from, std::size_t bytes) {
  const std::lock_guard<std::mutex> lock(mutex_);
  launch(&lane, &lane + 1);
  if (!reports_are_known_) {
    device_.download(known_reports_.data(), reports_.as<char>(), length(known_reports_));
    reports_are_known_ = true;
  }
  std::memcpy(to, &known_reports_[from - reports_.as<char>().address], bytes);
}

}  // namespace minnow
