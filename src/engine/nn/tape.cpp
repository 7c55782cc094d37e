#include "nn/tape.h"

#include <algorithm>

#include <utility>

#include "nn/layout.h"
#include "nn/rewrite.h"

namespace minnow {
namespace {

constexpr Index kMostScratchFloats = Index{1} << (kOffsetBits - 3);
constexpr std::size_t kMostScratchBuffers = std::size_t{1} << (63 - kOffsetBits);

}  // namespace

Floats Tape::scratch(Index count) {
  if (count > kMostScratchFloats || scratch_bytes_.size() >= kMostScratchBuffers)
    reject_vast_plan();
  scratch_bytes_.push_back(bytes_of<float>(count));
  return start_of<float>(static_cast<Region>(kRegionCount + scratch_bytes_.size() - 1));
}

Floats Tape::filled(Index count, float value) {
  const Floats values = scratch(count);
  emit(op::Fill{values, count, value});
  return values;
}

Floats Tape::constant(const std::vector<float>& values) {
  const Floats address = start_of<float>(Region::constants) + length(plan_.constants);
  plan_.constants.insert(plan_.constants.end(), values.begin(), values.end());
  return address;
}

Floats Tape::field(Index width) {
  plan_.field_widths.push_back(width);
  return plan_.fields.emplace_back(scratch(rows_ * width));
}

bool Tape::tracks_any(const std::vector<Floats>& values) const {
  return std::any_of(values.begin(), values.end(), [this](Floats value) { return tracks(value); });
}

void Tape::on_backward(Floats output, const std::vector<Floats>& inputs,
                       std::function<void(Floats)> step) {
  if (!tracks_any(inputs)) return;
  gradients_[output.address] = {};
  steps_.push_back({output, std::move(step)});
}

void Tape::contribute(Floats value, Index count, const std::function<void(Floats)>& write) {
  if (!tracks(value)) return;
  const Gradient gradient = gradients_[value.address];
  const Floats term = gradient.home && !gradient.sum ? gradient.home : scratch(count);
  write(term);
  pass(value, count, term);
}

void Tape::pass(Floats value, Index count, Floats term) {
  if (!tracks(value)) return;
  Gradient& gradient = gradients_[value.address];
  if (!gradient.sum) {
    gradient.sum = term;
    return;
  }
  const Floats sum = gradient.home ? gradient.home : scratch(count);
  emit(op::Add{gradient.sum, term, sum, count});
  gradient.sum = sum;
}

void Tape::backward() {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const Floats dy = gradients_[step->output.address].sum;
    if (dy) step->run(dy);
  }
}

Plan Tape::finish() && {
  plan_.ops.insert(plan_.ops.end(), commits_.begin(), commits_.end());
  remove_dead_operations(plan_, scratch_bytes_.size());
  fuse_into_convolutions(plan_, scratch_bytes_.size());
  fuse_rectifiers(plan_, scratch_bytes_.size());
  lay_out_scratch(plan_, scratch_bytes_);
  return std::move(plan_);
}

}  // namespace minnow
