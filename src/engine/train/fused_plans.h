// A model's plans, laid out for a lane of a wave, and the memory that they take.
#pragma once

#include <optional>

#include "device/batched.h"
#include "nn/model.h"

namespace minnow {

// Whether the plan is so small that its launches cost more than its matmuls lose without cuBLAS.
// This changes its rounding on a GPU, so it depends on nothing but the model and its batch.
bool is_batchable(const Model& model, const BatchKind& kind, const Plan& plan);

// The state of a model is its weights, its plans' constants, and then its optimizer's slots. The
// fast memory holds the first two, and then the gradients and the workspace. A batched model has
// no fast memory, and its `work` holds its gradients, its workspace and its scratch.
class FusedPlans {
 public:
  struct Entry {
    BatchKind kind;
    Plan plan;
    Index constants_start;  // in the state
    Index first_word;       // of its program, among those of all plans
    std::size_t most_step_bytes;
    double cost;             // of a step, in multiplications or what takes as long
    Launches launches = {};  // if it is batched
  };

  // Nothing if a block with `most_fast_bytes` can't hold the model.
  static std::optional<FusedPlans> fit(const Model& model, const std::vector<BatchKind>& kinds,
                                       std::size_t most_fast_bytes);

  // Nothing unless every plan is batchable.
  static std::optional<FusedPlans> batch(const Model& model, const std::vector<BatchKind>& kinds,
                                         const BatchedRunner& runner);

  [[nodiscard]] bool is_batched() const { return runner_ != nullptr; }

  // The programs of all plans, once those are bound to their memory.
  [[nodiscard]] std::vector<std::uint64_t> encode(std::uint64_t work) const;

  // Where a region starts in the state.
  [[nodiscard]] Index start_of(Region region) const;
  // The device's memory for the state and the programs, and for the fault and the totals.
  [[nodiscard]] std::size_t image_bytes() const;
  [[nodiscard]] std::size_t report_bytes() const;
  // Those, its work, and its share of a launch's queue.
  [[nodiscard]] std::size_t device_bytes() const;
  // Of its longest step.
  [[nodiscard]] double most_cost() const;

  std::vector<Entry> entries;
  Index weight_floats = 0, loaded_floats = 0, trained_floats = 0, state_floats = 0;
  Index total_count = 0, program_words = 0;
  Index order_count = 0;  // the row numbers that a device needs room for, to shuffle its data
  std::size_t fast_bytes = 0, work_bytes = 0;
  std::size_t step_bytes = 0;   // the room for its steps
  std::size_t queue_bytes = 0;  // that, and for its jobs

  // Of a batched model, in one launch of its wave.
  static constexpr Index kMostBatchedSteps = 128;

 private:
  FusedPlans(const Model& model, const std::vector<BatchKind>& kinds);
  void add(const Model& model, const BatchKind& kind);

  const BatchedRunner* runner_ = nullptr;
  std::size_t workspace_bytes_ = 0;
  std::array<Index, kMaxSlots> slot_starts_{};
};

}  // namespace minnow
