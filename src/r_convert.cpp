#include "r_convert.h"

#include <cstring>

#include "core/cgroups.h"

namespace minnow::r {
namespace {

template <class Convert>
auto map_list(SEXP list, const Convert& convert) {
  if (TYPEOF(list) != VECSXP) reject("A part of the model is missing or invalid.");
  std::vector<decltype(convert(list))> items;
  for (R_xlen_t i = 0; i < Rf_xlength(list); ++i) items.push_back(convert(VECTOR_ELT(list, i)));
  return items;
}

std::vector<double> to_numbers(SEXP values) {
  const R_xlen_t count = Rf_xlength(values);
  if (TYPEOF(values) == REALSXP) return {REAL(values), REAL(values) + count};
  if (TYPEOF(values) == INTSXP || TYPEOF(values) == LGLSXP) {
    return {INTEGER(values), INTEGER(values) + count};
  }
  if (count != 0) reject("A setting of the model is not a number.");
  return {};
}

std::string to_text(SEXP text) {
  if (TYPEOF(text) != STRSXP || Rf_xlength(text) != 1) reject("A name is missing or invalid.");
  return Rf_translateCharUTF8(STRING_ELT(text, 0));
}

bool to_flag(SEXP flag) { return Rf_asLogical(flag) == 1; }

Graph to_graph(SEXP graph) {
  const auto to_node = [](SEXP node) {
    SEXP training = field(node, "training");
    return Graph::Node{to_index(field(node, "layer")), to_indices(field(node, "inputs")),
                       Rf_isNull(training) ? std::nullopt : std::optional(to_flag(training))};
  };
  const auto to_open_axis = [](SEXP open) {
    return Graph::OpenAxis{to_index(field(open, "input")), to_index(field(open, "axis"))};
  };
  return {map_list(field(graph, "inputs"), to_indices), map_list(field(graph, "layers"), to_layer),
          map_list(field(graph, "nodes"), to_node), to_indices(field(graph, "outputs")),
          map_list(field(graph, "open_axes"), to_open_axis)};
}

HeadSpec to_head(SEXP head) {
  const auto to_metric = [](SEXP metric) {
    return MetricSpec{to_text(field(metric, "name")), to_config(field(metric, "config")),
                      to_flag(field(metric, "weighted"))};
  };
  return {to_text(field(head, "loss_name")), to_config(field(head, "loss")),
          Config{{"loss_weight", to_numbers(field(head, "loss_weight"))}}.number("loss_weight"),
          map_list(field(head, "metrics"), to_metric)};
}

}  // namespace

SEXP field(SEXP list, const char* name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; TYPEOF(list) == VECSXP && i < Rf_xlength(names); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

Index to_index(SEXP number) { return Config{{"count", to_numbers(number)}}.integer("count"); }

Shape to_indices(SEXP numbers) { return Config{{"shape", to_numbers(numbers)}}.integers("shape"); }

Config to_config(SEXP list) {
  Config config;
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; TYPEOF(list) == VECSXP && i < Rf_xlength(list); ++i) {
    const char* name = Rf_isNull(names) ? "" : CHAR(STRING_ELT(names, i));
    SEXP value = VECTOR_ELT(list, i);
    switch (TYPEOF(value)) {
      // A definition in R stays there.
      case ENVSXP:
      case NILSXP: break;
      case VECSXP: config.add(name, to_config(value)); break;
      case STRSXP: config.add(name, to_text(value)); break;
      default: config.add(name, to_numbers(value));
    }
  }
  return config;
}

LayerSpec to_layer(SEXP layer) {
  SEXP built_on = field(layer, "built_on");
  return {to_text(field(layer, "kind")),
          to_text(field(layer, "name")),
          to_config(field(layer, "config")),
          to_flag(field(layer, "trainable")),
          to_indices(field(layer, "borrowed")),
          Rf_isNull(built_on) ? std::vector<Shape>{} : map_list(built_on, to_indices)};
}

Model to_model(SEXP spec) {
  const auto seed = static_cast<Key>(to_index(field(spec, "seed")));
  Model model{to_text(field(spec, "name")), Network(to_graph(field(spec, "graph")), seed)};
  if (SEXP heads = field(spec, "heads"); !Rf_isNull(heads)) {
    model.objective.emplace(map_list(heads, to_head), model.network.output_shapes());
  }
  if (SEXP optimizer = field(spec, "optimizer"); !Rf_isNull(optimizer)) {
    model.optimizer.emplace(to_config(optimizer));
  }
  if (SEXP step = field(spec, "train_step"); !Rf_isNull(step))
    model.train_step.emplace(to_config(step));
  if (SEXP step = field(spec, "test_step"); !Rf_isNull(step))
    model.test_step.emplace(to_config(step));
  return model;
}

Column to_column(SEXP values) {
  if (TYPEOF(values) == REALSXP) return {REAL(values)};
  if (TYPEOF(values) != INTSXP && TYPEOF(values) != LGLSXP) reject("The data are not numbers.");
  return {nullptr, INTEGER(values)};
}

std::shared_ptr<const Table> to_table(SEXP table) { return with_values(table, R_NilValue); }

std::shared_ptr<const Table> with_values(SEXP table, SEXP others) {
  const Index rows = to_index(field(table, "rows"));
  if (SEXP starts = field(table, "starts"); !Rf_isNull(starts)) {
    SEXP values = field(table, "values");
    SEXP row_numbers = field(table, "row_numbers");
    if (Rf_xlength(values) != Rf_xlength(row_numbers)) reject("The sparse matrix is malformed.");
    return make_sparse_table({INTEGER(starts), INTEGER(row_numbers), REAL(values), rows,
                              Rf_xlength(starts) - 1, Rf_xlength(values)});
  }
  std::vector<Column> columns;
  SEXP parts = field(table, "parts");
  for (R_xlen_t i = 0; i < Rf_xlength(parts); ++i) {
    SEXP part = VECTOR_ELT(parts, i);
    SEXP values = Rf_isNull(others) ? field(part, "values") : VECTOR_ELT(others, i);
    const Shape shape = to_indices(field(part, "shape"));
    if (Rf_xlength(values) != rows * element_count(shape)) reject("The data are malformed.");
    Column array = to_column(values);
    array.levels = to_index(field(part, "levels"));
    const std::vector<Column> more = array_columns(array, rows, shape);
    columns.insert(columns.end(), more.begin(), more.end());
  }
  SEXP window = field(table, "window");
  if (Rf_isNull(window)) return make_dense_table(std::move(columns), rows);
  return make_window_table(columns, rows, to_index(field(window, "steps")),
                           to_index(field(window, "spacing")));
}

Tables to_tables(SEXP tables) { return Rf_isNull(tables) ? Tables{} : map_list(tables, to_table); }

Logs to_logs(SEXP numbers) {
  Logs logs;
  SEXP names = Rf_getAttrib(numbers, R_NamesSymbol);
  const std::vector<double> values = to_numbers(numbers);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    logs.emplace_back(Rf_translateCharUTF8(STRING_ELT(names, i)), values.data()[i]);
  }
  return logs;
}

