// Runs a model as one lane of a wave. A step is only written down here: it reaches the device
// when the wave launches, when the lane is full, or when a result is wanted.
#pragma once

#include "train/executor.h"
#include "train/wave.h"

namespace minnow {

// Nothing unless the device has a fused kernel, the batches come from tables, and the model fits.
// That never depends on free memory, since the two executors agree only to rounding.
std::optional<FusedPlans> fused_plans_for(Device& device, const Model& model,
                                          const std::vector<Feed>& feeds);

// The same for a model that takes each operation in a batch with others. A PlanExecutor gives the
// same bits, so it is no matter which of them runs it.
std::optional<FusedPlans> batched_plans_for(Device& device, const Model& model,
                                            const std::vector<Feed>& feeds);

// For a model on its own: a fused executor where that can be, and otherwise a PlanExecutor.
std::unique_ptr<Executor> make_executor(Device& device, const std::shared_ptr<const Model>& model,
                                        const std::vector<Feed>& feeds);

class FusedExecutor final : public Executor {
 public:
  FusedExecutor(std::shared_ptr<Wave> wave, std::size_t lane, std::shared_ptr<const Model> shared,
                FusedPlans plans);

  void write(const Weight& weight, Region region, const float* values) override;
  void read(const Weight& weight, Region region, float* values) override;
  // The wave has taken the memory.
  void prepare(Mode /*mode*/, BatchSource& /*source*/) override {}
  void keep_data(BatchSource& source) override { source.keep_on_device(/*delivers=*/false); }
  [[nodiscard]] bool has_had_its_turn() const override;
  [[nodiscard]] bool takes_turns() const override { return true; }

 private:
  void queue(const Feed& feed, Index rows, Step step, const OutputReader& read) override;
  void reset_totals() override { resets_totals_ = true; }
  void read_totals(std::vector<double>& totals) override;
  Fault read_fault() override;

  // The last record among the lane's steps, which later batches may join.
  struct Run {
    FusedStep header;
    const BatchOrder* order;
    std::size_t start;
  };

  void upload_programs();
  void upload_state();
  void find_rows(FusedStep& header, Mode mode, const BatchOrder& order);
  void append_step(const FusedStep& header, const Plan& plan, const Listing& batch);
  void extend_run(float corrected_rate);
  float* in_state(const Weight& weight, Region region);
  char* append(const void* values, std::size_t bytes);

  std::shared_ptr<Wave> wave_;
  Wave::Lane& lane_;
  FusedPlans plans_;
  ProgramPtr programs_;
  std::vector<float> state_;
  enum class Newer { neither, host, device } newer_ = Newer::host;  // copy of the state
  bool is_blank_ = true;                                            // the device's copy
  bool resets_totals_ = false;
  Run run_{};
  std::optional<Key> shuffle_key_;  // of the lane's order
  std::size_t last_step_bytes_ = 0;
};

}  // namespace minnow
