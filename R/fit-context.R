# A context is one call of fit(), evaluate() or predict(), as its callbacks see it.

# `device` is the user's argument. The first of `sources` gives the batches, of which there are
# `steps` in all, and a second validates. `views` says whether to draw live curves.
new_context <- function(model, mode, params, device, sources, steps, views = FALSE) {
  review_model(model)
  mutable_record(
    model = model, mode = mode, params = params, device = device, sources = sources,
    load = list(rows = sources[[1]]$batch_rows, steps = steps), views = views,
    validates = !is.null(sources[2][[1]]), first_epoch = 0,
    # From a backup.
    data_mark = NULL, earlier_history = NULL, saved_states = NULL, stopped = FALSE,
    # From its start. The listeners before the `first_callback` are minnow's own.
    session = NULL, listeners = list(), first_callback = NULL,
    # In a fleet: the settings of the monitors, R's random state, and an error in a callback.
    monitors = NULL, random_state = NULL, failure = NULL,
    # From a fit that ended well.
    timing = NULL, finished = FALSE, history = NULL
  )
}

start_context <- function(context, callbacks) {
  open_engine_session(context)
  push_model(context$session)
  # The epoch's line comes first, so that what callbacks write follows it.
  context$listeners <- if (context$params$verbose > 0) list(progress_listener(context)) else list()
  start_listeners(context, callbacks)
}

restore_context <- function(context, data, callbacks) {
  for (callback in callbacks) {
    restore <- callback_type(callback)$restore
    if (!is.null(restore)) restore(callback, context, data)
  }
}

start_listeners <- function(context, callbacks) {
  context$first_callback <- length(context$listeners) + 1
  for (i in seq_along(callbacks)) {
    saved <- context$saved_states[i][[1]]
    if (!identical(saved$kind, callbacks[[i]]$kind)) saved <- NULL
    start <- callback_type(callbacks[[i]])$start
    listener <- start(callbacks[[i]], context, saved, length(context$listeners) + 1)
    listener$kind <- callbacks[[i]]$kind
    context$listeners <- c(context$listeners, list(listener))
  }
}

end_context <- function(context) {
  close_engine_session(context$session)
  for (part in c(context$listeners, context$sources)) if (!is.null(part$close)) part$close()
}

# For saving the model in the middle of a fit.
pull_with_history <- function(context) {
  pull_model(context$session)
  context$model$history <- unclass(context_history(context))
}

logged_names <- function(context) {
  compiled <- context$model$compiled
  c(log_names(compiled), if (context$validates) paste0("val_", log_names(compiled, FALSE)))
}
