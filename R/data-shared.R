# One set of data for many models: checked once for each way of reading it, and one copy of each
# table.

# Returns a function that evaluates `value` only for a `key` that it has not had before. It keeps
# at `most` so many.
new_memory <- function(most = Inf) {
  keys <- list()
  values <- list()
  function(key, value) {
    for (i in seq_along(keys)) {
      if (identical(keys[[i]], key)) {
        return(values[[i]])
      }
    }
    force(value)
    place <- min(length(keys) + 1, most)
    keys[[place]] <<- key
    values[place] <<- list(value)
    value
  }
}

# Returns a function that does check_data() for a model.
shared_data <- function(x, y, sample_weight = NULL, class_weight = NULL,
                        args = c("x", "y", "sample_weight")) {
  shapes <- new_memory()
  readings <- new_memory()
  tables <- new_memory()
  by_name <- vapply(list(x, y, sample_weight), function(part) {
    is_bare_list(part) && !is.null(names(part))
  }, NA)
  one_copy <- function(table) {
    fields <- c("rows", "parts", "starts", "row_numbers", "values", "row_names")
    table <- table[intersect(names(table), fields)]
    tables(table, table)
  }
  read <- function(model, known) {
    data <- check_data(model, x, y, sample_weight, class_weight, known, args)
    data$tables <- lapply(data$tables, one_copy)
    data$evaluation_tables <- lapply(data$evaluation_tables, one_copy)
    data
  }
  # `first` is the data that the model trains on, if this is not.
  function(model, first = NULL, mode = "validate") {
    known <- if (is.null(first)) known_encodings(model) else encodings_after(first, mode)
    if (!is_built(model)) {
      key <- list(known$columns, input_key(model, 1, known))
      shape <- shapes(key, input_tables(model, x, known, args[1])[[1]]$shape)
      if (!is_built(model)) build_for_data(model, shape)
    }
    key <- list(
      known, model$preprocess, model$raw_template, model$routes, model$compiled$heads,
      if (by_name[1]) input_names(model), if (any(by_name[-1])) output_names(model)
    )
    for (i in seq_along(model$inputs)) key[[length(key) + 1]] <- input_key(model, i, known)
    for (output in model$outputs) key[[length(key) + 1]] <- output_key(model, output)
    data <- readings(c(key, model$own_steps), read(model, known))
    if (!is.null(data$form)) trace_for_data(model, data$form)
    data
  }
}

# All that the checks of an input or an output ask of the layers, as plain values.

input_key <- function(model, i, known) {
  rules <- input_rules(model, i)
  if (!is.null(rules$text)) {
    rules$text <- list(text_config(rules$text), known$mode != "train" && counts_padding(model, i))
  }
  if (!is.null(rules$zero_variance)) rules$zero_variance <- lapply(rules$zero_variance, moments_of)
  shape <- if (is_built(model)) shape_of(model$inputs[[i]])
  list(rules, shape, if (anyNA(shape) || !is.null(rules$text)) trained_shape(model, i, known))
}

output_key <- function(model, output) {
  shape <- shape_of(output)
  # Where an output is open, its length depends on all the layers.
  list(
    if (anyNA(shape)) model else shape, last_activation(output),
    length(shape) == 3 && moves_only_inputs(model)
  )
}

count_rows <- function(x) if (is_bare_list(x) && length(x) > 0) count_rows(x[[1]]) else NROW(x)

# For any form of data in memory.
take_rows <- function(x, rows) {
  if (is_bare_list(x)) {
    return(lapply(x, take_rows, rows))
  }
  if (length(dim(x)) < 2) {
    return(x[rows])
  }
  whole_axes <- lapply(dim(x)[-1], seq_len)
  do.call(`[`, c(list(x, rows), whole_axes, drop = FALSE))
}

# Row numbers from 1, or a logical for each row.
check_rows <- function(rows, count, arg) {
  if (is.logical(rows) && length(rows) == count && !anyNA(rows)) rows <- which(rows)
  sound <- is_numbers(rows) && min(rows) >= 1 && max(rows) <= count &&
    (is.integer(rows) || all(rows == trunc(rows)))
  if (!sound) {
    abort_argument(arg, sprintf("one or more row numbers from 1 to %s", whole(count)), rows)
  }
  as.integer(rows)
}
