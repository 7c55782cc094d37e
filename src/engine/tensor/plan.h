// A plan: the flat list of operations that one batch takes, with all of its memory accounted for.
#pragma once

#include <array>
#include <vector>

#include "device/ops.h"

namespace minnow {

enum class Mode { train, evaluate, predict };

// A plan is made before any memory is taken, so its addresses are virtual: a region's number and
// an offset. Numbers from kRegionCount up are scratch buffers, until they are laid out in the
// workspace.
enum class Region : std::uint64_t {
  weights,
  gradients,
  first_slot,
  totals = first_slot + kMaxSlots,
  fault,
  constants,
  workspace,
};
inline constexpr std::size_t kRegionCount = static_cast<std::size_t>(Region::workspace) + 1;
inline constexpr unsigned kOffsetBits = 42;

constexpr Region slot_region(int slot) {
  return static_cast<Region>(static_cast<int>(Region::first_slot) + slot);
}

template <class T>
constexpr DevicePtr<T> start_of(Region region) {
  return {(static_cast<std::uint64_t>(region) + 1) << kOffsetBits};
}

constexpr std::size_t region_of(std::uint64_t address) { return (address >> kOffsetBits) - 1; }

constexpr std::uint64_t offset_of(std::uint64_t address) {
  return address & ((std::uint64_t{1} << kOffsetBits) - 1);
}

constexpr bool is_scratch(std::uint64_t address) { return region_of(address) >= kRegionCount; }

constexpr std::size_t scratch_number(std::uint64_t address) {
  return region_of(address) - kRegionCount;
}

struct Plan {
  std::vector<Op> ops;
  // Where the batch goes before the operations run: inputs, then targets, then sample weights.
  std::vector<Floats> fields;
  std::vector<Index> field_widths;
  // Where predictions are left.
  std::vector<Floats> outputs;
  // What the constants region must hold.
  std::vector<float> constants;
  // Of each scratch buffer, until they are laid out.
  std::vector<std::size_t> scratch_bytes;
  std::size_t workspace_bytes = 0;
  // Whether running the rows in parts would change the result.
  bool couples_rows = false;
  // For each op::Update or ReadStep, which update of a custom step it is. Empty if all take the
  // rates of the plan's own Step.
  std::vector<Index> update_numbers;
  // Whether a GPU runs it in a way that models can share, even when it is alone.
  bool is_batchable = false;
};

// Replaces each address of `plan` with move(address).
template <class Move>
void relocate(Plan& plan, const Move& move) {
  for (Op& operation : plan.ops) {
    for_each_address(operation, [&move](std::uint64_t& at, Access /*access*/) { at = move(at); });
  }
  for (Floats& field : plan.fields) field.address = move(field.address);
  for (Floats& output : plan.outputs) output.address = move(output.address);
}

// Packs the scratch buffers into the workspace. Those that are never alive at once share memory.
void lay_out_scratch(Plan& plan);

// For a plan that outgrows its virtual addresses.
[[noreturn]] void reject_vast_plan();

using RegionAddresses = std::array<std::uint64_t, kRegionCount>;

// A copy of `plan` that a device can run.
inline Plan bind_plan(Plan plan, const RegionAddresses& regions) {
  relocate(plan, [&regions](std::uint64_t at) { return regions[region_of(at)] + offset_of(at); });
  return plan;
}

}  // namespace minnow
