// Running whole training steps of many small models in one launch. Each model has one block of
// threads, and that block's fast memory holds its weights, gradients and workspace.
#pragma once

#include "core/compiler.h"
#include "device/ops.h"

namespace minnow {

// In a program, an address of floats counts bytes of the fast memory, from this one so that none is
// null. Optimizer slots, totals and the fault are in the device's ordinary memory.
inline constexpr std::uint64_t kFastMemoryStart = 64;

// A program is its operations one after another: each is a word with its place in Op, and then its
// bytes, padded to a word.
using ProgramPtr = DevicePtr<std::uint64_t>;

// One model's share of a launch. The fast memory starts with `loaded` floats of `state`, and then
// `cleared` zeros. The first `stored` floats go back at the end.
struct FusedJob {
  Floats state;
  Doubles totals;
  std::uint64_t steps;  // the address of the first
  std::int32_t step_count, total_count, loaded, cleared, stored, unused;
};

MINNOW_SHARED constexpr std::size_t padded_to_word(std::size_t bytes) {
  return (bytes + 7) / 8 * 8;
}

// One batch, or several of one size from rows that adjoin. It is followed by its row numbers (32
// bits each) if it `lists_rows()`, by its fields, and by the corrected rate of each later batch.
// Each of these parts is padded to a multiple of 8 bytes.
struct FusedStep {
  Step step;
  ProgramPtr program;
  std::int32_t operation_count, rows, field_count, resets_totals;
  // Row r of the first batch is order[first + r], or without an order, first + r itself.
  Indices order = {};
  std::int32_t first = -1;
  std::int32_t later_batches = 0;
  std::uint32_t number_gap = 0;   // from the step of one batch to that of the next
  std::uint32_t rates_start = 0;  // in bytes from here

  [[nodiscard]] MINNOW_SHARED bool lists_rows() const { return first < 0; }
};

// The batch's rows are gathered from `table`. If that is null, their values follow.
struct FusedField {
  Floats table;
  std::uint32_t target;  // in the fast memory
  std::int32_t width;
};

// Puts `count` rows in `order`, as random_permutation() would with this key. They are those that
// are `listed`, or if that is null, those from `first_row`.
struct Shuffle {
  Indices order, listed;
  Key key;
  std::int32_t first_row, count;
};

class FusedRunner {
 public:
  virtual ~FusedRunner() = default;

  // The most that one block can have.
  [[nodiscard]] virtual std::size_t fast_bytes() const = 0;
  // Queues the jobs. A job's result depends neither on the others nor on `fast_bytes`, which is
  // the most that any of them needs.
  virtual void run_fused(DevicePtr<FusedJob> jobs, Index count, std::size_t fast_bytes) = 0;

  // Queues `count` shuffles, of which the longest has `most_rows`.
  virtual void shuffle(DevicePtr<Shuffle> shuffles, Index count, Index most_rows) = 0;
  // As Device::clear(), which would also take what the general path needs.
  virtual void zero(std::uint64_t address, std::size_t bytes) = 0;
};

}  // namespace minnow
