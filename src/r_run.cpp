// A run: one call of fit(), evaluate() or predict(), from opening a model on a device to closing
// it.
#include "cpu/cpu_device.h"
#include "r_callbacks.h"
#include "r_devices.h"
#include "r_images.h"
#include "r_training.h"
#include "train/fused_executor.h"

using namespace minnow;
using namespace minnow::r;

namespace {

class Run final : public Session {
 public:
  // The first of `sources` is for the model's own mode. A second validates.
  Run(SEXP spec, SEXP device, const Rcpp::List& sources, const Rcpp::Function& on_split)
      : described_sources_(sources),
        threads_(static_cast<int>(to_index(field(device, "threads")))),
        seed_(static_cast<Key>(to_index(field(spec, "seed")))),
        device_(to_device(device)),
        model_(std::make_shared<const Model>(to_model(spec))) {
    std::vector<Feed> feeds;
    for (SEXP source : sources) {
      const Mode mode = feeds.empty() ? fullest_mode(*model_) : Mode::evaluate;
      feeds.push_back({mode, sources_.emplace_back(to_source(source)).get()});
    }
    executor_ = make_executor(*device_, model_, feeds);
    executor_->on_split = [on_split](Index rows, Index part_rows) {
      on_split(static_cast<double>(rows), static_cast<double>(part_rows));
    };
  }

  Executor& executor() override { return *executor_; }
  BatchSource& source() { return *sources_.at(0); }
  BatchSource* validation() { return sources_.size() > 1 ? sources_[1].get() : nullptr; }
  [[nodiscard]] const Trainer* trainer() const override { return trainer_ ? &*trainer_ : nullptr; }
  [[nodiscard]] const Callback& callback(std::size_t index) const override {
    return *callbacks_.at(index);
  }

  Trainer& start(const Rcpp::List& specs) {
    for (SEXP spec : specs) callbacks_.push_back(to_callback(spec, model_->network));
    callbacks_.push_back(make_interrupt_check());
    std::vector<Callback*> listeners;
    for (const auto& owned : callbacks_) listeners.push_back(owned.get());
    return trainer_.emplace(*executor_, listeners);
  }

 private:
  std::unique_ptr<BatchSource> to_source(SEXP spec) {
    if (SEXP generator = field(spec, "generator"); !Rf_isNull(generator)) {
      // `batch` keeps the memory that the tables borrow.
      return make_generator_source(
          *device_, [next = Rcpp::Function(generator), batch = Rcpp::RObject()]() mutable {
            batch = next();
            return to_tables(batch);
          });
    }
    if (!Rf_isNull(field(spec, "images"))) {
      if (!budget_) {
        const auto bytes = static_cast<std::size_t>(to_index(field(spec, "cache_bytes")));
        budget_ = std::make_shared<CacheBudget>(CacheBudget{cpu_pool(), bytes});
      }
      ImageOptions options;
      options.budget = budget_;
      options.owner = model_->name;
      return to_image_source(*device_, spec, seed_, std::move(options));
    }
    Rows rows = tables_.to_rows(spec, seed_, model_->name);
    rows.options.threads = threads_;
    rows.options.store = store_;
    return make_table_source(*device_, std::move(rows.tables), std::move(rows.options));
  }

  Rcpp::List described_sources_;  // whose memory the sources borrow
  int threads_;
  Key seed_;
  std::unique_ptr<Device> device_;
  std::shared_ptr<const Model> model_;
  TableCache tables_;
  std::shared_ptr<TableStore> store_ = std::make_shared<TableStore>();
  std::shared_ptr<CacheBudget> budget_;
  std::vector<std::unique_ptr<BatchSource>> sources_;
  std::unique_ptr<Executor> executor_;
  std::vector<std::unique_ptr<Callback>> callbacks_;
  std::optional<Trainer> trainer_;
};

Session& session_of(SEXP handle) { return *Rcpp::XPtr<Session>(handle).checked_get(); }

Run& run_of(SEXP handle) { return dynamic_cast<Run&>(session_of(handle)); }

const std::vector<Logs>& history_of(SEXP handle) {
  static const std::vector<Logs> none;
  const Trainer* trainer = session_of(handle).trainer();
  return trainer != nullptr ? trainer->history() : none;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP engine_open(SEXP spec, SEXP device, Rcpp::List sources, Rcpp::Function on_split) {
  return guarded([&] { return Rcpp::XPtr<Session>(new Run(spec, device, sources, on_split)); });
}

// [[Rcpp::export(rng = false)]]
void engine_close(SEXP handle) { Rcpp::XPtr<Session>(handle).release(); }

// [[Rcpp::export(rng = false)]]
double engine_epochs(SEXP handle) { return static_cast<double>(history_of(handle).size()); }

// [[Rcpp::export(rng = false)]]
void engine_write(SEXP handle, Rcpp::List weights, Rcpp::List slots) {
  guarded([&] {
    Executor& executor = session_of(handle).executor();
    write_state(executor.model(), weights, slots,
                [&](const Weight& weight, Region region, const float* values) {
                  executor.write(weight, region, values);
                });
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_read(SEXP handle) {
  return guarded([&] {
    Executor& executor = session_of(handle).executor();
    return read_state(executor.model(), [&](const Weight& weight, Region region, float* values) {
      executor.read(weight, region, values);
    });
  });
}

// [[Rcpp::export(rng = false)]]
void engine_set_progress(SEXP handle, SEXP progress) {
  guarded([&] { session_of(handle).executor().progress() = to_progress(progress); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_progress(SEXP handle) {
  return guarded([&] {
    Executor& executor = session_of(handle).executor();
    executor.settle();
    return from_progress(executor.progress());
  });
}

// [[Rcpp::export(rng = false)]]
void engine_fit(SEXP handle, SEXP settings, Rcpp::List callbacks) {
  guarded([&] {
    Run& run = run_of(handle);
    run.start(callbacks).fit(run.source(), run.validation(), to_fit_options(settings));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_history(SEXP handle) { return from_history(history_of(handle)); }

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_timing(SEXP handle) {
  const Trainer* trainer = session_of(handle).trainer();
  return from_timing(trainer != nullptr ? trainer->timing() : Timing{});
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_monitor_state(SEXP handle, int index) {
  const Callback& callback = session_of(handle).callback(static_cast<std::size_t>(index));
  return from_monitor_state(dynamic_cast<const Monitor&>(callback).state);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_evaluate(SEXP handle, SEXP steps, Rcpp::List callbacks) {
  return guarded([&] {
    Run& run = run_of(handle);
    return from_logs(run.start(callbacks).evaluate(run.source(), to_index(steps)));
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> engine_coarse_metrics(SEXP handle) {
  return guarded([&] { return run_of(handle).executor().coarse_metrics(); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_predict(SEXP handle, SEXP steps, Rcpp::List callbacks) {
  return guarded([&] {
    Run& run = run_of(handle);
    return predict_arrays(run.start(callbacks), run.executor().model(), run.source(),
                          to_index(steps));
  });
}
