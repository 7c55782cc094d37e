// Callbacks that act when a metric stops improving. They need no R, so any thread can run them.
#pragma once

#include <functional>
#include <memory>

#include "train/callback.h"

namespace minnow {

// All that a monitor has learned, so that a run can resume from a backup.
struct MonitorState {
  double best = 0;
  Index best_epoch = -1;  // until a metric has been seen
  Index wait = 0;
  Index cooldown = 0;
  std::vector<std::vector<float>> best_weights;  // in the network's order, if they are kept
};

class Monitor : public Callback {
 public:
  MonitorState state;
};

// `config` has a `kind`, "early_stopping" or "reduce_lr_on_plateau", with the settings of keras3's
// callback and `maximize`. `say` takes the lines that a verbose monitor writes.
std::unique_ptr<Monitor> make_monitor(const Config& config,
                                      std::function<void(const std::string&)> say);

}  // namespace minnow
