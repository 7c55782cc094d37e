// A copy of a model's weights and slots, in the host's memory.
#pragma once

#include <map>

#include "train/executor.h"

namespace minnow {

class Snapshot {
 public:
  Progress progress;

  // The weights must outlive it.
  void write(const Weight& weight, Region region, const float* values);
  void read(const Weight& weight, Region region, float* values) const;

  static Snapshot of(Executor& executor);
  void restore(Executor& executor) const;

 private:
  std::map<std::pair<const Weight*, Region>, std::vector<float>> parts_;
};

}  // namespace minnow
