# Runs all trials of a search, and then trains its best candidate.

# Returns a record for each trial: those of the first candidate, then those of the second, ...
run_search <- function(search, verbose, view_metrics, metric = "loss", direction = "minimize") {
  folds <- length(search$task$folds)
  records <- read_checkpoint(search$checkpoint, search$count)
  waiting <- which(lengths(records) == 0)
  search$task$is_watched <- check_view(view_metrics, verbose)
  live_plot <- if (search$task$is_watched) live_models_plot(length(waiting), metric, direction)
  progress <- models_progress(length(waiting), verbose, live_plot)
  on.exit({
    progress$close()
    flush_checkpoint(search$checkpoint)
  })
  on_record <- function(i, record) {
    progress$add(record$curves, record$scores[metric])
    record$curves <- NULL
    records[[waiting[i]]] <<- record
    if (is.null(record$error)) add_to_checkpoint(search$checkpoint, waiting[i], record)
  }
  show <- function(...) {
    progress$show(...)
    flush_checkpoint(search$checkpoint, when_due = TRUE)
  }
  trials <- list(candidate = (waiting - 1) %/% folds + 1, fold = (waiting - 1) %% folds + 1)
  tryCatch(
    dispatch_trials(search, trials, on_record, show),
    interrupt = function(condition) search$interrupted <- TRUE
  )
  if (!search$interrupted) progress$finish(search$task$device)
  report_records(records, search$interrupted)
}

report_records <- function(records, interrupted) {
  errors <- lapply(records, `[[`, "error")
  if (interrupted) {
    unfinished <- lengths(records) == 0
    warn_minnow(sprintf(
      "The search was interrupted after %s of %s.", whole(sum(!unfinished)),
      counted(length(records), "trial")
    ))
    records[unfinished] <- list(interrupted_record("The search was interrupted."))
  } else if (all(lengths(errors) > 0)) {
    abort_minnow(errors[[1]]$kind, "Every trial failed.", lines_of(errors[[1]]$message))
  } else {
    warn_of_failures(lapply(errors, `[[`, "message"), "Trial", "See the column `error`.")
  }
  records
}

interrupted_record <- function(message) {
  new_trial_record(error = new_trial_error("interrupt", message))
}

# With all rows to train on, there are none to validate on. So the folds decide when to stop, and
# other callbacks watch the training metrics.
without_split <- function(task, candidate, records) {
  epochs <- task$candidates[[candidate]][["epochs"]] %||% task$options$settings$epochs
  watching <- vapply(task$callbacks, watches_validation, NA)
  stopping <- watching & have_trait(task$callbacks, "stops_early")
  for (callback in utils::head(task$callbacks[stopping], 1)) {
    chosen <- lapply(records, function(record) {
      # A record from an earlier release tells only where its trial stopped.
      taken_back <- callback$restore_best_weights * max(callback$patience, 1)
      record$restored_epoch %||% (record$epochs_run - (record$epochs_run < epochs) * taken_back)
    })
    task$final_epochs[candidate] <- max(round(stats::median(unlist(chosen))), 1)
  }
  task$callbacks[watching] <- lapply(task$callbacks[watching], function(callback) {
    sealed(class(callback), replace(fields_in(callback), "monitor", substring(callback$monitor, 5)))
  })
  task$callbacks <- task$callbacks[!stopping]
  task$options$split <- NULL
  task
}

# The results must outlive whatever happens here.
refit <- function(search, result, records) {
  candidate <- result$summary$candidate[1]
  own_records <- records[result$results$candidate == candidate]
  search$task <- without_split(search$task, candidate, own_records)
  record <- interrupted_record("It was interrupted.")
  tryCatch(
    suppressWarnings(classes = "minnow_warning", dispatch_trials(
      search, list(candidate = candidate, fold = 0), function(i, ended) record <<- ended
    )),
    interrupt = identity, minnow_error = function(error) record$error <<- error_record(error)
  )
  if (!is.null(record$error)) {
    warn_minnow("The best candidate could not be trained on all rows.", record$error$message)
  }
  record$models
}
