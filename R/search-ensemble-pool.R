# Trains the best candidates of a search again, for an ensemble to choose from.

# What a search's result remembers for this. Unless it `is_stored`, that is a weak reference, so
# that a saved search holds no training data.
hold_task <- function(task, records, is_stored) {
  task$clock <- NULL
  held <- list(task = task, records = lapply(records, function(record) {
    record[intersect(names(record), c("scores", "epochs_run", "restored_epoch"))]
  }))
  if (is_stored) {
    return(list(held = held))
  }
  key <- new.env(parent = emptyenv())
  list(key = key, reference = engine_weak_reference(key, held))
}

held_task <- function(search) {
  hold <- attr(search, "task")
  hold$held %||% engine_weak_value(hold$reference, hold$key) %||% abort_input(
    "This search has been stored, and so no longer has its data.",
    c(
      "Give the search `keep = \"data\"`, or call `ensemble()` before you store it.",
      "With its `checkpoint`, the same search resumes without training its trials again."
    )
  )
}

# The `candidates` that can be members, best first. Each has one of `models`, trained on all rows,
# and of `predictions`, a data frame for each fold.
candidate_pool <- function(search, count, device, verbose) {
  held <- held_task(search)
  check_selectable(model_state(best_model_of(search)))
  task <- held$task
  task$is_watched <- FALSE
  if (!is.null(device)) task$device <- wanted_device(device)
  best <- utils::head(search$summary[search$summary$folds > 0, ], min(count, nrow(search$summary)))
  is_whole <- best$folds == length(task$folds) & is.na(drop_epochs(search, best))
  by_candidate <- function(trials) unname(split(trials, search$results$candidate))[best$candidate]
  former <- records <- by_candidate(held$records)
  predictions <- if (!is.null(search[["predictions"]])) by_candidate(search[["predictions"]])
  again <- !is_whole | is.null(predictions)

  progress <- models_progress(sum(again) * length(task$folds) + nrow(best), verbose)
  on.exit(progress$close())
  train <- pool_trainer(progress)
  records[again] <- train(
    replace(task, "keep", "predictions"), best$candidate[again], seq_along(task$folds)
  )
  predictions[again] <- lapply(records[again], lapply, `[[`, "predictions")
  warn_of_other_results(former[is_whole], records[is_whole])
  ended <- sound_candidates(records, best$candidate)
  candidates <- best$candidate[ended]
  finals <- train(final_task(task, candidates, records[ended]), candidates, 0)
  progress$finish(task$device)

  kept <- sound_candidates(finals, candidates)
  models <- lapply(finals[kept], function(own) model_state(own[[1]]$models))
  forms <- lapply(models, output_forms)
  alike <- vapply(forms, function(own) is.null(difference_from(own, forms[[1]])), NA)
  list(
    task = task, candidates = candidates[kept][alike], models = models[alike],
    predictions = predictions[ended][kept][alike]
  )
}

# Predictions alone must tell how good a model is.
check_selectable <- function(model) {
  problem <- if (length(traced_steps_of(model, model$compiled)) > 0 || lacks_loss(model$compiled)) {
    "work out their loss themselves"
  } else if (any(have_masks(model$outputs) & lengths(lapply(model$outputs, shape_of)) > 1)) {
    "mask some steps of their output"
  }
  if (!is.null(problem)) {
    abort_input(
      sprintf("The search's models %s, so their predictions can't be compared.", problem),
      "Give `ensemble()` a list of models, such as those that `keep = \"models\"` keeps."
    )
  }
}

# Returns a function that gives, for each candidate, a record for each fold.
pool_trainer <- function(progress) {
  done <- 0
  function(task, candidates, folds) {
    owners <- rep(seq_along(candidates), each = length(folds))
    trials <- list(candidate = candidates[owners], fold = rep(folds, length(candidates)))
    records <- vector("list", length(owners))
    # The search has given these warnings.
    suppressWarnings(classes = "minnow_warning", dispatch_trials(
      mutable_record(task = task, fold_data = fold_data_cache(task)), trials,
      function(i, record) records[[i]] <<- record, function(now, ...) progress$show(done + now)
    ))
    done <<- done + length(records)
    unname(split(records, owners))
  }
}

final_task <- function(task, candidates, records) {
  tasks <- Map(without_split, list(task), candidates, records)
  final <- tasks[[1]]
  for (i in seq_along(tasks)) {
    final$final_epochs[candidates[i]] <- tasks[[i]]$final_epochs[candidates[i]]
  }
  final
}

# Whether all trials of each have ended well.
sound_candidates <- function(records, candidates) {
  errors <- lapply(records, function(own) compact(lapply(own, `[[`, "error"))[1][[1]])
  failed <- lengths(errors) > 0
  if (all(failed)) {
    abort_minnow(errors[[1]]$kind, "No candidate could be trained.", lines_of(errors[[1]]$message))
  }
  if (any(failed)) {
    warn_minnow(
      sprintf("The ensemble leaves out candidates that failed: %s.", listing(candidates[failed])),
      errors[failed][[1]]$message
    )
  }
  !failed
}

warn_of_other_results <- function(former, records) {
  losses <- lapply(list(former, records), function(each) {
    record_columns(unlist(each, recursive = FALSE))$loss
  })
  if (any(abs(losses[[1]] - losses[[2]]) > 0.01 * abs(losses[[1]]), na.rm = TRUE)) {
    warn_minnow(
      "The candidates now train to other results than they did in the search.",
      "A variable that `build` or `preprocess` reads has changed, or the device is another."
    )
  }
}
