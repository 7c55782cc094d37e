// Running one step of many models in the launches that one of them would take. The launches of a
// plan are recorded once, and their arguments stay on the device as the model's program.
#pragma once

#include <array>
#include <vector>

#include "device/fused.h"

namespace minnow {

// One model's share of a step. The targets of the step's fields count bytes from `work`.
struct BatchedJob {
  ProgramPtr program;
  DevicePtr<FusedStep> step;
  std::uint64_t work;
  Doubles totals;
  Index total_count;
};

// Only the back end knows what the numbers mean.
struct RecordedLaunch {
  int kernel;
  std::array<unsigned, 5> grid;
  Index first_word;  // of its argument, in the program
  Index most_jobs;   // that keep it short

  bool operator==(const RecordedLaunch& other) const {
    return std::tie(kernel, grid, first_word, most_jobs) ==
           std::tie(other.kernel, other.grid, other.first_word, other.most_jobs);
  }
};

// Models whose launches are equal can share them, whatever their programs hold.
using Launches = std::vector<RecordedLaunch>;

struct Recording {
  Launches launches;
  std::vector<std::uint64_t> program;
  Index scratch_floats = 0;
};

// It takes the operations of MINNOW_FUSED_OPS, and pooling and its gradient.
class BatchedRunner {
 public:
  virtual ~BatchedRunner() = default;

  // Of a step that brings a batch whose largest field has `field_floats`, and then runs `ops`. Only
  // the program's contents depend on addresses. Each model needs a `scratch` of its own.
  [[nodiscard]] virtual Recording record(const std::vector<Op>& ops, Index field_floats,
                                         Floats scratch) const = 0;
  // Queues the step of each job.
  virtual void run_batched(const Launches& launches, DevicePtr<BatchedJob> jobs, Index count) = 0;

  // Waits for the work that was queued before the last call.
  virtual void keep_pace() = 0;
};

}  // namespace minnow
