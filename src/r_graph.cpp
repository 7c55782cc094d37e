// What R can't find out about a model's graph by itself.
#include <cstdint>

#include "r_convert.h"

using namespace minnow;
using namespace minnow::r;

// The places, from 1, of the layers at which a mask is lost.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_mask_droppers(SEXP spec) {
  return guarded([&] {
    Tape tape = Tape::probe(kProbeRows[0]);
    std::vector<double> places;
    const Network network = to_model(spec).network;
    for (const Index layer : network.forward(tape, network.weights_on(tape), {}).mask_droppers) {
      places.push_back(static_cast<double>(layer + 1));
    }
    return places;
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<bool> engine_masked_outputs(SEXP spec) {
  return guarded([&] {
    Tape tape = Tape::probe(kProbeRows[0]);
    std::vector<bool> masked;
    const Network network = to_model(spec).network;
    for (const Masked& y : network.forward(tape, network.weights_on(tape), {}).outputs) {
      masked.push_back(static_cast<bool>(y.mask));
    }
    return masked;
  });
}

// A key for a layer that does not keep it alive.
// [[Rcpp::export(rng = false)]]
std::string engine_address(SEXP state) {
  return std::to_string(reinterpret_cast<std::uintptr_t>(state));
}
