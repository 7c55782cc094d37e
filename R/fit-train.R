# Runs a fit whose arguments have been checked, and brings the model back however it ends.

# A fit's `sources` are `training` and perhaps `validation`, and its `settings` are for the engine.
fit_params <- function(sources, settings, verbose) {
  steps <- if (settings$steps_per_epoch > 0) settings$steps_per_epoch else sources$training$batches
  list(verbose = verbose, epochs = settings$epochs, steps = steps)
}

fit_model <- function(model, data, sources, settings, callbacks, verbose, device, views = FALSE) {
  params <- fit_params(sources, settings, verbose)
  steps <- params$steps * (settings$epochs - settings$first_epoch)
  sources$training$shapes <- data$shapes
  batches <- sources$training$batches
  if (!is.null(sources$training$first) && isTRUE(params$steps > batches)) {
    message(sprintf(
      "`steps_per_epoch` is %s, but the data set has %s %s, so each epoch repeats some.",
      whole(params$steps), whole(batches), if (batches == 1) "batch" else "batches"
    ))
  }
  rereads <- settings$epochs - settings$first_epoch > 1 || isTRUE(steps > batches)
  sources <- lapply(sources, function(source) {
    c(if (rereads) with_image_cache(source) else source, rereads = rereads)
  })
  job <- new_job(model, "train", params, device, list(sources$training, sources$validation), steps)
  job$views <- views
  job$validates <- !is.null(sources$validation)
  explain_memory(job, train(job, data, settings, callbacks))
}

train <- function(job, data, settings, callbacks) {
  model <- job$model
  job$first_epoch <- settings$first_epoch
  for (callback in callbacks) if (callback$kind == "backup") restore_backup(callback, job, data)
  settings$first_epoch <- job$first_epoch
  if (isTRUE(job$stopped)) settings$epochs <- job$first_epoch

  on.exit(end_job(job))
  start_job(job, callbacks)
  keep_encodings(model, data)
  the$fitting <- c(model, the$fitting)
  model$stop_training <- NULL
  on.exit(suspendInterrupts(end_training(job)))
  if (job$views) job$listeners <- c(job$listeners, list(fit_watcher(job)))
  watchers <- list(if (job$run$device$type == "GPU") epoch_keeper(job), starvation_watch(job))
  engine_fit(job$run$handle, settings, c(job$listeners, compact(watchers)))
  job$timing <- engine_timing(job$run$handle)
  pull_model(job$run)
  job$finished <- TRUE
  job_history(job)
}

# A card can be lost with all that is on it, so each epoch is brought back as it ends.
epoch_keeper <- function(job) {
  list(events = "epoch_end", notify = function(event, index, logs, stopping) {
    pull_model(job$run)
    NULL
  })
}

end_training <- function(job) {
  model <- job$model
  on.exit(end_job(job))
  the$fitting <- the$fitting[-position_of(model, the$fitting)]
  model$stop_training <- NULL
  # The error that ended the fit is the one to report, so a second from the device is dropped.
  if (!isTRUE(job$finished)) tryCatch(pull_model(job$run), minnow_error = identity)
  model$history <- unclass(job_history(job, job$run$epochs_pulled %||% 0))
}
