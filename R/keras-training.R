# What compile() adds, in Keras's form: its settings, and the optimizer's state.

schedule_makers <- function() {
  names <- grep("^learning_rate_schedule_", names(topenv()), value = TRUE)
  stats::setNames(mget(names, topenv()), sub("learning_rate_schedule_", "", names, fixed = TRUE))
}

compile_from_keras <- function(model, config) {
  outputs <- length(model$outputs)
  compile(
    handle_of(model), optimizer_from_keras(config[["optimizer"]] %||% config$optimizer_config),
    each_keras_object(config[["loss"]], function(loss) from_keras_object(loss, loss_makers)),
    metrics_from_keras(config$metrics, outputs), loss_weights = config$loss_weights,
    weighted_metrics = metrics_from_keras(config$weighted_metrics, outputs)
  )
}

is_keras_list <- function(x) is.list(x) && is.null(x$class_name)

each_keras_object <- function(x, convert) {
  if (is_keras_list(x)) lapply(x, each_keras_object, convert) else if (!is.null(x)) convert(x)
}

# A metric that minnow lacks is left out, which leaves training as it was.
metrics_from_keras <- function(given, outputs) {
  makers <- c(metric_makers, loss_makers, list(mean_metric_wrapper = function(name) name))
  metrics <- each_keras_object(given, function(object) {
    tryCatch(
      {
        is_loss <- is.list(object) && any(grepl("losses", object$module, fixed = TRUE))
        metric <- from_keras_object(object, if (is_loss) loss_makers else makers)
        as_metric(metric, "metrics")
        metric
      },
      error = function(error) {
        name <- if (is.list(object)) Find(is_string, object[c("config", "class_name")]) else object
        warn_minnow(
          sprintf("The model is compiled without its metric `%s`.", name),
          lines_of(conditionMessage(error))[1]
        )
        NULL
      }
    )
  })
  known <- function(x) if (is_bare_list(x)) compact(lapply(x, known)) else x
  if (outputs == 1) {
    known(metrics)
  } else if (is.null(names(metrics)) && length(metrics) != outputs) {
    rep(list(known(metrics)), outputs)
  } else {
    lapply(metrics, known)
  }
}

optimizer_from_keras <- function(optimizer) {
  # Some versions keep the name that compile() was given.
  if (is_string(optimizer)) optimizer <- list(class_name = optimizer, config = list())
  # Wrappers for mixed precision, and keras 2's mark of its newer optimizers.
  optimizer <- optimizer$config$inner_optimizer %||% optimizer
  optimizer$class_name <- sub("^Custom>", "", optimizer$class_name)
  rate <- optimizer$config$learning_rate %||% optimizer$config$lr
  optimizer$config$learning_rate <- from_keras_object(rate, schedule_makers())
  if (!isTRUE(optimizer$config$use_ema)) {
    optimizer$config[c("ema_momentum", "ema_overwrite_frequency")] <- NULL
  }
  made <- from_keras_object(optimizer, optimizer_makers)
  made$decay <- keras2_decay(optimizer$config["decay"])$decay
  made
}

is_in_keras <- function(config) {
  !config$kind %in% c("quantile", "function", "mean", "sum") &&
    (is.null(config$class_id) || grepl("precision|recall|sensitivity", config$kind)) &&
    !(config$kind == "categorical_generalized_cross_entropy" && config$from_logits)
}

