# Trains each setting of a portfolio on each fold, as one fleet.

# The plain value that a worker needs to train any of them. `folds` has the fold of each row.
new_tabular_task <- function(inputs, code_counts, response, folds, clock = NULL, settings = NULL) {
  list(
    inputs = inputs, code_counts = code_counts, response = response, folds = folds, clock = clock,
    settings = settings, seed = draw_seed(), device = NULL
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
# `is_cut` short.
train_bags <- function(task, device, verbose) {
  count <- length(task$settings) * max(task$folds)
  trial_of <- tabular_trials(task)
  task$device <- search_device(list(sample = trial_of(1), count = count), device)
  records <- vector("list", count)
  on_record <- function(i, record) records[[i]] <<- record
  progress <- models_progress(count, verbose)
  on.exit(progress$close())
  withCallingHandlers(
    withRestarts(
      if (has_workers()) {
        send_tabular_trials(task, count, on_record, progress$show)
      } else {
        run_tabular_trials(task, seq_len(count), on_record, progress$show, trial_of)
      },
      keep_bags = function() {
        warn_minnow("Training was interrupted. The model has the settings that had finished.")
      }
    ),
    # With nothing to keep, it is an interrupt like any other.
    interrupt = function(condition) {
      if (length(whole_bags(task, records)) > 0) invokeRestart("keep_bags")
    }
  )
  bags <- whole_bags(task, records)
  errors <- compact(lapply(records, `[[`, "error"))
  if (length(bags) == 0 && length(errors) > 0) {
    abort_minnow(errors[[1]]$kind, "No network could be trained.", lines_of(errors[[1]]$message))
  }
  warn_of_failures(lapply(records, function(one) one$error$message), "Network", "Its setting is left out.")
  used <- unique(unlist(lapply(records, `[[`, "device")))
  list(bags = bags, device = used %||% "CPU:0", is_cut = any(lengths(records) == 0))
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

# Returns a function that makes each trial. A setting's network is traced once for all its folds.
tabular_trials <- function(task) {
  folds <- max(task$folds)
  response <- task$response
  data_for <- shared_data(
    unname(task$inputs), response_targets(response), response_weights(response)
  )
  templates <- new_memory(most = 1)
  function(number) {
    place <- (number - 1) %/% folds + 1
    setting <- task$settings[[place]]
    is_held_out <- task$folds == (number - 1) %% folds + 1
    # Batches of one size leave no last one of a few rows, whose step would be mostly noise.
    batches <- ceiling(length(task$folds) * (1 - 1 / folds) / setting$batch_size)
    template <- templates(place, with_seed(task, place, 0, {
      model <- model_state(tabular_network(task, setting, batches * setting$epochs))
      list(model = model, data = suppressWarnings(data_for(model), classes = "minnow_warning"))
    }))
    source <- function(tables, rows, batch_size, shuffle) {
      table_source(tables, length(rows), batch_size, 0, shuffle, rows)
    }
    data <- template$data
    rows <- which(!is_held_out)
    sources <- list(
      training = source(data$tables, rows, ceiling(length(rows) / batches), TRUE),
      validation = source(data$evaluation_tables, which(is_held_out), 512, FALSE)
    )
    stopping <- callback_early_stopping(patience = setting$patience, restore_best_weights = TRUE)
    new_trial(
      redrawn_network(template$model, with_seed(task, place, number, draw_seed())), data, sources,
      fit_options(epochs = setting$epochs)$settings, if (setting$patience > 0) list(stopping) else list()
    )
  }
}

# A copy with other random weights. The last bias keeps the base rate.
redrawn_network <- function(template, seed) {
  model <- model_state(copy_model(handle_of(template)))
  model$seed <- seed
  for (entry in weight_entries(model)) {
    is_drawn <- entry$learned && !identical(entry$layer$config$bias_initializer$kind, "constant")
    if (is_drawn) entry$layer$weights[[entry$name]]$values <- NULL
  }
  initialize_weights(leaves_of(model), seed)
  model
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
    output <- model$outputs[[1]]
    bias <- engine_decode(output$node$layer$weights$bias$values, 1)
    set_layer_values(output, bias = bias - mean(eta_of(spaced_rows(length(task$folds), 5000))))
  }
  list(
    model = handle_of(model), eta = eta_of(trial$sources$validation$listed), device = model$device,
    epochs = as.double(history$restored_epoch %||% length(history$epochs))
  )
}

# The inputs are the encoder's own, so they need none of the checks of predict().
network_eta <- function(model, inputs, device) {
  tables <- lapply(unname(inputs), function(input) dense_table(input, nrow(input), ncol(input)))
  source <- table_source(tables, tables[[1]]$rows, 256)
  run_inference(model, "predict", engine_predict, source, NULL, NULL, 0, device)[[1]]
}

send_tabular_trials <- function(task, count, on_record, show) {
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
      globals = list(.minnow_run = run_tabular_batch, .minnow_order = order, .minnow_batch = batch)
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
