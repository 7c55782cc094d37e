# A run is a model opened on a device for one call. The engine keeps nothing after it is closed.

# Opens the job's model as `job$run`. The caller must close it with on.exit().
open_run <- function(job) {
  model <- job$model
  load <- job$load
  spec <- model_spec(model, job$mode, job$sources[[1]]$shapes)
  run <- job$run <- new.env(parent = emptyenv())
  run$model <- model
  run$trains <- job$mode == "train"
  run$entries <- weight_entries(model)
  sources <- lapply(compact(job$sources), within_run, run)
  estimate <- function() {
    batch <- engine_estimate(spec, load$rows, modest_gpu)
    list(step = batch$work, total = batch$work * load$steps, bytes = sum(batch$memory$bytes))
  }
  on_device(job$device, estimate, function(device) {
    run$device <- device
    on_split <- function(rows, part_rows) report_split(device, rows, part_rows)
    run$handle <- engine_open(spec, engine_place(device), sources, on_split)
  })
  model$device <- run$device$name
  log_placement(sprintf("Layer '%s'", layer_names(leaves_of(model))), run$device)
}

close_run <- function(run) if (!is.null(run$handle)) engine_close(run$handle)

current_values <- function(entries) {
  lapply(entries, function(entry) entry$layer$weights[[entry$name]]$values)
}

# Sends the model to the engine.
push_model <- function(run) {
  slots <- if (run$trains) run$model$compiled$slots
  run$values <- current_values(run$entries)
  engine_write(run$handle, run$values, slots_by_weight(slots, run$entries))
  push_progress(run)
}

push_progress <- function(run) {
  if (run$trains) engine_set_progress(run$handle, progress_of(run$model))
}

progress_of <- function(model) {
  compiled <- model$compiled
  list(
    steps = model$steps, updates = compiled$updates,
    learning_rate = compiled$optimizer$learning_rate
  )
}

# Brings what training has changed back into the model, all or nothing.
pull_model <- function(run) {
  stored <- engine_read(run$handle)
  progress <- engine_progress(run$handle)
  suspendInterrupts({
    store_state(run$model, run$entries, stored, progress)
    run$values <- stored$weights
    run$epochs_pulled <- engine_epochs(run$handle)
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
with_current_model <- function(run, code, lazy = FALSE) {
  if (!run$trains) {
    return(code)
  }
  outer <- the$stale_runs
  the$stale_runs <- c(outer, run)
  run$fresh <- FALSE
  on.exit({
    the$stale_runs <- outer
    if (run$fresh) push_changes(run)
  })
  if (!lazy) refresh_run(run)
  code
}

refresh_run <- function(run) {
  if (!run$fresh) pull_model(run)
  run$fresh <- TRUE
}

push_changes <- function(run) {
  if (identical(current_values(run$entries), run$values)) push_progress(run) else push_model(run)
}
