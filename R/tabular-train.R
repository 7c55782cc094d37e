# Trains each setting of a portfolio on each fold, as one fleet.

# The plain value that a worker needs to train any of them. `folds` has the fold of each row.
new_tabular_task <- function(inputs, code_counts, response, folds, clock = NULL, settings = NULL) {
  list(
    inputs = inputs, code_counts = code_counts, response = response, folds = folds, clock = clock,
    settings = settings, seed = draw_seed(), device = NULL,
    stops_together = has_small_folds(response, folds)
  )
}

# What one setting has learned: `models`, or the `coefficients` of a linear model, and their
# out-of-fold eta.
new_bag <- function(name, oof, models = NULL, coefficients = NULL, is_ridge = FALSE,
                    hidden = integer(), epochs = NA_real_) {
  list(
    name = name, oof = oof, models = models, coefficients = coefficients, is_ridge = is_ridge,
    hidden = hidden, epochs = epochs
  )
}

# Gives the `bags` of the settings that ended on every fold, the `device`, and whether training
# `is_cut` short. With small folds, settings first train to the end. Those whose folds together were
# best at an earlier epoch then train again, on a shorter schedule.
train_bags <- function(task, device, verbose) {
  folds <- max(task$folds)
  count <- length(task$settings) * folds
  collect_garbage(task)
  trial_of <- tabular_trials(task)
  search <- list(task = list(folds = seq_len(folds)), sample = trial_of(1), count = count)
  task$device <- search_device(search, device)
  records <- repeats <- vector("list", count)
  progress <- models_progress(count * (1 + task$stops_together), verbose)
  on.exit(progress$close())
  again <- numeric()
  until_interrupt(function() length(whole_bags(task, records)) > 0, {
    keep <- function(i, record) records[[i]] <<- record
    send_tabular_trials(task, seq_len(count), keep, progress$show, trial_of)
    stops <- vapply(split(records, rep(seq_along(task$settings), each = folds)), pooled_epoch, 0)
    task$settings <- Map(shortened_setting, task$settings, stops)
    again <- trials_of(which(!is.na(stops)), folds)
    show <- function(done, ...) progress$show(count + done * count / length(again))
    keep <- function(i, record) repeats[[again[i]]] <<- record
    send_tabular_trials(task, again, keep, show, function(i) trial_of(i, task$settings))
  })
  report_network_errors(records)
  bags <- c(whole_bags(task, repeats), whole_bags(task, records))
  names <- vapply(bags, `[[`, "", "name")
  list(
    bags = bags[stats::na.omit(match(vapply(task$settings, `[[`, "", "name"), names))],
    device = unique(unlist(lapply(records, `[[`, "device"))) %||% "CPU:0",
    is_cut = any(lengths(c(records, repeats[again])) == 0)
  )
}

# With nothing to keep, an interrupt is like any other.
until_interrupt <- function(has_result, code) {
  withRestarts(
    withCallingHandlers(code, interrupt = function(condition) {
      if (has_result()) invokeRestart("keep_result")
    }),
    keep_result = function() {
      warn_minnow("Training was interrupted. The model has the settings that had finished.")
    }
  )
}

report_network_errors <- function(records) {
  errors <- lapply(records, `[[`, "error")
  if (all(lengths(errors) > 0)) {
    abort_minnow(errors[[1]]$kind, "No network could be trained.", lines_of(errors[[1]]$message))
  }
  warn_of_failures(lapply(errors, `[[`, "message"), "Network", "Its setting is left out.")
}

# NA if there is no need to stop earlier than the end.
pooled_epoch <- function(records) {
  curves <- lapply(records, `[[`, "curve")
  if (any(lengths(curves) == 0) || length(curves[[1]]) < 5) {
    return(NA_real_)
  }
  curve <- Reduce(`+`, curves)
  # Each epoch counts with its neighbours, so that none wins by luck.
  padded <- c(curve[1], curve, curve[length(curve)])
  smooth <- stats::filter(padded, rep(1, 3))[seq_along(curve) + 1]
  best <- which.min(smooth)[1]
  last <- smooth[length(smooth)]
  # A mean of networks overfits less than each one, so a small gain is none.
  small <- min(0.03 * abs(last), 0.1 * (smooth[1] - smooth[best]))
  if (isTRUE(last - smooth[best] > small)) as.double(best) else NA_real_
}

# Trials are numbered fold by fold within each setting, so the first settings end first.
whole_bags <- function(task, records) {
  folds <- max(task$folds)
  compact(lapply(seq_along(task$settings), function(i) {
    own <- records[trials_of(i, folds)]
    models <- compact(lapply(own, `[[`, "model"))
    if (length(models) == folds) {
      oof <- do.call(rbind, lapply(own, `[[`, "eta"))[order(order(task$folds)), , drop = FALSE]
      setting <- task$settings[[i]]
      epochs <- mean(vapply(own, `[[`, 0, "epochs"))
      new_bag(setting$name, oof, models, hidden = setting$hidden, epochs = epochs)
    }
  }))
}

