# Runs all trials of a search, rung by rung, and then trains its best candidate. Without halving
# there is one rung.

# Trials are numbered fold by fold within each candidate.
trials_of <- function(candidates, folds) rep(candidates - 1, each = folds) * folds + seq_len(folds)

# Returns a record for each trial, from the last rung that its candidate finished.
run_search <- function(search, verbose, view_metrics) {
  rungs <- plan_rungs(search$halving, search$task)
  widen_margin(search$task$clock, search$count)
  stored <- read_checkpoint(search$checkpoint, search$count, 1)
  total <- sum(lengths(stored) == 0, rungs$candidates[-1] * length(search$task$folds))
  search$task$is_watched <- check_view(view_metrics, verbose)
  live_plot <- if (search$task$is_watched) live_models_plot(total, search$metric, search$direction)
  run <- new_run(search, rungs, stored, models_progress(total, verbose, live_plot))
  rm(stored)
  on.exit({
    run$progress$close()
    flush_checkpoint(search$checkpoint)
  })
  tryCatch(
    for (rung in seq_len(nrow(rungs))) run_rung(search, run, rung),
    interrupt = function(condition) search$interrupted <- TRUE
  )
  search$task["pause_epoch"] <- list(NULL)
  if (!search$interrupted) run$progress$finish(search$task$device, sum(run$is_trained))
  report_records(run$records, search$interrupted)
}

new_run <- function(search, rungs, records, progress) {
  count <- length(search$task$candidates)
  # The first rows of a grid have only the first values of its last setting.
  is_shuffled <- !is.null(search$task$clock) && is.null(search$space)
  mutable_record(
    rungs = rungs, records = records, progress = progress,
    # The candidates of the rung, in the order that they start, and the trials of earlier rungs.
    entrants = if (is_shuffled) with_seed(search$task, 0, 0, sample.int(count)) else seq_len(count),
    earlier = 0, is_trained = logical(search$count),
    # The rung's records so far.
    latest = NULL
  )
}

run_rung <- function(search, run, rung) {
  folds <- length(search$task$folds)
  is_last <- rung == nrow(run$rungs)
  search$task["pause_epoch"] <- list(if (!is_last) run$rungs$epochs[rung])
  start_rung_clock(search$task$clock, rung == 1 && !is_last)
  trials <- trials_of(run$entrants, folds)
  run$latest <- run$records
  if (rung > 1) {
    open <- trials[are_paused(run$records[trials])]
    run$latest[open] <- read_checkpoint(search$checkpoint, search$count, rung)[open]
  }
  # What has ended counts after an interrupt too.
  on.exit(suspendInterrupts(end_rung(search, run, rung)))
  train_rung(search, run, rung, trials[lengths(run$latest[trials]) == 0])
}

train_rung <- function(search, run, rung, waiting) {
  folds <- length(search$task$folds)
  ended <- 0
  on_record <- function(i, record) {
    run$progress$add(record$curves, record$scores[search$metric])
    record[c("curves", "refit_seconds")] <- NULL
    run$latest[[waiting[i]]] <- record
    run$is_trained[waiting[i]] <- TRUE
    if (is.null(record$error)) add_to_checkpoint(search$checkpoint, waiting[i], record, rung)
    ended <<- ended + 1
    # Weights are freed as soon as it is sure that their candidate is dropped.
    if (ended %% ceiling(length(waiting) / 8) == 0) {
      drop_candidates(search, run, finishers(run, folds), length(run$entrants))
    }
  }
  show <- function(done, ...) {
    run$progress$show(run$earlier + done, ...)
    flush_checkpoint(search$checkpoint, when_due = TRUE)
  }
  dispatch_trials(search, list(
    candidate = (waiting - 1) %/% folds + 1, fold = (waiting - 1) %% folds + 1,
    paused = lapply(run$records[waiting], `[[`, "paused")
  ), on_record, show)
  run$earlier <- run$earlier + ended
}

