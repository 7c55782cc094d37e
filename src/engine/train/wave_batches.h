// Sorts the steps that a wave's lanes have queued into batches that can share their launches.
#pragma once

#include <vector>

#include "core/shape.h"

namespace minnow {

// Steps of one `form` have equal launches.
struct StepBatch {
  std::size_t form;
  std::vector<std::size_t> lanes;  // each gives its next step
};

// `forms` has those of each lane's steps, in order. The lane with most left to do leads, so lanes
// with few rows wait with their last, smaller step until others have reached theirs.
inline std::vector<StepBatch> batch_steps(const std::vector<std::vector<std::size_t>>& forms) {
  std::vector<StepBatch> batches;
  std::vector<std::size_t> done(forms.size());
  const auto left = [&](std::size_t lane) { return forms[lane].size() - done[lane]; };
  while (!forms.empty()) {
    std::size_t leader = 0;
    for (std::size_t lane = 1; lane < forms.size(); ++lane) {
      if (left(lane) > left(leader)) leader = lane;
    }
    if (left(leader) == 0) break;
    StepBatch& batch = batches.emplace_back(StepBatch{forms[leader][done[leader]], {}});
    for (std::size_t lane = 0; lane < forms.size(); ++lane) {
      if (left(lane) == 0 || forms[lane][done[lane]] != batch.form) continue;
      batch.lanes.push_back(lane);
      ++done[lane];
    }
  }
  return batches;
}

}  // namespace minnow
