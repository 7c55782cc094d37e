// Metrics that are summed on the device over a pass, and worked out on the host at its end.
#pragma once

#include <memory>

#include "nn/loss.h"

namespace minnow {

class Metric {
 public:
  virtual ~Metric() = default;

  // As Loss::sparse().
  [[nodiscard]] virtual bool sparse() const = 0;
  // How many running totals it keeps. They start at zero.
  [[nodiscard]] virtual Index total_count() const = 0;

  virtual void plan(const Comparison& comparison, Doubles totals) const = 0;
  [[nodiscard]] virtual double result(const double* totals) const = 0;
  // Whether more thresholds could change the result by much.
  [[nodiscard]] virtual bool is_coarse(const double* /*totals*/) const { return false; }
};

// The kind "accuracy" becomes the one that suits the output's width and its targets. With an
// `activation`, the metric sees the output through it.
std::unique_ptr<Metric> make_metric(const Config& config, Index columns, bool sparse_targets);

// Those that count true and false positives at thresholds: precision, recall and AUC.
std::unique_ptr<Metric> make_confusion_metric(const Config& config, Index columns,
                                              bool sparse_targets);

// One whose `program` gives what a batch adds to its totals, and whose `result` is a program of
// them.
std::unique_ptr<Metric> make_totals_metric(const Config& config);

}  // namespace minnow