# Returns a function that makes each trial. A setting's network is traced once for all its folds,
# unless each fold chooses its own columns.
tabular_trials <- function(task) {
  folds <- max(task$folds)
  total <- length(task$folds)
  response <- task$response
  data_for <- shared_data(
    unname(task$inputs), response_targets(response), response_weights(response)
  )
  columns <- sum(vapply(task$inputs[names(task$inputs) != "codes"], ncol, 0))
  templates <- new_memory()
  function(number, settings = task$settings) {
    place <- (number - 1) %/% folds + 1
    setting <- settings[[place]]
    is_held_out <- task$folds == (number - 1) %% folds + 1
    rows <- which(!is_held_out)
    # Batches of one size leave no last one of a few rows, whose step would be mostly noise.
    batches <- ceiling(total * (1 - 1 / folds) / setting$batch_size)
    kept <- kept_columns(setting, total)
    screens <- kept < 0.7 * columns
    template <- templates(list(setting, if (screens) number), with_seed(task, place, 0, {
      read <- if (screens) screened_columns(task, rows, kept)
      model <- model_state(tabular_network(task, setting, batches * setting$epochs, read))
      # The encoder has made these inputs, so what a review says of them is of no use to anyone.
      list(model = model, data = suppressWarnings(data_for(model), classes = "minnow_warning"))
    }))
    new_trial(
      redrawn_network(template$model, with_seed(task, place, number, draw_seed())), template$data,
      fold_sources(template$data, rows, which(is_held_out), batches),
      fit_options(epochs = setting$epochs)$settings,
      if (task$stops_together) list() else list(tabular_stopping(setting$epochs))
    )
  }
}

fold_sources <- function(data, rows, held_out, batches) {
  batch_size <- ceiling(length(rows) / batches)
  list(
    training = table_source(data$tables, length(rows), batch_size, shuffle = TRUE, listed = rows),
    validation = table_source(data$evaluation_tables, length(held_out), 256, listed = held_out)
  )
}

# The rate falls to the end, and with it the loss may fall again, so patience is long.
tabular_stopping <- function(epochs) {
  callback_early_stopping(patience = max(ceiling(epochs / 2), 5), restore_best_weights = TRUE)
}

run_tabular_trials <- function(task, numbers, on_record, show = ignore,
                               trial_of = tabular_trials(task)) {
  on_end <- function(i, trial, outcome) {
    if (!outcome$stopped) on_record(i, tabular_record(task, trial, outcome))
  }
  within_time(task$clock, show, function(show) {
    run_fleet(
      length(numbers), function(i) trial_of(numbers[i]), on_end, task$device,
      function() new_work_estimate(bytes = 0), show
    )
  })
}

tabular_record <- function(task, trial, outcome) {
  if (!is.null(outcome$error)) {
    return(list(error = outcome$error))
  }
  history <- note_restored_epoch(trial, outcome)$history
  model <- trial$model
  # Only prediction is left to do.
  list2env(list(compiled = NULL, history = NULL, classes = NULL), model)
  eta_of <- function(rows) network_eta(model, take_rows(task$inputs, rows), model$device)
  # Cox's likelihood leaves each model's level open, and the folds must agree on it.
  if (task$response$family$name == "cox") {
    shift_network(model, -mean(eta_of(spaced_rows(length(task$folds), 5000))))
  }
  on.exit(collect_garbage(task))
  list(
    model = handle_of(model), eta = eta_of(trial$sources$validation$listed), device = model$device,
    epochs = as.double(history$restored_epoch %||% length(history$epochs)),
    curve = if (task$stops_together) history$metrics$val_loss
  )
}

# R lets garbage grow in proportion to what is alive, which for a large table is gigabytes.
collect_garbage <- function(task) if (sum(lengths(task$inputs)) > 1e7) gc()

# The inputs are the encoder's own, so they need none of the checks of predict().
network_eta <- function(model, inputs, device) {
  tables <- lapply(unname(inputs), function(input) dense_table(input, nrow(input), ncol(input)))
  source <- table_source(tables, tables[[1]]$rows, 256)
  run_inference(model, "predict", engine_predict, source, NULL, NULL, 0, device)[[1]]
}

# To the workers, if there are any. `on_record(i, record)` hears of each of `numbers` that ends.
send_tabular_trials <- function(task, numbers, on_record, show, trial_of) {
  count <- length(numbers)
  if (count == 0 || is_time_up(task$clock)) {
    return()
  }
  if (!has_workers()) {
    return(run_tabular_trials(task, numbers, on_record, show, trial_of))
  }
  former <- options(future.globals.maxSize = Inf)
  on.exit(options(former))
  slots <- min(future::nbrOfWorkers(), count, 100)
  # Each batch carries the table, so there are few.
  batches <- unname(split(seq_len(count), ceiling(seq_len(count) / ceiling(count / (2 * slots)))))
  order <- list(task = task, session = get_session(), host_workers = count_workers_by_host(slots))
  launch <- function(batch) {
    future::future(
      quote(.minnow_run(.minnow_order, .minnow_batch)),
      substitute = FALSE, seed = NULL, packages = "minnow",
      globals = list(
        .minnow_run = run_tabular_batch, .minnow_order = order, .minnow_batch = numbers[batch]
      )
    )
  }
  collect_batches(batches, slots, launch, on_record, show, task$clock)
}

run_tabular_batch <- function(order, numbers) {
  records <- vector("list", length(numbers))
  as_worker(order, {
    run_tabular_trials(order$task, numbers, function(i, record) records[[i]] <<- record)
  })
  records
}
