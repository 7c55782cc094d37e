// Small predictions that repeat an earlier one with other values: see R/fit-predict-cache.R.
#include "cpu/cpu_device.h"
#include "data/scan.h"
#include "r_training.h"
#include "train/plan_executor.h"

using namespace minnow;
using namespace minnow::r;

using SharedModel = std::shared_ptr<Model>;

// rlang has weak references, but takes longer to load than a first prediction.
// [[Rcpp::export(rng = false)]]
SEXP engine_weak_reference(SEXP key, SEXP value) {
  return R_MakeWeakRef(key, value, R_NilValue, TRUE);
}

// R keeps a value for as long as its key lives, even if the reference is dropped.
// [[Rcpp::export(rng = false)]]
void engine_weak_release(SEXP reference) { R_RunWeakRefFinalizer(reference); }

// [[Rcpp::export(rng = false)]]
SEXP engine_weak_value(SEXP reference, SEXP key) {
  const bool matches = !Rf_isNull(reference) && R_WeakRefKey(reference) == key;
  return matches ? R_WeakRefValue(reference) : R_NilValue;
}

// It holds the graph and a plan, and no memory of any pool.
// [[Rcpp::export(rng = false)]]
SEXP engine_network(SEXP spec) {
  return guarded([&] {
    return Rcpp::XPtr<SharedModel>(new SharedModel(std::make_shared<Model>(to_model(spec))));
  });
}

// `values` take the place of those in the parts of `table`. Gives NULL if one of
// them can't be used.
// [[Rcpp::export(rng = false)]]
SEXP engine_predict_again(SEXP network, SEXP weights, SEXP table, Rcpp::List values,
                          std::string simd) {
  return guarded([&]() -> SEXP {
    const Index rows = to_index(field(table, "rows"));
    for (SEXP part : values) {
      if (find_unusable(to_column(part), rows, Rf_xlength(part) / rows, 1)) return R_NilValue;
    }
    const auto device = make_cpu_device(1, simd);
    cpu_pool().set_growth(true);
    cpu_pool().set_limit(Pool::kNoLimit);
    const SharedModel model = *Rcpp::XPtr<SharedModel>(network);
    PlanExecutor executor(*device, model);
    write_state(executor.model(), weights, Rcpp::List(Rf_xlength(weights)),
                [&](const Weight& weight, Region region, const float* floats) {
                  executor.write(weight, region, floats);
                });
    const auto batches = make_table_source(*device, {with_values(table, values)}, {0, rows, rows});
    if (!model->planned) {
      const BatchKind kind = kind_of(*model, {Mode::predict, batches.get()}, rows);
      model->planned = {kind, make_plan(*model, kind)};
    }
    Trainer trainer(executor, {});
    return predict_arrays(trainer, executor.model(), *batches, 0);
  });
}
