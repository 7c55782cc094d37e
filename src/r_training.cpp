#include "r_training.h"

#include <algorithm>

#include "core/cgroups.h"

namespace minnow::r {

Rows TableCache::to_rows(SEXP source, Key seed, const std::string& owner) {
  Rows rows;
  for (SEXP table : Rcpp::List(field(source, "tables"))) {
    auto& known = known_[table];
    if (!known.second) known = {table, to_table(table)};
    rows.tables.push_back(known.second);
  }
  const Config settings = to_config(field(source, "settings"));
  if (settings.has("seed")) seed = static_cast<Key>(settings.integer("seed"));
  rows.options = {settings.integer("first_row"),
                  settings.integer("rows"),
                  settings.integer("batch_size"),
                  settings.flag("shuffle") ? std::optional<Key>(seed) : std::nullopt,
                  1,
                  owner};
  if (SEXP listed = field(source, "listed"); !Rf_isNull(listed)) {
    for (const int row : Rcpp::IntegerVector(listed)) rows.options.listed_rows.push_back(row - 1);
  }
  return rows;
}

FitOptions to_fit_options(SEXP settings) {
  const Config config = to_config(settings);
  const std::vector<Index> listed = config.integers("validation_freq");
  // One number is a period, and several are the epochs themselves, counted from 1.
  const auto validates = [listed](Index epoch) {
    return listed.size() == 1 ? (epoch + 1) % listed[0] == 0
                              : std::count(listed.begin(), listed.end(), epoch + 1) > 0;
  };
  FitOptions options{config.integer("first_epoch"), config.integer("epochs"),
                     config.integer("steps_per_epoch"), config.integer("validation_steps"),
                     validates};
  if (config.has("pause_epoch")) options.pause_epoch = config.integer("pause_epoch");
  options.resumes = config.has("resumes") && config.flag("resumes");
  return options;
}

Progress to_progress(SEXP progress) {
  const Config config = to_config(progress);
  return {static_cast<std::uint64_t>(config.integer("steps")),
          static_cast<std::uint64_t>(config.integer("updates")), config.number("learning_rate")};
}

Rcpp::NumericVector from_progress(const Progress& progress) {
  return from_logs({{"steps", progress.steps},
                    {"updates", progress.updates},
                    {"learning_rate", progress.learning_rate}});
}

Rcpp::NumericVector from_timing(const Timing& timing) {
  return from_logs(
      {{"data", timing.data}, {"compute", timing.compute}, {"callbacks", timing.callbacks}});
}

Rcpp::List from_history(const std::vector<Logs>& history) {
  Logs names;
  std::vector<std::vector<double>> columns;
  for (std::size_t epoch = 0; epoch < history.size(); ++epoch) {
    for (const auto& metric : history[epoch]) {
      std::size_t place = 0;
      while (place < names.size() && names[place].first != metric.first) ++place;
      if (place == names.size()) {
        names.push_back(metric);
        columns.emplace_back(history.size(), NA_REAL);
      }
      columns[place][epoch] = metric.second;
    }
  }
  Rcpp::List metrics = Rcpp::wrap(columns);
  metrics.names() = from_logs(names).names();
  return metrics;
}

void write_state(const Model& model, SEXP weights, SEXP slots, const WeightWriter& write) {
  const Index count = length(model.network.weights());
  if (Rf_xlength(weights) != count || Rf_xlength(slots) != count) {
    reject("The model does not have the weights that its layers need.");
  }
  for (Index i = 0; i < count; ++i) {
    const Weight& weight = model.network.weights().data()[i];
    write(weight, Region::weights, to_floats(VECTOR_ELT(weights, i), weight.count));
    for (const Slot& slot : model.slots_of(weight)) {
      SEXP values = field(VECTOR_ELT(slots, i), slot.name.c_str());
      if (Rf_isNull(values)) continue;
      write(weight, slot_region(slot.number), to_floats(values, weight.count));
    }
  }
}

Rcpp::List read_state(const Model& model, const WeightReader& read) {
  Rcpp::List weights(length(model.network.weights()));
  Rcpp::List slots(weights.size());
  for (R_xlen_t i = 0; i < weights.size(); ++i) {
    const Weight& weight = model.network.weights().data()[i];
    const auto bytes_in = [&](Region region) {
      Rcpp::RawVector bytes = new_floats(weight.count);
      read(weight, region, floats_in(bytes));
      return bytes;
    };
    weights[i] = bytes_in(Region::weights);
    if (!weight.trained) continue;
    Rcpp::List named;
    for (const Slot& slot : model.slots_of(weight))
      named.push_back(bytes_in(slot_region(slot.number)), slot.name);
    slots[i] = named;
  }
  return Rcpp::List::create(Rcpp::Named("weights") = weights, Rcpp::Named("slots") = slots);
}

Rcpp::List predict_arrays(Trainer& trainer, const Model& model, BatchSource& source, Index steps) {
  std::vector<Shape> shapes = model.network.output_shapes();
  std::vector<std::vector<float>> predictions(shapes.size());
  const auto keep = [&](std::size_t output, const float* values, Index rows) {
    std::vector<float>& kept = predictions[output];
    const Index count = rows * element_count(shapes[output]);
    if (kept.size() + static_cast<std::size_t>(count) > kept.capacity()) {
      // They will take twice the room as doubles.
      platform::require_cgroup_room(bytes_of<double>(length(kept) + count));
    }
    kept.insert(kept.end(), values, values + count);
  };
  trainer.predict(source, steps, keep);
  Rcpp::List arrays(length(shapes));
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    shapes[i].insert(shapes[i].begin(), length(predictions[i]) / element_count(shapes[i]));
    arrays[static_cast<R_xlen_t>(i)] = from_row_major(predictions[i].data(), shapes[i]);
    predictions[i] = {};
  }
  return arrays;
}

}  // namespace minnow::r
