# A layer's activation, regularizers and constraints, where they are functions.

# Traces the functions among a layer's settings, once the shapes that they take are known.
trace_settings <- function(layer, signature) {
  functions <- parts_in(layer$functions)
  for (key in setdiff(names(functions), "fn")) {
    weight <- sub("_(regularizer|constraint)$", "", key)
    if (weight == "recurrent") weight <- "recurrent_kernel"
    # A bidirectional layer has two of each.
    found <- signature$weights[endsWith(names_or_blanks(signature$weights), weight)]
    is_of_output <- weight %in% c("activation", "activity")
    if (!is_of_output && length(found) == 0) next
    form <- if (is_of_output) batch_form(signature$outputs[[1]]) else new_form(found[[1]]$shape)
    stored <- traced_setting(functions[[key]], form, key, layer)
    layer$config[[if (key == "activation") "activation_function" else key]] <- stored
    if (key == "activation") layer$config$last_activation <- activation_in(stored$program)
  }
  mark_traced(layer$functions)
  layer$functions <- NULL
}

traced_setting <- function(fn, form, key, layer) {
  what <- sprintf("the `%s` of layer '%s'", key, layer$name)
  checked <- function(x) {
    if (endsWith(key, "regularizer")) fn(x) else same_shape_result(fn(x), x, what)
  }
  compact(list(program = trace_program(checked, list(form), what), keras = attr(fn, "keras")))
}

same_shape_result <- function(result, x, what) {
  y <- result_tensor(result, what)
  if (!identical(static_shape(y), static_shape(x))) {
    abort_input(sprintf(
      "%s must keep the shape %s, but gives %s.", capitalized(what),
      format_shape(static_shape(x)), format_shape(static_shape(y))
    ))
  }
  y
}

# Settings that are functions wait in `functions` until their shapes are known.
set_functions_aside <- function(layer) {
  keys <- NULL
  for (key in names(layer$config)) if (is.function(layer$config[[key]])) keys <- c(keys, key)
  if (!is.null(keys)) {
    layer$functions <- do.call(new_definition, lapply(layer$config[keys], with_variables_frozen))
    layer$config[keys] <- lapply(keys, function(key) if (key == "activation") "linear")
    layer$config <- compact(layer$config)
  }
}
