// A network with what compile() adds to it, and the plans that they make.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "nn/custom_step.h"

namespace minnow {

// All that a plan depends on, besides the model.
//
// A batch that does not fit is run in parts, each with fewer `rows` than `batch_rows`. A part of no
// rows then ends the step: it adds the weights' penalties, and updates them.
struct BatchKind {
  Mode mode;
  Index rows;
  bool weighted = false;
  Index batch_rows = rows;
  std::vector<Index> stretches = {};  // as Network gives them
  bool weighs_steps = false;          // rather than whole samples

  bool operator==(const BatchKind& other) const {
    return std::tie(mode, rows, weighted, batch_rows, stretches, weighs_steps) ==
           std::tie(other.mode, other.rows, other.weighted, other.batch_rows, other.stretches,
                    other.weighs_steps);
  }
};

struct Model {
  std::string name;
  Network network;
  std::optional<Objective> objective = {};  // to evaluate or train
  std::optional<Optimizer> optimizer = {};  // to train
  // For a model that runs one small batch again and again, where planning would take longest.
  std::optional<std::pair<BatchKind, Plan>> planned = {};
  std::optional<CustomStep> train_step = {}, test_step = {};

  // Null if the mode has the usual step.
  [[nodiscard]] const CustomStep* step_for(Mode mode) const;
  // Those of the optimizer that updates the weight, if there is one.
  [[nodiscard]] const std::vector<Slot>& slots_of(const Weight& weight) const;
  // The doubles in the totals region.
  [[nodiscard]] Index total_count() const;
};

// The most that the model has the parts for.
inline Mode fullest_mode(const Model& model) {
  if (model.optimizer) return Mode::train;
  return model.objective ? Mode::evaluate : Mode::predict;
}

Plan make_plan(const Model& model, const BatchKind& kind);

double multiplications_in(const Plan& plan);

struct RegionSize {
  Region region;
  const char* kind;  // for the pool's ledger
  std::size_t bytes;
};

// The memory that all of a model's plans share.
std::vector<RegionSize> persistent_regions(const Model& model);
// All the memory that running `plan` takes.
std::vector<RegionSize> all_regions(const Model& model, const Plan& plan);

}  // namespace minnow
