// Runs a plan's operations as one CUDA graph, once they have been seen to repeat.
#pragma once

#include "cuda/launcher.h"
#include "device/device.h"

namespace minnow::cuda {

class GraphRoutine final : public Routine {
 public:
  // Unless it `uses_graphs`, or if the driver refuses, it makes plain launches. The results are the
  // same.
  GraphRoutine(const Queue& queue, const std::vector<Op>& ops, double multiplications,
               bool uses_graphs);

  void run(const Step& step) override;

 private:
  void capture();

  Queue queue_;
  const std::vector<Op>& ops_;
  double load_;  // of a step, as a share of what may be queued at a time
  bool captures_;
  Index runs_ = 0;
  Graph graph_;
  bool reads_step_ = false;
  double unpaced_load_ = 0;
};

}  // namespace minnow::cuda
