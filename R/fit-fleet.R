# Runs trials side by side in the engine. R makes the next trials while earlier ones train, so only
# some exist at any time.

# One model with its checked `data`. Its `sources` are `training`, and perhaps `validation` and
# `held_out`. `wants_state` says whether the model is to take the result, and `is_watched` whether
# its metrics can be read while it runs. A search's trial has a `fold`, and perhaps a `transform`.
new_trial <- function(model, data, sources, settings, callbacks, wants_state = TRUE,
                      is_watched = FALSE, fold = NULL, transform = NULL) {
  context <- list(model = model, validates = !is.null(sources$validation))
  runs_in_engine <- all(vapply(callbacks, is_monitor, NA))
  list(
    model = model, data = data, sources = sources, settings = settings, callbacks = callbacks,
    monitors = if (runs_in_engine) lapply(callbacks, monitor_settings, context),
    wants_state = wants_state, is_watched = is_watched, fold = fold, transform = transform,
    # Those of its weights, while the engine has them.
    entries = NULL
  )
}

# How a trial ended. `metrics` are those of its held-out rows, and it is `stopped` by an interrupt.
new_outcome <- function(history, metrics = NULL, error = NULL, stopped = FALSE) {
  list(history = history, metrics = metrics, error = error, stopped = stopped)
}

# An error as plain data, which can come back from a worker.
new_trial_error <- function(kind, message) list(kind = kind, message = message)

new_fleet <- function(on_end) {
  mutable_record(
    on_end = on_end, load = NULL, device = NULL, handle = NULL, has_split = FALSE,
    # The trials that the engine has, by number.
    trials = new.env(),
    # How many have been asked for, are in the engine, and have ended without it.
    given = 0, inside = 0, outside = 0
  )
}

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
    new_work_estimate(
      step = mean(loads[1, ]), total = mean(loads[2, ]) * count, bytes = max(loads[3, ]),
      general = !all(loads[4, ] == 1)
    )
  }
}

# `make(i)` gives a trial, or NULL to leave it out, and `on_end(i, trial, outcome)` hears of each.
# After an interrupt, it also hears of those that were running, with `stopped` in their outcomes.
# Returns the device.
run_fleet <- function(count, make, on_end, device, estimate, show) {
  fleet <- new_fleet(on_end)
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
  c(trial[c("sources", "settings", "monitors", "wants_state", "is_watched")], list(
    number = number, spec = model_spec(model, "train", trial$data$shapes),
    progress = progress_of(model), weights = current_values(entries),
    slots = slots_by_weight(model$compiled$slots, entries)
  ))
}

end_trials <- function(fleet, results, stopped = FALSE) {
  for (result in results) {
    key <- as.character(result$number)
    trial <- fleet$trials[[key]]
    rm(list = key, envir = fleet$trials)
    fleet$inside <- fleet$inside - 1
    for (line in result$said) say("Model ", whole(result$number), ". ", line)
    if (result$part_rows > 0 && !fleet$has_split) {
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
      model <- trial$model
      model$history <- unclass(history)
      model$device <- model$history$device
    }
    outcome <- new_outcome(history, result$held_out, result$error, stopped)
    fleet$on_end(result$number, trial, outcome)
  }
}

# For a trial whose callbacks need R.
run_alone <- function(trial, device) {
  model <- trial$model
  held_out <- trial$sources$held_out
  metrics <- failure <- NULL
  failed <- function(error) {
    # A search outlasts an error in a callback too.
    of_training <- inherits(error, c("minnow_diverged_error", "minnow_oom_error"))
    if (!of_training && (is.null(trial$fold) || inherits(error, "minnow_device_error"))) stop(error)
    failure <<- error_record(error)
  }
  tryCatch(
    {
      fit_model(model, trial$data, trial$sources, trial$settings, trial$callbacks, 0, device)
      metrics <- if (!is.null(held_out)) {
        run_inference(model, "evaluate", engine_evaluate, held_out, NULL, NULL, 0, device)
      }
    },
    error = failed
  )
  new_outcome(get_history(handle_of(model)), metrics, failure)
}

error_record <- function(error) {
  kind <- sub("^minnow_(.*)_error$", "\\1", grep("^minnow_.*_error$", class(error), value = TRUE))
  new_trial_error(c(kind, "input")[1], conditionMessage(error))
}
