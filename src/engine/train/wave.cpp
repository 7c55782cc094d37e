#include "train/wave.h"

#include <algorithm>
#include <cstring>

#include "train/executor.h"

namespace minnow {
namespace {

// On a GTX 1050, by calculation, one block takes at least 15 ms for the first, and the whole GPU
// 60 ms for the second. A watchdog allows 2 s.
constexpr double kMostLaneCost = 5e8;
constexpr double kMostLaunchCost = 1e10;

}  // namespace

Wave::Wave(Device& device, const std::vector<const FusedPlans*>& members, const std::string& owner)
    : device_(device) {
  std::size_t image_bytes = 0;
  std::size_t report_bytes = 0;
  std::size_t queue_bytes = 0;
  for (const FusedPlans* plans : members) {
    image_bytes += plans->image_bytes();
    report_bytes += plans->report_bytes();
    queue_bytes += plans->queue_bytes;
  }
  images_ = device.pool().allocate(image_bytes, owner, "weights");
  reports_ = device.pool().allocate(report_bytes, owner, "metrics");
  queue_ = device.pool().allocate(queue_bytes, owner, "steps");
  known_reports_.resize(report_bytes);
  device.upload(reports_.as<char>(), known_reports_.data(), length(known_reports_));

  std::uint64_t image = images_.as<char>().address;
  std::uint64_t report = reports_.as<char>().address;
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
    lanes_.push_back({job, {report}, plans->fast_bytes, plans->queue_bytes - sizeof(FusedJob)});
    image += plans->image_bytes();
    report += plans->report_bytes();
  }
}

double Wave::most_cost() const {
  return std::min(kMostLaneCost, kMostLaunchCost / static_cast<double>(lanes_.size()));
}

void Wave::launch() { launch(lanes_.data(), lanes_.data() + lanes_.size()); }

void Wave::launch(Lane& lane) {
  const std::lock_guard<std::mutex> lock(mutex_);
  launch(&lane, &lane + 1);
}

// The queue holds the jobs, and then the steps of each. The device's own order keeps this upload
// behind the launch that reads the former one.
void Wave::launch(Lane* first, Lane* end) {
  if (torn_) refuse_torn_model();
  const Index count =
      std::count_if(first, end, [](const Lane& lane) { return !lane.steps.empty(); });
  if (count == 0) return;
  packed_.resize(bytes_of<FusedJob>(count));
  std::size_t fast_bytes = 0;
  Index placed = 0;
  torn_ = true;
  for (Lane* lane = first; lane != end; ++lane) {
    if (lane->steps.empty()) continue;
    lane->job.steps = queue_.as<char>().address + packed_.size();
    std::memcpy(&packed_[bytes_of<FusedJob>(placed++)], &lane->job, sizeof(FusedJob));
    packed_.insert(packed_.end(), lane->steps.begin(), lane->steps.end());
    fast_bytes = std::max(fast_bytes, lane->fast_bytes);
    lane->steps.clear();
    lane->job.step_count = 0;
    lane->cost = 0;
    lane->is_known = false;
  }
  reports_are_known_ = false;
  device_.upload(queue_.as<char>(), packed_.data(), length(packed_));
  device_.fused()->run_fused(queue_.as<FusedJob>(), count, fast_bytes);
  torn_ = false;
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
