# A trial is one model's fit among many: what goes to the engine, and what comes back.

# One model with its checked `data`. Its `sources` are `training`, and perhaps `validation` and
# `held_out`. `wants_state` says whether the model is to take the result, and `is_watched` whether
# its metrics can be read while it runs. A search's trial has a `fold`, and perhaps a `transform`.
#
# With `settings$pause_epoch`, it ends after that epoch but training does not, and a trial of the
# same model goes on from what the outcome has `carried`. A trial `in_turn` runs with no other.
new_trial <- function(model, data, sources, settings, callbacks, wants_state = TRUE,
                      is_watched = FALSE, fold = NULL, transform = NULL, carried = NULL,
                      in_turn = !is.null(fold) && steers(callbacks)) {
  if (is_stateful(model)) {
    abort_input("A stateful model can't be trained with others, or on folds.", "Use `fit()`.")
  }
  context <- list(model = model, validates = !is.null(sources$validation))
  if (!is.null(carried)) settings$first_epoch <- carried$epoch
  list(
    model = model, data = data, sources = sources, settings = settings, callbacks = callbacks,
    monitors = lapply(callbacks, function(one) if (is_monitor(one)) monitor_settings(one, context)),
    wants_state = wants_state || !is.null(settings$pause_epoch), is_watched = is_watched,
    fold = fold, transform = transform, carried = carried, in_turn = in_turn,
    # While it is in a fleet: the entries of its weights, the context of its callbacks if they need
    # R, and whether it may split its batches on the device that has it.
    entries = NULL, context = NULL, may_split = TRUE
  )
}

# How a trial ended. `metrics` are those of its held-out rows, and it is `stopped` by an interrupt.
new_outcome <- function(history, metrics = NULL, error = NULL, stopped = FALSE, carried = NULL) {
  list(
    history = history, metrics = metrics, error = error, stopped = stopped, carried = carried,
    paused = isFALSE(carried$ended)
  )
}

# All that a later trial needs besides the model, as plain data: the `epoch` that has been reached,
# whether training has `ended` anyway, the `history` so far, the `states` of the callbacks, and that
# of their `random` numbers.
new_carried <- function(epoch, ended, history, states, random) {
  list(epoch = epoch, ended = ended, history = history, states = states, random = random)
}

# An error as plain data, which can come back from a worker.
new_trial_error <- function(kind, message) list(kind = kind, message = message)

error_record <- function(error) {
  kind <- sub("^minnow_(.*)_error$", "\\1", grep("^minnow_.*_error$", class(error), value = TRUE))
  new_trial_error(c(kind, "input")[1], conditionMessage(error))
}

engine_order <- function(trial, number) {
  model <- trial$model
  entries <- trial$entries %||% weight_entries(model)
  settings <- trial$settings
  settings$resumes <- !is.null(trial$carried)
  if (isTRUE(trial$carried$ended)) {
    # A pause at once gives the held-out metrics, and tells no callback.
    settings[c("pause_epoch", "epochs")] <- list(settings$first_epoch, settings$first_epoch + 1)
  } else if (isTRUE(trial$context$stopped)) {
    settings$epochs <- settings$first_epoch
  }
  c(trial[c("sources", "wants_state", "is_watched", "may_split")], list(
    number = number, settings = settings, listeners = trial_listeners(trial),
    spec = model_spec(model, "train", trial$data$shapes), progress = progress_of(model),
    weights = current_values(entries), slots = slots_by_weight(model$compiled$slots, entries)
  ))
}

# Stores the engine's `result` in the model, if that is wanted.
trial_outcome <- function(trial, result, device, stopped) {
  model <- trial$model
  history <- joined_history(
    fit_params(trial$sources, trial$settings, 0),
    trial$context$earlier_history %||% trial$carried$history, result$metrics,
    trial$settings$first_epoch + seq_len(result$epochs), device$name, result$timing
  )
  if (!is.null(result$state)) {
    store_state(model, trial$entries, result$state, result$progress)
    keep_encodings(model, trial$data, trial$sources$training)
    model$history <- unclass(history)
    model$device <- device$name
  }
  if (!is.null(trial$context)) model$stop_training <- NULL
  error <- trial$context$failure %||% result$error
  carries <- !is.null(trial$settings$pause_epoch) && is.null(error) && !stopped
  carried <- if (carries) carried_by(trial, result, history)
  new_outcome(history, result$held_out, error, stopped, carried)
}

carried_by <- function(trial, result, history) {
  ended <- !result$paused || isTRUE(trial$carried$ended)
  new_carried(
    trial$settings$first_epoch + result$epochs, ended, unclass(history)[c("metrics", "epochs")],
    states = if (!ended) callback_states(trial, result$monitor_states),
    random = if (!ended) trial$context$random_state
  )
}

# For a trial whose training ended well.
note_restored_epoch <- function(trial, outcome) {
  if (is.null(outcome$error) && !outcome$stopped && !outcome$paused) {
    outcome$history <- with_restored_epoch(outcome$history, trial$monitors)
    if (trial$wants_state) trial$model$history <- unclass(outcome$history)
  }
  outcome
}
