// What tracing in R asks of the engine: the shape of each result, and the values of constants.
#include <cmath>

#include "nn/evaluate.h"
#include "nn/functions.h"
#include "r_convert.h"
#include "r_devices.h"

using namespace minnow;
using namespace minnow::r;

namespace {

// R/op-tensor.R has the fields of a form.
Masked stand_in(Tape& tape, SEXP form, R_xlen_t probe) {
  const Shape shape = to_indices(VECTOR_ELT(field(form, "shapes"), probe));
  SEXP constants = field(form, "constants");
  Masked x{Rf_isNull(constants) ? tape.record({tape.allocate(shape)})
                                : tape.full(shape, REAL(constants)[probe])};
  if (Rf_asLogical(field(form, "masked")) == 1) {
    x.mask = tape.record({tape.allocate(with_columns(shape, 1))});
  }
  return x;
}

}  // namespace

// The form of an instruction's result. If it fails, gives the `problems` for both probes instead.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_trace(SEXP instruction, Rcpp::List forms) {
  return guarded([&] {
    const Config settings = to_config(instruction);
    Rcpp::List shapes(2);
    std::vector<double> constants;
    std::vector<std::string> problems;
    bool masked = false;
    for (R_xlen_t probe = 0; probe < 2; ++probe) {
      try {
        Tape tape = Tape::probe(kProbeRows[probe]);
        std::vector<Masked> inputs;
        for (SEXP form : forms) inputs.push_back(stand_in(tape, form, probe));
        const auto [y, mask] = run_instruction(tape, settings, std::move(inputs));
        shapes[probe] = Rcpp::NumericVector(y.shape().begin(), y.shape().end());
        if (const auto& constant = y.node().constant) constants.push_back(*constant);
        masked = static_cast<bool>(mask);
      } catch (const Error& error) {
        problems.emplace_back(error.what());
      }
    }
    if (!problems.empty()) return Rcpp::List::create(Rcpp::Named("problems") = problems);
    Rcpp::List form =
        Rcpp::List::create(Rcpp::Named("shapes") = shapes, Rcpp::Named("masked") = masked);
    if (constants.size() == 2) form["constants"] = constants;
    return form;
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<double> engine_probe_rows() { return {std::begin(kProbeRows), std::end(kProbeRows)}; }

// The row-major values of each output of a program that has no input.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_compute(SEXP stored, SEXP device, double key) {
  return guarded([&] {
    const Program program(to_config(stored));
    Tape tape(Mode::predict, 1, 1);
    const std::vector<Tensor> values =
        program.run(tape, {{}, {}, {}, false, static_cast<Key>(key)});
    Rcpp::List arrays;
    for (const std::vector<float>& floats : evaluate(*to_device(device), program.select(values))) {
      arrays.push_back(Rcpp::NumericVector(floats.begin(), floats.end()));
    }
    return arrays;
  });
}