# NULL if Keras lacks a loss, the schedule or the step. A metric that it lacks is left out.
compile_to_keras <- function(model) {
  compiled <- model$compiled
  heads <- compiled$heads
  has_losses <- all(vapply(heads, function(head) is_in_keras(head$loss), NA))
  if (is.null(compiled) || !has_losses || length(own_training_parts(model)) > 0) {
    return(NULL)
  }
  names(heads) <- names(model$outputs)
  by_head <- function(weighted) {
    lists <- lapply(heads, function(head) {
      is_wanted <- function(metric) metric$weighted == weighted && is_in_keras(metric$config)
      lapply(Filter(is_wanted, head$metrics), metric_to_keras)
    })
    if (sum(lengths(lists)) > 0) one_or_all(lists)
  }
  list(
    optimizer = optimizer_to_keras(compiled$optimizer),
    loss = one_or_all(lapply(heads, function(head) loss_to_keras(head$loss))),
    loss_weights = one_or_all(lapply(heads, function(head) python_float(head$loss_weight))),
    metrics = by_head(FALSE), weighted_metrics = by_head(TRUE)
  )
}

# Where Keras refuses a whole number.
python_float <- function(x) structure(sprintf("%.17e", x), class = "json")

object_to_keras <- function(module, config) {
  keras_object(module, camel_case(config$kind), config[names(config) != "kind"])
}

# The settings of a loss or a metric, as Keras's classes take them.
score_settings <- function(config) {
  arguments <- unlist(lapply(c(loss_makers, metric_makers), function(maker) names(formals(maker))))
  config <- config[names(config) %in% c("kind", arguments)]
  if (config$kind == "categorical_generalized_cross_entropy") config$from_logits <- NULL
  config$axis <- shift_axis(config[["axis"]], -1)
  if (!is.null(config$target_class_ids)) config$target_class_ids <- as.list(config$target_class_ids)
  floats <- intersect(names(config), c("delta", "beta", "threshold"))
  replace(config, floats, lapply(config[floats], python_float))
}

loss_to_keras <- function(loss) object_to_keras(".losses", score_settings(loss))

# Keras has no metric of these kinds, but takes the loss as one.
only_losses_in_keras <- c(
  "huber", "cosine_similarity", "binary_focal_crossentropy", "categorical_focal_crossentropy",
  "categorical_generalized_cross_entropy", "dice", "tversky", "circle", "ctc"
)

metric_to_keras <- function(metric) {
  config <- metric$config
  if (config$kind == "accuracy") {
    return(config$kind)
  }
  if (config$kind %in% only_losses_in_keras) {
    return(loss_to_keras(config))
  }
  if (counts_positives(config)) names(config) <- sub("^threshold$", "thresholds", names(config))
  config <- score_settings(config[names(config) != "reduction"])
  config$kind <- switch(config$kind,
    cosine = "cosine_similarity", log_cosh = "log_cosh_error", config$kind
  )
  object_to_keras(".metrics", config)
}

optimizer_to_keras <- function(optimizer) {
  config <- optimizer[!names(optimizer) %in% c("kind", "schedule", "decay")]
  config$learning_rate <- python_float(config$learning_rate)
  for (name in intersect(names(config), c("momentum", "weight_decay"))) {
    config[[name]] <- python_float(config[[name]])
  }
  schedule <- optimizer$schedule
  if (is.null(schedule) && !is.null(optimizer$decay)) {
    schedule <- fields_in(
      learning_rate_schedule_inverse_time_decay(optimizer$learning_rate, 1, optimizer$decay)
    )
  }
  if (!is.null(schedule)) config$learning_rate <- schedule_to_keras(schedule)
  keras_object(".optimizers", camel_case(optimizer$kind), config)
}

schedule_to_keras <- function(schedule) {
  if (!is.null(schedule$boundaries)) {
    schedule <- c(schedule["kind"], lapply(schedule[c("boundaries", "values")], as.list))
  }
  object_to_keras(".optimizers.schedules", schedule)
}

