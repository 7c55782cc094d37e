// A model's plans, laid out for the fused kernel, and the memory that they take.
#pragma once

#include <optional>

#include "nn/model.h"

namespace minnow {

// The state of a model is its weights, its plans' constants, and then its optimizer's slots. The
// fast memory holds the first two, and then the gradients and the workspace.
class FusedPlans {
 public:
  struct Entry {
    BatchKind kind;
    Plan plan;
    Index constants_start;  // in the state
    Index first_word;       // of its program, among those of all plans
    std::size_t most_step_bytes;
    double cost;  // of a step, in multiplications or what takes as long
  };

  // Nothing if a block with `most_fast_bytes` can't hold the model.
  static std::optional<FusedPlans> fit(const Model& model, const std::vector<BatchKind>& kinds,
                                       std::size_t most_fast_bytes);

  // The programs of all plans, once those are bound to their memory.
  [[nodiscard]] std::vector<std::uint64_t> encode() const;

  // Where a region starts in the state.
  [[nodiscard]] Index start_of(Region region) const;
  // The device's memory for the state and the programs, and for the fault and the totals.
  [[nodiscard]] std::size_t image_bytes() const;
  [[nodiscard]] std::size_t report_bytes() const;
  // Those, and its share of a launch's queue.
  [[nodiscard]] std::size_t device_bytes() const;

  std::vector<Entry> entries;
  Index weight_floats = 0, loaded_floats = 0, trained_floats = 0, state_floats = 0;
  Index total_count = 0, program_words = 0;
  std::size_t fast_bytes = 0;
  std::size_t queue_bytes = 0;  // its job, and its steps

 private:
  void add(const Model& model, const BatchKind& kind);

  std::array<Index, kMaxSlots> slot_starts_{};
};

}  // namespace minnow
