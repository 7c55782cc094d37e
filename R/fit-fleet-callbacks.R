# A trial's callbacks. Monitors run in the engine. The others start as they do for fit(), and are
# called on R's thread while that trial waits and the rest go on.

needs_r <- function(callbacks) {
  vapply(callbacks, function(callback) !is_monitor(callback) && !is_idle(callback), NA)
}

# Gives the trial its `context`. A backup may change the model, and the epoch to start from.
start_trial_callbacks <- function(trial) {
  sources <- list(trial$sources$training, trial$sources$validation)
  params <- fit_params(trial$sources, trial$settings, 0)
  context <- new_context(trial$model, "train", params, NULL, sources, NA)
  context$first_epoch <- trial$settings$first_epoch
  context$earlier_history <- trial$carried$history
  context$saved_states <- trial$carried$states
  context$random_state <- trial$carried$random
  context$monitors <- trial$monitors
  restore_context(context, trial$data, trial$callbacks)
  context$session <- new_engine_session(trial$model, trains = TRUE)
  context$session$values <- current_values(context$session$entries)
  start_listeners(context, trial$callbacks)
  trial$settings$first_epoch <- context$first_epoch
  trial$context <- context
  trial
}

# One for each callback, as the engine takes them.
trial_listeners <- function(trial) {
  if (!is.null(trial$context)) {
    return(lapply(trial$context$listeners, relayed_listener, trial))
  }
  lapply(seq_along(trial$monitors), function(i) {
    if (is.null(trial$monitors[[i]])) {
      return(new_listener(character(), ignore))
    }
    list(monitor = trial$monitors[[i]], saved = saved_monitor(trial$carried$states[[i]]))
  })
}

relayed_listener <- function(listener, trial) {
  if (!is.null(listener$monitor)) {
    return(listener)
  }
  new_listener(listener$events, function(handle, event, index, logs, stopping) {
    or_failure(trial, while_trial_waits(trial, handle, {
      allowInterrupts(listener$notify(event, index, logs, stopping))
    }))
  })
}

# A failure of training costs only its trial, and in a search so does any other error.
or_failure <- function(trial, code) {
  fail <- function(error) {
    assign("failure", error_record(error), trial$context)
    list(abandon = TRUE)
  }
  if (!is.null(trial$fold)) {
    return(tryCatch(code, error = fail))
  }
  tryCatch(code, minnow_diverged_error = fail, minnow_oom_error = fail, minnow_device_error = fail)
}

# Runs `code` as if within fit(). The order of calls among trials depends on timing, so each has its
# own stream of R's random numbers.
while_trial_waits <- function(trial, handle, code) {
  context <- trial$context
  model <- trial$model
  session <- context$session
  if (is.null(session$handle)) {
    keep_encodings(model, trial$data, trial$sources$training)
    model$device <- session$device$name
    model$stop_training <- NULL
  }
  session$handle <- handle
  fitting <- the$fitting
  outer_random <- swap_random_state(context$random_state)
  on.exit({
    the$fitting <- fitting
    context$random_state <- swap_random_state(outer_random)
  })
  the$fitting <- c(model, fitting)
  if (is.null(context$random_state)) {
    seed <- engine_trial_seed(model$seed, model$steps, 0)
    set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  }
  code
}

# Returns the former state. NULL is that of a session that has drawn nothing.
swap_random_state <- function(state) {
  former <- globalenv()$.Random.seed
  if (!is.null(state)) {
    list2env(list(.Random.seed = state), globalenv())
  } else if (!is.null(former)) {
    rm(".Random.seed", envir = globalenv())
  }
  former
}

# `monitor_states` are the engine's, for the monitors alone.
callback_states <- function(trial, monitor_states) {
  in_engine <- lengths(trial$monitors) > 0
  lapply(seq_along(trial$callbacks), function(i) {
    read <- trial$context$listeners[[i]]$state %||% ignore
    state <- if (in_engine[i]) monitor_states[[sum(in_engine[seq_len(i)])]] else read()
    new_callback_state(trial$callbacks[[i]]$kind, state$numbers, state$weights)
  })
}
