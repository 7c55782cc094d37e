// Calls that need no device: shapes, first weights, conversions and passes over data.
#include <numeric>

#include "data/scan.h"
#include "nn/initializer.h"
#include "r_convert.h"

using namespace minnow;
using namespace minnow::r;

namespace {

Signature signature_of(SEXP layer, const Rcpp::List& shapes) {
  std::vector<Shape> inputs;
  for (SEXP shape : shapes) inputs.push_back(to_indices(shape));
  return infer_signature(to_layer(layer), inputs);
}

Rcpp::IntegerVector from_shape(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_infer(SEXP layer, Rcpp::List shapes) {
  return guarded([&] {
    const Signature signature = signature_of(layer, shapes);
    Rcpp::List weights;
    for (const WeightSpec& weight : signature.weights) {
      weights.push_back(Rcpp::List::create(Rcpp::Named("shape") = from_shape(weight.shape),
                                           Rcpp::Named("learned") = weight.learned),
                        weight.name);
    }
    Rcpp::List outputs;
    for (const Shape& output : signature.outputs) outputs.push_back(from_shape(output));
    return Rcpp::List::create(Rcpp::Named("outputs") = outputs, Rcpp::Named("weights") = weights);
  });
}

// `place` tells the layers of one seed apart.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_initialize(SEXP layer, Rcpp::List shapes, double seed, double place) {
  return guarded([&] {
    const Key key =
        derive_key(static_cast<Key>(seed), Purpose::weights, static_cast<std::uint64_t>(place));
    Rcpp::List weights;
    for (const WeightSpec& weight : signature_of(layer, shapes).weights) {
      const Rcpp::RawVector bytes = new_floats(element_count(weight.shape));
      initialize(weight.initializer, weight.shape,
                 random_bits(key, static_cast<std::uint64_t>(weights.size())), floats_in(bytes),
                 check_interrupt);
      weights.push_back(bytes, weight.name);
    }
    return weights;
  });
}

// Raises the error that opening `spec` would, and takes no memory for it.
// [[Rcpp::export(rng = false)]]
void engine_check(SEXP spec) {
  guarded([&] { to_model(spec); });
}

// [[Rcpp::export(rng = false)]]
std::vector<std::vector<double>> engine_output_shapes(SEXP spec) {
  return guarded([&] {
    std::vector<std::vector<double>> shapes;
    for (const Shape& shape : to_model(spec).network.output_shapes()) {
      shapes.emplace_back(shape.begin(), shape.end());
    }
    return shapes;
  });
}

// [[Rcpp::export(rng = false)]]
double engine_scheduled_rate(SEXP schedule, double updates) {
  return guarded([&] { return make_schedule(to_config(schedule))(updates); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_decode(SEXP bytes, SEXP dimensions) {
  return guarded([&] {
    const Shape shape = to_indices(dimensions);
    return from_row_major(to_floats(bytes, element_count(shape)), shape);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RawVector engine_encode(SEXP table) {
  return guarded([&] {
    const auto source = to_tables(Rcpp::List::create(table))[0];
    std::vector<std::int32_t> rows(static_cast<std::size_t>(source->rows()));
    std::iota(rows.begin(), rows.end(), 0);
    Rcpp::RawVector bytes = new_floats(source->rows() * source->width());
    source->read(rows.data(), source->rows(), floats_in(bytes));
    return bytes;
  });
}

// The row and column, from 1, of the first value that is not a finite float, or nothing.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_find_unusable(SEXP values, double rows, int threads) {
  return guarded([&] {
    const auto count = static_cast<Index>(rows);
    const auto cell = find_unusable(to_column(values), count,
                                    count == 0 ? 0 : Rf_xlength(values) / count, threads);
    return from_logs(cell ? Logs{{"row", cell->row + 1}, {"column", cell->column + 1}} : Logs{});
  });
}

// `moments` holds `count`, `mean` and `squared_deviations`. Returns them with `table` added.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_add_moments(SEXP table, SEXP moments) {
  return guarded([&] {
    const Config given = to_config(moments);
    Moments sums{given.number("count"), given.numbers("mean"), given.numbers("squared_deviations")};
    add_moments(*to_tables(Rcpp::List::create(table))[0], sums, check_interrupt);
    return Rcpp::List::create(Rcpp::Named("count") = sums.count, Rcpp::Named("mean") = sums.mean,
                              Rcpp::Named("squared_deviations") = sums.squared_deviations);
  });
}

// A number for each of `rows`, which count from 1. Rows with equal values have equal numbers.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_hash_rows(SEXP tables, std::vector<int> rows) {
  return guarded([&] {
    for (int& row : rows) --row;
    std::vector<double> numbers;
    numbers.reserve(rows.size());
    for (const std::uint64_t hash : hash_rows(to_tables(tables), rows, check_interrupt)) {
      numbers.push_back(static_cast<double>(hash >> 11U));
    }
    return numbers;
  });
}
