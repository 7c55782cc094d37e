// What compile() asks of the outputs: a loss for each, and metrics.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nn/metric.h"
#include "nn/network.h"

namespace minnow {

// Named metrics, with the loss first.
using Logs = std::vector<std::pair<std::string, double>>;

struct MetricSpec {
  std::string name;
  Config config;
  bool weighted = false;
};

// For one output.
struct HeadSpec {
  std::string loss_name;  // in the logs, when there are several outputs
  Config loss;
  double loss_weight = 1;
  std::vector<MetricSpec> metrics = {};
};

// Adds a term to the loss, and returns the seed of its gradient.
Seed plan_penalty(const Penalty& penalty);

class Objective {
 public:
  Objective(const std::vector<HeadSpec>& heads, const std::vector<Shape>& outputs);

  // There are none if the layers add all of the loss.
  [[nodiscard]] Index target_count() const { return length(heads_); }
  // The doubles in the totals region.
  [[nodiscard]] Index total_count() const { return total_count_; }

  // Adds a field to the tape for each target, and then if `weighted`, one for each output's sample
  // weights, or those of their steps. Returns the seeds of the gradient.
  std::vector<Seed> plan(Tape& tape, const ForwardPass& pass, bool weighted,
                         bool weighs_steps) const;

  // The metrics of a pass over `rows` samples. If a loss has the flag `logs_penalty`, they end
  // with ".penalty", the regularizers' part of the loss.
  [[nodiscard]] Logs read(const std::vector<double>& totals, Index rows) const;
  // The names of those that had too few thresholds.
  [[nodiscard]] std::vector<std::string> coarse_metrics(const std::vector<double>& totals) const;

 private:
  struct HeadMetric {
    std::string name;
    std::unique_ptr<Metric> metric;
    bool weighted;
    Index first_total;
  };
  struct Head {
    std::string loss_name;
    Loss loss;
    bool sums;  // rather than averages
    double loss_weight;
    Index first_total;
    std::vector<HeadMetric> metrics;
    std::optional<double> ignored_class = {};
  };

  Index claim_totals(Index count) { return std::exchange(total_count_, total_count_ + count); }

  std::vector<Head> heads_;
  bool logs_penalty_ = false;
  Index total_count_ = 2;  // the penalties come first
};

}  // namespace minnow
