// A step of training or evaluation that is one program, with its own gradients, updates and
// metrics.
#pragma once

#include "nn/objective.h"
#include "nn/optimizer.h"

namespace minnow {

class CustomStep {
 public:
  explicit CustomStep(const Config& config);

  // The optimizer that updates a weight, by its number. Null for the model's own.
  [[nodiscard]] const Optimizer* optimizer_of(Index weight) const;
  // Of the update that an op::Update is part of, given the model's optimizer and its progress.
  [[nodiscard]] Step step(Index update, const Optimizer& own, Progress progress) const;

  [[nodiscard]] Index total_count() const { return total_count_; }
  [[nodiscard]] Logs read(const std::vector<double>& totals) const;

  // Adds all fields to the tape. `own` is needed to train. Returns Plan::update_numbers.
  std::vector<Index> plan(Tape& tape, const Network& network, const Optimizer* own,
                          const std::vector<Index>& extents) const;

 private:
  struct Logged {
    std::string name;
    std::unique_ptr<Metric> metric;
    Index first_total;
  };
  struct Other {
    Optimizer optimizer;
    double learning_rate;
    std::vector<Index> weights;
  };

  void update_metric(const Config& instruction, const std::vector<Tensor>& inputs) const;
  std::size_t update(const Config& instruction, const std::vector<Tensor>& gradients,
                     const Network& network, const Optimizer& own) const;

  Program program_;
  std::vector<Index> borrowed_;  // the numbers of the weights that the program reads
  std::vector<Shape> fields_;    // after the inputs. An axis of 0 is the first input's.
  std::vector<Logged> metrics_;
  std::vector<Other> others_;
  std::vector<Index> updaters_;  // the optimizer of each update: 0 is the model's, then the others
  Index total_count_ = 0;
};

}  // namespace minnow
