# predict() on a few rows is mostly checks and planning. A shortcut repeats a call that has passed
# them, for as long as the model, the settings and the form of the data are the same.

most_shortcut_rows <- 32
most_shortcut_work <- 2^21
most_shortcuts <- 64

setting_variables <- paste0("MINNOW_", toupper(c(names(setting_checks), "simd")))

# All that a prediction depends on but the values. What has not changed compares by address.
circumstances <- function(parts, x) {
  form <- if (is.data.frame(x)) {
    columns <- unclass(x)
    list(.row_names_info(x, 2L), lapply(columns, attributes), lapply(columns, typeof))
  } else {
    list(typeof(x), length(x), dim(x), dimnames(x)[-1], names(x), oldClass(x))
  }
  list(
    form, lapply(parts, as.list.environment), the$settings, the$sharers,
    Sys.getenv(setting_variables, names = FALSE)
  )
}

# The values of each part of the table, for data of a form that has passed the checks.
values_for <- function(shortcut, x) {
  if (!is.data.frame(x)) {
    return(list(x))
  }
  values <- .subset(x, shortcut$places)
  for (i in shortcut$factors) values[[i]] <- level_codes(values[[i]], shortcut$levels[[i]])
  values
}

# Whether the values of `x` need no other check than that they are finite.
has_plain_values <- function(model, x) {
  is.null(model$preprocess) && length(model$inputs) == 1 && !isS4(x) &&
    (is.data.frame(x) || is.numeric(x)) && identical(input_rules(model), list(list(NULL, Inf)))
}

runs_plainly <- function(model) {
  cpu <- cpu_device()
  identical(model$device, cpu$name) && memory_limit(cpu) == Inf && memory_growth(cpu) &&
    !isTRUE(setting("log_device_placement"))
}

# After a call with only `x` and `type`, whose batches came from `source`.
leave_shortcut <- function(model, x, source) {
  rows <- source$settings$rows
  is_few <- rows %in% seq_len(most_shortcut_rows)
  if (!is_few || !has_plain_values(model, x) || !runs_plainly(model)) {
    return()
  }
  spec <- model_spec(model, "predict", source$shapes)
  if (engine_estimate(spec, rows, NULL)$work > most_shortcut_work) {
    return()
  }
  table <- source$tables[[1]]
  # Other values could need a warning.
  if (!is.null(table$columns$untrained) || has_value_checks(model)) {
    return()
  }
  shortcut <- list(
    table = table, parts = parts_of(model), network = engine_network(spec),
    weights = current_values(weight_entries(model)), simd = Sys.getenv("MINNOW_SIMD")
  )
  if (is.data.frame(x)) {
    shortcut$places <- match(table$columns$names, as_utf8(names(x)))
    shortcut$levels <- table$columns$levels
    shortcut$factors <- which(lengths(shortcut$levels) > 0)
  }
  # Values that had to be converted or moved would have to be so again.
  if (anyNA(shortcut$places) ||
    !identical(unname(values_for(shortcut, x)), lapply(table$parts, `[[`, "values"))) {
    return()
  }
  shortcut$circumstances <- circumstances(shortcut$parts, x)
  drop_shortcuts(if (length(the$shortcuts) < most_shortcuts) model$name else names(the$shortcuts))
  # It goes when the model does.
  the$shortcuts[[model$name]] <- engine_weak_reference(model, shortcut)
}

drop_shortcuts <- function(names) {
  for (reference in compact(the$shortcuts[names])) engine_weak_release(reference)
  the$shortcuts[names] <- NULL
}

# The outputs, or NULL if the call must go the long way.
take_shortcut <- function(model, x) {
  shortcut <- engine_weak_value(the$shortcuts[[model$name]], model)
  if (is.null(shortcut) || !identical(circumstances(shortcut$parts, x), shortcut$circumstances)) {
    return(NULL)
  }
  engine_predict_again(
    shortcut$network, shortcut$weights, shortcut$table, values_for(shortcut, x), shortcut$simd
  )
}
