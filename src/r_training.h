// What a run and a fleet both take from R and give back: data, options, weights and histories.
#pragma once

#include "r_convert.h"
#include "train/trial.h"

namespace minnow::r {

// Gives one Table for one R object, so that sources share its copy on the device. It keeps alive
// the memory that the tables borrow.
class TableCache {
 public:
  Rows to_rows(SEXP source, Key seed, const std::string& owner);

 private:
  std::map<SEXP, std::pair<Rcpp::RObject, std::shared_ptr<const Table>>> known_;
};

// A model on a device, as R's callbacks read and change it: that of a run, or a fleet's trial.
class Session {
 public:
  virtual ~Session() = default;

  virtual Executor& executor() = 0;
  // Null until it has started.
  [[nodiscard]] virtual const Trainer* trainer() const = 0;
  [[nodiscard]] virtual const Callback& callback(std::size_t index) const = 0;
};

FitOptions to_fit_options(SEXP settings);
Progress to_progress(SEXP progress);
Rcpp::NumericVector from_progress(const Progress& progress);

Rcpp::NumericVector from_timing(const Timing& timing);
// A numeric vector for each metric, with NA in the epochs that lack it.
Rcpp::List from_history(const std::vector<Logs>& history);

using WeightWriter = std::function<void(const Weight&, Region, const float*)>;
using WeightReader = std::function<void(const Weight&, Region, float*)>;

// `weights` has a raw vector for each weight, and `slots` a named list of them, or NULL.
void write_state(const Model& model, SEXP weights, SEXP slots, const WeightWriter& write);
// A list of such `weights` and `slots`.
Rcpp::List read_state(const Model& model, const WeightReader& read);

// An array for each output.
Rcpp::List predict_arrays(Trainer& trainer, const Model& model, BatchSource& source, Index steps);

}  // namespace minnow::r
