# A job is one call of fit(), evaluate() or predict(), as its callbacks see it.
#
# A callback is a plain value, so it can be used again. For each job, start_callback() makes a
# listener from it: either `events` and `notify(event, index, logs, stopping)`, or the settings of
# one of the engine's monitors. A listener may add `state()`, which a backup stores, and `close()`.

# `device` is the user's argument. The first of `sources` gives the job's batches, of which there
# are `steps` in all, and a second validates.
new_job <- function(model, mode, params, device, sources, steps) {
  review_model(model, scores = mode != "predict")
  review_sources(model, mode, sources)
  list2env(parent = emptyenv(), list(
    model = model, mode = mode, params = params, device = device, sources = sources,
    load = list(rows = sources[[1]]$batch_rows, steps = steps)
  ))
}

new_callback <- function(kind, ...) sealed("minnow_callback", list(kind = kind, ...))

check_callbacks <- function(callbacks) {
  if (inherits(callbacks, "minnow_callback")) callbacks <- list(callbacks)
  callbacks <- compact(if (is_bare_list(callbacks)) unname(callbacks) else list(callbacks))
  for (callback in callbacks) {
    if (!inherits(callback, "minnow_callback")) {
      abort_argument("callbacks", "a list of results of `callback_*()` functions", callback)
    }
  }
  backups <- vapply(callbacks, `[[`, "", "kind") == "backup"
  if (sum(backups) > 1) abort_input("`callbacks` has more than one backup.")
  # A backup must hold what the others have made of the epoch.
  c(callbacks[!backups], callbacks[backups])
}

# `saved` is the listener's state from a backup, or NULL. `index` is its place among the listeners.
start_callback <- function(callback, job, saved, index) {
  start <- switch(callback$kind,
    early_stopping = ,
    reduce_lr_on_plateau = start_monitor,
    lambda = start_lambda,
    scheduler = start_scheduler,
    checkpoint = start_checkpoint,
    csv_logger = start_csv_logger,
    backup = start_backup
  )
  start(callback, job, saved, index)
}

start_job <- function(job, callbacks) {
  open_run(job)
  push_model(job$run)
  # The epoch's line comes first, so that what callbacks write follows it.
  job$listeners <- if (job$params$verbose > 0) list(progress_listener(job)) else list()
  job$first_callback <- length(job$listeners) + 1
  for (i in seq_along(callbacks)) {
    saved <- job$saved_states[i][[1]]
    if (!identical(saved$kind, callbacks[[i]]$kind)) saved <- NULL
    listener <- start_callback(callbacks[[i]], job, saved, length(job$listeners) + 1)
    listener$kind <- callbacks[[i]]$kind
    job$listeners <- c(job$listeners, list(listener))
  }
}

end_job <- function(job) {
  close_run(job$run)
  for (part in c(job$listeners, job$sources)) if (!is.null(part$close)) part$close()
}

# For saving the model in the middle of a fit.
pull_with_history <- function(job) {
  pull_model(job$run)
  job$model$history <- unclass(job_history(job))
}

job_scores <- function(job) {
  names <- score_names(job$model$compiled$heads)
  c(names, if (job$validates) paste0("val_", names))
}

#' @export
print.minnow_callback <- function(x, ...) {
  say("<", x$kind, " callback>")
  invisible(x)
}
