# A session is a model opened on a device for one call. The engine keeps nothing after it is closed.

new_engine_session <- function(model, trains) {
  mutable_record(
    model = model, trains = trains, entries = weight_entries(model, with_states = TRUE),
    device = NULL, handle = NULL,
    # The weights as they last went to the engine or came from it, and the epochs behind those.
    values = NULL, epochs_pulled = 0,
    # Whether the user's code that is running has had the model brought up to date.
    fresh = FALSE
  )
}

# Opens the model as `context$session`. The caller must close it with on.exit().
open_engine_session <- function(context) {
  model <- context$model
  load <- context$load
  size_states(model, load$rows)
  warn_of_shuffled_states(model, context$sources[[1]])
  spec <- model_spec(model, context$mode, context$sources[[1]]$shapes)
  if (context$mode != "train" && is_random_model(model)) spec$seed <- draw_seed()
  session <- context$session <- new_engine_session(model, trains = context$mode == "train")
  sources <- lapply(compact(context$sources), within_session, session)
  estimate <- function() {
    batch <- engine_estimate(spec, load$rows, modest_gpu)
    new_work_estimate(batch$work, batch$work * load$steps, sum(batch$memory$bytes))
  }
  on_device(context$device, estimate, function(device) {
    session$device <- device
    on_split <- function(rows, part_rows) report_split(device, rows, part_rows)
    session$handle <- engine_open(spec, engine_place(device), sources, on_split)
  })
  model$device <- session$device$name
  log_placement(sprintf("Layer '%s'", layer_names(leaves_of(model))), session$device)
}

close_engine_session <- function(session) if (!is.null(session$handle)) engine_close(session$handle)

current_values <- function(entries) {
  values <- vector("list", length(entries))
  for (i in seq_along(entries)) {
    values[i] <- list(entries[[i]]$layer$weights[[entries[[i]]$name]]$values)
  }
  values
}

# Sends the model to the engine.
push_model <- function(session) {
  slots <- if (session$trains) session$model$compiled$slots
  session$values <- current_values(session$entries)
  engine_write(session$handle, session$values, slots_by_weight(slots, session$entries))
  push_progress(session)
}

push_progress <- function(session) {
  if (session$trains) engine_set_progress(session$handle, progress_of(session$model))
}

progress_of <- function(model) {
  compiled <- model$compiled
  list(
    steps = model$steps, updates = compiled$updates,
    learning_rate = compiled$optimizer$learning_rate
  )
}

# Brings what training has changed back into the model, all or nothing.
pull_model <- function(session) {
  stored <- engine_read(session$handle)
  progress <- engine_progress(session$handle)
  suspendInterrupts({
    store_state(session$model, session$entries, stored, progress)
    session$values <- stored$weights
    session$epochs_pulled <- engine_epochs(session$handle)
  })
}

store_state <- function(model, entries, stored, progress) {
  slots <- store_slots(model$compiled$slots, entries, stored$slots)
  store_values(entries, stored$weights)
  model$compiled$slots <- slots
  store_progress(model, progress)
}

store_progress <- function(model, progress) {
  model$steps <- progress[["steps"]]
  model$compiled$updates <- progress[["updates"]]
  model$compiled$optimizer$learning_rate <- progress[["learning_rate"]]
}

# Runs the user's code in the middle of training, and passes on what it changes in the model. A
# `lazy` call fetches the model only if that code touches a model or a layer, which spares a
# generator a copy of all weights for each batch.
with_current_model <- function(session, code, lazy = FALSE) {
  if (!session$trains) {
    return(code)
  }
  outer <- the$stale_sessions
  the$stale_sessions <- c(outer, session)
  session$fresh <- FALSE
  on.exit({
    the$stale_sessions <- outer
    if (session$fresh) push_changes(session)
  })
  if (!lazy) refresh_session(session)
  code
}

refresh_session <- function(session) {
  if (!session$fresh) pull_model(session)
  session$fresh <- TRUE
}

push_changes <- function(session) {
  has_same_weights <- identical(current_values(session$entries), session$values)
  if (has_same_weights) push_progress(session) else push_model(session)
}
