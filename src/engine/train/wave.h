// Models that share their launches: those of the fused kernel, or else those of each operation.
// Their memory is a few buffers and their steps go up in one copy, so the calls to the device do
// not grow with their number.
#pragma once

#include <mutex>
#include <optional>

#include "device/device.h"
#include "train/fused_plans.h"

namespace minnow {

// On a GTX 1050, by calculation, the whole GPU takes at least 60 ms for this. A display's watchdog
// allows 2 s.
inline constexpr double kMostLaunchCost = 1e10;

// Each lane may be used by a thread of its own, except during launch().
class Wave {
 public:
  struct BatchedStep {
    std::size_t entry;  // among the lane's plans
    ProgramPtr program;
    std::size_t start;  // in the lane's `steps`
  };

  struct Lane {
    FusedJob job;  // its `step_count` is that of `steps`
    DevicePtr<Fault> fault;
    std::size_t fast_bytes, most_step_bytes;
    std::vector<char> steps = {};         // not yet launched
    double cost = 0;                      // of those
    bool is_known = false;                // whether the host's copy of its state is current
    Indices order = {};                   // null if the host shuffles its rows
    std::optional<Shuffle> shuffle = {};  // that comes before `steps`
    // If the wave is batched.
    std::uint64_t work = 0;
    std::vector<std::size_t> forms = {};  // of each plan
    std::vector<BatchedStep> batched_steps = {};
  };

  // The members are all batched, or none is. Their states start as zeros.
  Wave(Device& device, const std::vector<const FusedPlans*>& members, const std::string& owner);

  Device& device() { return device_; }
  Lane& lane(std::size_t number) { return lanes_[number]; }
  // Whether it has put in all that it may, for a launch that is short enough for a display's
  // watchdog and an interrupt.
  [[nodiscard]] bool is_full(const Lane& lane) const;

  // Queues the steps of all lanes on the device, or of one.
  void launch();
  void launch(Lane& lane);

  // These launch the lane's steps first. After a launch or an upload has failed, they are refused.
  void upload(Lane& lane, std::uint64_t to, const void* from, std::size_t bytes);
  // One copy brings the states of its neighbours too, as far as they have changed.
  void read_state(Lane& lane, void* to, std::size_t bytes);
  // For the fault or the totals. One copy brings those of all lanes.
  void read_report(Lane& lane, void* to, std::uint64_t from, std::size_t bytes);

 private:
  void launch(Lane* first, Lane* end);
  void launch_fused(const std::vector<Lane*>& lanes);
  void launch_batched(const std::vector<Lane*>& lanes);
  void send(const std::vector<Lane*>& lanes);
  void take_orders(const std::vector<const FusedPlans*>& members, const std::string& owner);
  std::size_t form_of(const Launches& launches);

  Device& device_;
  Buffer images_, reports_, queue_, work_, orders_;
  std::vector<Lane> lanes_;
  std::vector<Launches> forms_;  // those that differ. A fused wave has none.
  std::vector<char> packed_;
  std::vector<char> known_images_, known_reports_;
  bool reports_are_known_ = true;
  bool torn_ = false;
  std::mutex mutex_;
};

}  // namespace minnow
