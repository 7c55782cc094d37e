// The engine's callbacks for a run that R has started.
#pragma once

#include "r_training.h"

namespace minnow::r {

// A monitor if `spec` has the settings of one, and otherwise a call to `spec$notify`.
std::unique_ptr<Callback> to_callback(SEXP spec, const Network& network);

// The same for a fleet. `spec$notify` takes a session's handle first, which lasts for that call,
// and its reply may have `abandon`.
void add_callbacks(Trial& trial, SEXP specs);

// Lets R handle an interrupt or a time limit.
std::unique_ptr<Callback> make_interrupt_check();

Rcpp::List from_monitor_state(const MonitorState& state);

}  // namespace minnow::r
