// Conversions between R's values and the engine's.
#pragma once

#include <Rcpp.h>

#include <new>

#include "data/table.h"
#include "nn/model.h"

namespace minnow::r {

// The element of a list with this name, or NULL.
SEXP field(SEXP list, const char* name);

Index to_index(SEXP number);
Shape to_indices(SEXP numbers);
Config to_config(SEXP list);
LayerSpec to_layer(SEXP layer);
Model to_model(SEXP spec);
Column to_column(SEXP values);
// The tables borrow R's memory.
std::shared_ptr<const Table> to_table(SEXP table);
// `others` has values for each part, in place of its own.
std::shared_ptr<const Table> with_values(SEXP table, SEXP others);
Tables to_tables(SEXP tables);
Logs to_logs(SEXP numbers);

// Rejects anything but a raw vector of `count` floats.
const float* to_floats(SEXP bytes, Index count);
Rcpp::RawVector new_floats(Index count);
float* floats_in(const Rcpp::RawVector& bytes);

Rcpp::NumericVector from_logs(const Logs& logs);
// An R array with the values of a row-major one.
Rcpp::NumericVector from_row_major(const float* values, const Shape& shape);

void check_interrupt();

const char* kind_name(ErrorKind kind);
[[noreturn]] void signal_error(const Error& error);

// Runs `body`, and raises the engine's errors as classed R conditions.
template <class Body>
auto guarded(const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    signal_error(error);
  } catch (const std::bad_alloc&) {
    signal_error({ErrorKind::out_of_memory, "The computer has run out of memory."});
  }
}

}  // namespace minnow::r
