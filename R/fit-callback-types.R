# A callback is a plain value, so it can be used again. For each call of fit(), evaluate() or
# predict(), its type starts a listener from it. Each kind's own file calls define_callback().

new_callback_type <- function(
    # function(callback, context, saved, index) for the listener. `saved` is its state from a
    # backup, or NULL, and `index` is its place among the listeners.
    start,
    # function(callback, context, data), which runs before the model is opened for a fit.
    restore = NULL,
    # function(callback, context) for the settings with which the engine runs it, without R.
    monitor = NULL,
    # It runs in evaluate() and predict() too.
    runs_in_inference = FALSE,
    # It stops a fit whose metric no longer improves.
    stops_early = FALSE,
    # It writes to a path of its own, which several models can't share.
    writes_files = FALSE,
    # It saves models for the user to load.
    saves_models = FALSE) {
  mget(names(formals()))
}

callback_types <- new.env(parent = emptyenv())

define_callback <- function(kind, ...) assign(kind, new_callback_type(...), callback_types)

callback_type <- function(callback) callback_types[[callback$kind]]

# Whether each of `callbacks` has a type with that flag or function.
have_trait <- function(callbacks, trait) {
  vapply(callbacks, function(callback) {
    value <- callback_type(callback)[[trait]]
    is.function(value) || isTRUE(value)
  }, NA)
}

new_callback <- function(kind, ...) sealed("minnow_callback", list(kind = kind, ...))

# It hears of `events` through `notify(event, index, logs, stopping)`, which may return a list with
# `stop` or new `logs`. A backup stores its `state()`, and `close()` runs however the call ends.
new_listener <- function(events, notify, state = NULL, close = NULL) {
  list(events = events, notify = notify, state = state, close = close)
}

check_callbacks <- function(callbacks) {
  if (is.null(callbacks)) {
    return(list())
  }
  callbacks <- compact(if (is_bare_list(callbacks)) unname(callbacks) else list(callbacks))
  callbacks <- lapply(callbacks, as_callback)
  for (callback in callbacks) {
    if (!inherits(callback, "minnow_callback")) {
      abort_argument("callbacks", "a list of results of `callback_*()` functions", callback)
    }
  }
  backups <- have_trait(callbacks, "restore")
  if (sum(backups) > 1) abort_input("`callbacks` has more than one backup.")
  # A backup must hold what the others have made of the epoch.
  c(callbacks[!backups], callbacks[backups])
}

#' @export
print.minnow_callback <- function(x, ...) {
  say("<", x$kind, " callback>")
  invisible(x)
}
