#include "train/snapshot.h"

#include <algorithm>

namespace minnow {

void Snapshot::write(const Weight& weight, Region region, const float* values) {
  parts_[{&weight, region}].assign(values, values + weight.count);
}

void Snapshot::read(const Weight& weight, Region region, float* values) const {
  const std::vector<float>& part = parts_.at({&weight, region});
  std::copy(part.begin(), part.end(), values);
}

Snapshot Snapshot::of(Executor& executor) {
  Snapshot snapshot;
  executor.settle();
  snapshot.progress = executor.progress();
  const Model& model = executor.model();
  for (const Weight& weight : model.network.weights()) {
    const auto take = [&](Region region) {
      std::vector<float>& part = snapshot.parts_[{&weight, region}];
      part.resize(static_cast<std::size_t>(weight.count));
      executor.read(weight, region, part.data());
    };
    take(Region::weights);
    for (const Slot& slot : model.slots_of(weight)) take(slot_region(slot.number));
  }
  return snapshot;
}

void Snapshot::restore(Executor& executor) const {
  for (const auto& [key, values] : parts_) executor.write(*key.first, key.second, values.data());
  executor.progress() = progress;
}

}  // namespace minnow
