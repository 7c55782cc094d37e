# Runs trials side by side in the engine. R makes the next trials while earlier ones train, so only
# some exist at any time.
#
# A trial has a `model`, its checked `data`, `sources` (`training`, and perhaps `validation` and
# `held_out`), `settings`, `callbacks`, and `wants_state`: whether the model is to take the result.
# If it `is_watched`, its scores can be read while it runs.
# Its outcome has a `history`, the held-out `scores`, and perhaps an `error` with a `kind` and a
# `message`.

# `sample` is some trials that stand for all `count` of them.
fleet_estimate <- function(sample, count) {
  function() {
    loads <- vapply(sample, function(trial) {
      spec <- model_spec(trial$model, "train", trial$data$shapes)
      batch <- engine_estimate(spec, trial$sources$training$batch_rows, modest_gpu)
      steps <- fit_params(trial$sources, trial$settings, 0)$steps * trial$settings$epochs
      step <- batch$work * if (batch$fused) count else 1
      c(step, batch$work * steps, sum(batch$memory$bytes), batch$fused)
    }, numeric(4))
    list(
      step = mean(loads[1, ]), total = mean(loads[2, ]) * count, bytes = max(loads[3, ]),
      general = !all(loads[4, ] == 1)
    )
  }
}

# `make(i)` gives a trial, or NULL to leave it out, and `on_end(i, trial, outcome)` hears of each.
# After an interrupt, it also hears of those that were running, with `stopped` in their outcomes.
# Returns the device.
run_fleet <- function(count, make, on_end, device, estimate, show) {
  fleet <- list2env(list(trials = new.env(), on_end = on_end, given = 0, inside = 0, outside = 0))
  # Where there is a choice, a GPU without the memory that the general path needs is passed over.
  on_device(device, function() fleet$load <- estimate(), function(device) {
    fleet$handle <- engine_fleet_open(engine_place(device), count, isTRUE(fleet$load$general))
    fleet$device <- device
  })
  on.exit(suspendInterrupts(close_fleet(fleet)))
  log_placement(paste("Each of", counted(count, "model")), fleet$device)
  while (fleet$given < count || fleet$inside > 0) {
    deadline <- now() + 0.05
    while (fleet$given < count && engine_fleet_wants_more(fleet$handle) && now() < deadline) {
      fleet$given <- fleet$given + 1
      enter_trial(fleet, fleet$given, make(fleet$given))
    }
    suspendInterrupts(end_trials(fleet, engine_fleet_collect(fleet$handle, fleet$given < count)))
    show(fleet$outside + engine_fleet_progress(fleet$handle), engine_fleet_histories(fleet$handle))
    # This loop does too little in R to notice an interrupt by itself.
    Sys.sleep(0)
  }
  fleet$device
}

close_fleet <- function(fleet) {
  on.exit(engine_fleet_close(fleet$handle))
  end_trials(fleet, engine_fleet_stop(fleet$handle), stopped = TRUE)
}

enter_trial <- function(fleet, number, trial) {
  if (is.null(trial) || is.null(trial$monitors)) {
    if (!is.null(trial)) fleet$on_end(number, trial, run_alone(trial, fleet$device))
    fleet$outside <- fleet$outside + 1
    return()
  }
  trial$entries <- weight_entries(trial$model)
  fleet$trials[[as.character(number)]] <- trial
  engine_fleet_add(fleet$handle, engine_order(trial, number, trial$entries))
  fleet$inside <- fleet$inside + 1
}

engine_order <- function(trial, number, entries = weight_entries(trial$model)) {
  model <- trial$model
  c(trial[c("sources", "settings", "monitors", "wants_state")], list(
    number = number, is_watched = isTRUE(trial$is_watched),
    spec = model_spec(model, "train", trial$data$shapes), progress = progress_of(model),
    weights = current_values(entries), slots = slots_by_weight(model$compiled$slots, entries)
  ))
}

new_trial <- function(model, data, sources, settings, callbacks, wants_state = TRUE) {
  context <- list(model = model, validates = !is.null(sources$validation))
  list(
    model = model, data = data, sources = sources, settings = settings, callbacks = callbacks,
    wants_state = wants_state,
    monitors = if (all(vapply(callbacks, is_monitor, NA))) {
      lapply(callbacks, monitor_settings, context)
    }
  )
}

end_trials <- function(fleet, results, stopped = FALSE) {
  for (result in results) {
    key <- as.character(result$number)
    trial <- fleet$trials[[key]]
    rm(list = key, envir = fleet$trials)
    fleet$inside <- fleet$inside - 1
    for (line in result$said) say("Model ", whole(result$number), ". ", line)
    if (result$part_rows > 0 && is.null(fleet$has_split)) {
      report_split(fleet$device, trial$sources$training$batch_rows, result$part_rows)
      fleet$has_split <- TRUE
    }
    history <- new_history(
      fit_params(trial$sources, trial$settings, 0), result$metrics,
      trial$settings$first_epoch + seq_along(result$metrics$loss), fleet$device$name,
      result$timing
    )
    if (!is.null(result$state)) {
      store_state(trial$model, trial$entries, result$state, result$progress)
      keep_encodings(trial$model, trial$data, trial$sources$training)
      list2env(list(history = unclass(history), device = history$device), trial$model)
    }
    outcome <- list(history = history, scores = result$scores, error = result$error)
    fleet$on_end(result$number, trial, c(outcome, stopped = stopped))
  }
}

# For a trial whose callbacks need R.
run_alone <- function(trial, device) {
  model <- trial$model
  held_out <- trial$sources$held_out
  outcome <- list(stopped = FALSE)
  failed <- function(error) {
    # A search outlasts an error in a callback too.
    of_training <- inherits(error, c("minnow_diverged_error", "minnow_oom_error"))
    if (!of_training && (is.null(trial$fold) || inherits(error, "minnow_device_error"))) stop(error)
    outcome$error <<- error_record(error)
  }
  tryCatch(
    {
      fit_model(model, trial$data, trial$sources, trial$settings, trial$callbacks, 0, device)
      outcome$scores <- if (!is.null(held_out)) {
        run_pass(model, "evaluate", engine_evaluate, held_out, NULL, NULL, 0, device)
      }
    },
    error = failed
  )
  c(outcome, list(history = get_history(handle_of(model))))
}

error_record <- function(error) {
  kind <- sub("^minnow_(.*)_error$", "\\1", grep("^minnow_.*_error$", class(error), value = TRUE))
  list(kind = c(kind, "input")[1], message = conditionMessage(error))
}
