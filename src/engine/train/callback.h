// Code that watches or steers a run.
#pragma once

#include "train/executor.h"

namespace minnow {

enum class Event {
  train_begin,
  train_end,
  epoch_begin,
  epoch_end,
  train_batch_begin,
  train_batch_end,
  test_begin,
  test_end,
  test_batch_begin,
  test_batch_end,
  predict_begin,
  predict_end,
  predict_batch_begin,
  predict_batch_end,
  // Between batches, about twenty times a second, and in training or in any other pass.
  train_tick,
  other_tick,
};

struct Moment {
  Event event;
  Index index;  // of the epoch or the batch, from 0; for a tick, the batches done
  Logs& logs;   // at an epoch's end, what a callback adds goes into the history
  Executor& executor;
  bool& stop;  // ends training once this epoch has been evaluated
};

// A callback may throw, which leaves the model at its last whole step.
class Callback {
 public:
  virtual ~Callback() = default;

  // Asked once. Events that no callback wants cost nothing.
  [[nodiscard]] virtual bool wants(Event event) const = 0;
  virtual void notify(const Moment& moment) = 0;
};

}  // namespace minnow