# The entrants that have a record of the rung for every fold.
finishers <- function(run, folds) {
  has_record <- lengths(run$latest[trials_of(run$entrants, folds)]) > 0
  run$entrants[colSums(matrix(has_record, folds)) == folds]
}

# Of those `finished`, keeps as many as go on from a rung of `count` candidates, and returns them.
drop_candidates <- function(search, run, finished, count) {
  if (is.null(search$task$pause_epoch)) {
    return(numeric())
  }
  folds <- length(search$task$folds)
  kept <- best_candidates(search, run$latest, finished, kept_count(count, search$halving))
  run$latest <- without_states(run$latest, setdiff(finished, kept), folds)
  kept
}

# A candidate that is cut short keeps its records of the rung before, so that its folds compare.
end_rung <- function(search, run, rung) {
  folds <- length(search$task$folds)
  finished <- finishers(run, folds)
  if (length(finished) < length(run$entrants)) search$is_cut <- TRUE
  # None gets ahead of a better one merely by being quicker.
  if (rung > 1) finished <- run$entrants[cumsum(!run$entrants %in% finished) == 0]
  run$entrants <- drop_candidates(search, run, finished, length(finished))
  taken <- if (rung == 1) seq_len(search$count) else trials_of(finished, folds)
  run$records[taken] <- run$latest[taken]
  if (!is.null(search$halving)) {
    finished <- as.integer(sort(finished))
    row <- list(candidate = finished, rung = rung, epochs = as.integer(run$rungs$epochs[rung]))
    row[[search$metric]] <- mean_metric(run$latest, finished, folds, search$metric)
    search$rungs <- rbind(search$rungs, list2DF(lapply(row, rep_len, length(finished))))
  }
}

report_records <- function(records, interrupted) {
  errors <- lapply(records, `[[`, "error")
  unfinished <- lengths(records) == 0
  if (interrupted) {
    warn_minnow(if (!any(unfinished) && any(are_paused(records))) {
      "The search was interrupted before the end of its last rung."
    } else {
      sprintf(
        "The search was interrupted after %s of %s.", whole(sum(!unfinished)),
        counted(length(records), "trial")
      )
    })
    records[unfinished] <- list(interrupted_record("The search was interrupted."))
  } else if (all(lengths(errors) > 0)) {
    abort_minnow(errors[[1]]$kind, "Every trial failed.", lines_of(errors[[1]]$message))
  } else {
    warn_of_failures(lapply(errors, `[[`, "message"), "Trial", "See the column `error`.")
    records[unfinished] <- list(interrupted_record(out_of_time_message))
  }
  records
}

out_of_time_message <- "The time limit was reached first."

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
  if (is.null(result$best_params)) {
    warn_minnow("No candidate gave a result within `time_limit`.", "Allow more time.")
    return(NULL)
  }
  candidate <- result$summary$candidate[1]
  own_records <- records[result$results$candidate == candidate]
  search$task <- without_split(search$task, candidate, own_records)
  release_reserve(search$task$clock)
  record <- interrupted_record(out_of_time_message)
  tryCatch(
    suppressWarnings(classes = "minnow_warning", dispatch_trials(
      search, list(candidate = candidate, fold = 0), function(i, ended) record <<- ended
    )),
    interrupt = function(condition) record <<- interrupted_record("It was interrupted."),
    minnow_error = function(error) record$error <<- error_record(error)
  )
  if (!is.null(record$error)) {
    warn_minnow("The best candidate could not be trained on all rows.", record$error$message)
  } else if (isTRUE(record$is_cut)) {
    warn_minnow(
      sprintf(
        "`time_limit` ended the best model's training after %s.",
        counted(record$epochs_run, "epoch")
      ),
      "Allow more time, or build a model from `best_params` and fit it."
    )
  }
  if (isTRUE(record$is_cut) || identical(record$error$message, out_of_time_message)) {
    search$is_cut <- TRUE
  }
  record$models
}
