// Trains many models side by side. Each ends exactly as if it had been fitted alone on that device:
// when memory is short, fewer run at once, and only a model that is alone may split its batches.
#pragma once

#include "train/trial_run.h"

namespace minnow {

// For one thread. Trials can be added while others train, so only some exist at any time.
class Fleet {
 public:
  virtual ~Fleet() = default;

  virtual void add(std::unique_ptr<Trial> trial) = 0;
  // Whether it would run better with more trials waiting.
  virtual bool wants_more() = 0;

  // Lets training go on for some 50 ms at most, and returns the trials that have ended. With
  // `more_to_come`, it returns as soon as it wants more. The caller's callbacks run within it.
  // Throws if the device is lost or one of those throws, and stop() then has the trials.
  virtual Trials collect(bool more_to_come) = 0;
  // Ends the trials that are running at their last whole step, and returns them with any others
  // that have ended.
  virtual Trials stop() = 0;

  // The trials that have been done, with parts of those that are running.
  virtual double progress() = 0;
};

// A thread for each model. `make_device(threads)` must give devices that can work at the same time.
std::unique_ptr<Fleet> make_thread_fleet(
    const std::function<std::unique_ptr<Device>(int threads)>& make_device, int threads,
    Index trials);

// Waves of models on one device, through the fused kernel where they fit it. With a `turn` of zero,
// collect() returns once the device has work, so that one thread can keep several devices busy.
std::unique_ptr<Fleet> make_wave_fleet(std::unique_ptr<Device> device, int threads,
                                       std::chrono::milliseconds turn = kTickInterval);

}  // namespace minnow
