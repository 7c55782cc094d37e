// A trial while it is on a device.
#pragma once

#include "train/trial.h"

namespace minnow {

class TrialRun final : private Callback {
 public:
  // Takes no memory on the device yet.
  TrialRun(Device& device, Trial& trial, const std::shared_ptr<TableStore>& store, int threads);

  [[nodiscard]] std::vector<Feed> feeds() const;

  // Throws if memory is short, and without `may_split`, if only parts of a batch would fit. The
  // trial is then as it was.
  void start(std::unique_ptr<Executor> executor, bool may_split);

  // Whether it has callbacks for the caller's thread. To advance it on another, set `on_caller` to
  // run its argument there, and give its result or else false.
  [[nodiscard]] bool needs_caller() const;
  std::function<bool(const std::function<bool()>&)> on_caller;

  // Goes on to the next wait for the device, and returns whether there is more to do. An error ends
  // the trial, and is left in it. Only a caller's callback can make it throw.
  bool advance();
  // Ends the trial where it is, and leaves its results in it.
  void stop();

  // The share of the trial that has been done since the last call.
  double take_progress();

  // For the caller's callbacks.
  [[nodiscard]] const Trainer* trainer() const { return trainer_ ? &*trainer_ : nullptr; }
  [[nodiscard]] const Callback& callback(std::size_t place) const { return *callbacks_.at(place); }

 private:
  // A GPU can be lost with all that is on it, so each epoch is brought back as it ends.
  [[nodiscard]] bool wants(Event event) const override;
  void notify(const Moment& moment) override;

  Trial& trial_;
  std::unique_ptr<BatchSource> training_, validation_, held_out_;
  std::vector<std::unique_ptr<Callback>> callbacks_;
  std::vector<Monitor*> monitors_;  // among those
  std::unique_ptr<Executor> executor_;
  std::optional<Trainer> trainer_;
  std::size_t kept_epochs_ = 0;  // those that the trial's state has had
  bool ended_ = false;
  double reported_ = 0;
};

// The exception that is being handled, as an Error.
Error current_error();

}  // namespace minnow
