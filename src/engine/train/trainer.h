// The one loop over epochs and batches.
#pragma once

#include <chrono>
#include <functional>

#include "train/callback.h"
#include "train/prediction_queue.h"

namespace minnow {

inline constexpr std::chrono::milliseconds kTickInterval(50);

// The last two may be null. `held_out` is evaluated once, when training has ended.
struct FitSources {
  BatchSource* training = nullptr;
  BatchSource* validation = nullptr;
  BatchSource* held_out = nullptr;
};

struct FitOptions {
  Index first_epoch = 0;
  Index epochs = 1;            // training ends before the epoch with this index
  Index steps_per_epoch = 0;   // 0 is a whole pass
  Index validation_steps = 0;  // the same
  std::function<bool(Index epoch)> validates = [](Index /*epoch*/) { return true; };
  bool keeps_data = true;  // on the device, where there is room
  // A fit can be cut in two. The first part ends before this epoch with no `train_end`, unless it
  // would have ended there anyway, and the part that `resumes` has no `train_begin`.
  Index pause_epoch = -1;
  bool resumes = false;
};

// A fit's wall time in seconds. `compute` is what the other two leave.
struct Timing {
  double data = 0, compute = 0, callbacks = 0;
};

class Trainer {
 public:
  // The callbacks are told of each event in order.
  Trainer(Executor& executor, const std::vector<Callback*>& callbacks);

  // `validation` may be null. Throws a `diverged` error, with the model at its last sound step.
  void fit(BatchSource& training, BatchSource* validation, const FitOptions& options);
  // The same in pieces, so that many fits can share their waits for the device. start() takes all
  // the memory, and tells no callback. advance() returns before each wait, and at least every tick,
  // until it gives false.
  void start(const FitSources& sources, const FitOptions& options);
  bool advance();

  Logs evaluate(BatchSource& source, Index steps);
  void predict(BatchSource& source, Index steps, const PredictionSink& sink);

  // The logs of each epoch that has been evaluated.
  [[nodiscard]] const std::vector<Logs>& history() const { return history_; }
  [[nodiscard]] const Logs& held_out_metrics() const { return held_out_metrics_; }
  [[nodiscard]] bool has_paused() const { return has_paused_; }

  [[nodiscard]] Timing timing() const;

 private:
  enum class Stage { starting, training, validating, evaluating, ended };
  struct Pass {
    Mode mode = Mode::train;
    BatchSource* source = nullptr;
    Index steps = 0;
    Index batch = 0;
    bool ended = false;
  };

  void start_epoch();
  void follow_pass();
  void start_evaluation(BatchSource& source, Index steps);
  Logs end_evaluation();
  void start_pass(Mode mode, BatchSource& source, Index steps);
  void continue_pass(const OutputReader& read = {});
  [[nodiscard]] bool is_heard(Event event) const;
  void notify(Event event, Index index, Logs& logs);
  void notify(Event event, Index index);
  void report(Mode mode, Event event, Index index);
  void check_divergence();

  Executor& executor_;
  std::vector<std::vector<Callback*>> listeners_;  // by event
  FitSources sources_;
  FitOptions options_;
  Stage stage_ = Stage::ended;
  Pass pass_;
  Logs epoch_logs_, held_out_metrics_;
  std::vector<Logs> history_;
  Clock::time_point last_tick_ = Clock::now();
  Clock::time_point started_ = last_tick_;
  Stopwatch notifying_;
  Index epoch_ = 0;
  std::uint64_t epoch_first_step_ = 0;
  bool stop_ = false;
  bool has_paused_ = false;
};

}  // namespace minnow