# Keras's variables after the count and the rate, each as a `slot` and the place of its `weight`.
keras_slots <- function(model, entries) {
  optimizer <- model$compiled$optimizer
  groups <- switch(optimizer$kind,
    sgd = if (optimizer$momentum != 0) "momentum",
    adam = c(list(c("momentum", "velocity")), if (optimizer$amsgrad) "velocity_hat"),
    rmsprop = c(
      "velocity", if (optimizer$momentum != 0) "momentum",
      if (optimizer$centered) "average_gradient"
    ),
    adagrad = "accumulator",
    adadelta = list(c("accumulated_grad", "accumulated_delta_var")),
    adamax = list(c("momentum", "norm")), nadam = , lamb = list(c("momentum", "velocity")),
    lion = "momentum", ftrl = list(c("accumulator", "linear")),
    adafactor = list(c("rows", "columns", "velocity"))
  )
  trained <- intersect(keras_weight_order(model, entries), which(vapply(entries, is_trained, NA)))
  do.call(rbind, c(
    list(data.frame(slot = character(), weight = integer())),
    lapply(
      groups, function(slots) expand.grid(slot = slots, weight = trained, stringsAsFactors = FALSE)
    )
  ))
}

# Adafactor's averages over one of the last two axes are at the start of their slots.
keras_slot_shape <- function(slot, shape) {
  if (!slot %in% c("rows", "columns")) {
    shape
  } else if (length(shape) > 1) {
    shape[-(length(shape) - (slot == "columns"))]
  }
}

# What Keras keeps after the slots, and minnow works out from the count of updates.
keras_extra_state <- function(optimizer, updates) {
  if (optimizer$kind == "nadam") {
    optimizer$beta_1^updates * prod(1 - 0.96^seq_len(min(updates, 1000)) / 2)
  }
}

optimizer_arrays <- function(model) {
  optimizer <- model$compiled$optimizer
  entries <- weight_entries(model)
  stored <- slots_by_weight(model$compiled$slots, entries)
  floats <- function(values) writeBin(as.double(values), raw(), size = 4)
  slots <- keras_slots(model, entries)
  arrays <- c(
    list(new_stored_tensor(NULL, model$compiled$updates)),
    if (is.null(c(optimizer$schedule, optimizer$decay))) {
      list(new_stored_tensor(NULL, floats(optimizer$learning_rate)))
    },
    Map(function(slot, i) {
      shape <- keras_slot_shape(slot, entries[[i]]$shape)
      start <- if (slot == "accumulator") optimizer$initial_accumulator_value else 0
      values <- stored[[i]][[slot]] %||% floats(rep(start, prod(shape)))
      new_stored_tensor(shape, values[seq_len(4 * prod(shape))])
    }, slots$slot, slots$weight),
    lapply(keras_extra_state(optimizer, model$compiled$updates), function(value) {
      new_stored_tensor(NULL, floats(value))
    })
  )
  stats::setNames(arrays, paste0("optimizer/vars/", seq_along(arrays) - 1))
}

# State for other weights, as after freezing without compiling, is left out, as Keras leaves it.
restore_optimizer <- function(model, file) {
  entries <- weight_entries(model)
  slots <- keras_slots(model, entries)
  count <- if (hdf5_has(file, "optimizer/vars")) length(names(file[["optimizer/vars"]])) else 0
  count <- count - length(keras_extra_state(model$compiled$optimizer, 0))
  # Without slots, the count of steps still sets a schedule's rate.
  first <- if (nrow(slots) == 0) min(count, 1) else count - nrow(slots)
  if (!first %in% 1:2) {
    return()
  }
  values <- vector("list", length(entries))
  for (i in seq_len(nrow(slots))) {
    stored <- hdf5_array(file, paste0("optimizer/vars/", first + i - 1))
    weight <- slots$weight[i]
    shape <- entries[[weight]]$shape
    if (!same_shape(stored$shape, keras_slot_shape(slots$slot[i], shape))) {
      return()
    }
    bytes <- stored$values()
    bytes <- c(bytes, raw(4 * prod(shape) - length(bytes)))
    values[[weight]] <- c(values[[weight]], stats::setNames(list(bytes), slots$slot[i]))
  }
  model$compiled$slots <- store_slots(list(), entries, values)
  model$compiled$updates <- check_number(as.double(file[["optimizer/vars/0"]]$read()), 0, 2^53)
}