const float* to_floats(SEXP bytes, Index count) {
  if (TYPEOF(bytes) != RAWSXP ||
      static_cast<std::size_t>(XLENGTH(bytes)) != bytes_of<float>(count)) {
    reject("A stored weight does not have the size that its layer needs.");
  }
  return reinterpret_cast<const float*>(RAW(bytes));
}

// R reports a failed allocation by a long jump, which must not skip destructors.
Rcpp::RawVector new_floats(Index count) {
  Rcpp::RawVector bytes =
      Rcpp::unwindProtect([count] { return Rf_allocVector(RAWSXP, count * 4); });
  platform::require_cgroup_room(bytes_of<float>(count));
  return bytes;
}

float* floats_in(const Rcpp::RawVector& bytes) { return reinterpret_cast<float*>(RAW(bytes)); }

Rcpp::NumericVector from_logs(const Logs& logs) {
  Rcpp::NumericVector values(length(logs));
  const Rcpp::CharacterVector names(length(logs));
  for (R_xlen_t i = 0; i < values.size(); ++i) {
    SET_STRING_ELT(names, i, Rf_mkCharCE(logs.data()[i].first.c_str(), CE_UTF8));
    values[i] = logs.data()[i].second;
  }
  values.names() = names;
  return values;
}

Rcpp::NumericVector from_row_major(const float* values, const Shape& shape) {
  const Index rows = shape[0];
  const Shape sample(shape.begin() + 1, shape.end());
  const Index width = element_count(sample);
  Rcpp::NumericVector array =
      Rcpp::unwindProtect([&] { return Rf_allocVector(REALSXP, rows * width); });
  platform::require_cgroup_room(bytes_of<double>(rows * width));
  double* start = REAL(array);
  const std::vector<Column> columns = array_columns({start}, rows, sample);
  constexpr Index kBlock = 128;
  for (Index first = 0; first < rows; first += kBlock) {
    for (Index j = 0; j < width; ++j) {
      double* to = start + (columns.data()[j].doubles - start);
      for (Index i = first; i < std::min(rows, first + kBlock); ++i) to[i] = values[i * width + j];
    }
  }
  array.attr("dim") = Rcpp::IntegerVector(shape.begin(), shape.end());
  return array;
}

// Rcpp::checkUserInterrupt() would turn the error of a time limit into an interrupt.
void check_interrupt() {
  Rcpp::unwindProtect([] {
    R_CheckUserInterrupt();
    return R_NilValue;
  });
}

const char* kind_name(ErrorKind kind) {
  const char* const names[] = {"input", "device", "oom", "diverged", "file"};
  return names[static_cast<int>(kind)];
}

void signal_error(const Error& error) {
  const Rcpp::Function raise("abort_engine", Rcpp::Environment::namespace_env("minnow"));
  raise(kind_name(error.kind()), Rcpp::String(error.what(), CE_UTF8));
  throw error;
}

}  // namespace minnow::r
