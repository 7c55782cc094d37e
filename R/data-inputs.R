# Checks each input of a model against the layers that read it.

# Builds the model if it has been waiting for a shape. Each table also gets the `fed_shape` that the
# engine is to read it as. `known$shapes` are those of the data that came first in this call, and
# `known$only_reads` says that the model is not about to train on it.
input_tables <- function(model, x, known, arg) {
  if (!is.null(model$preprocess)) x <- model$preprocess(x)
  if (is_bare_list(x) && length(x) > 1 && length(input_names(model)) == 1 &&
    token_count(model, 1) < Inf) {
    abort_argument(arg, "a matrix of tokens", x, "`pad_sequences()` makes one from a list.")
  }
  parts <- split_parts(x, input_names(model), arg, "input")
  tables <- lapply(seq_along(parts), function(i) {
    text <- text_reader(model, i)
    if (!is.null(text)) {
      return(text_table(text, parts[[i]], names(parts)[i], model$trained_shapes[[i]] %||% 1))
    }
    shape <- if (is_built(model)) shape_of(model$inputs[[i]])
    arg <- names(parts)[i]
    tokens <- token_count(model, i)
    if (tokens < Inf) refuse_words(parts[[i]], arg)
    x <- as_sequence(plain_values(parts[[i]]), shape, model$trained_shapes[[i]], arg)
    table <- as_table(x, if (!anyNA(shape)) shape, known$columns[[i]], arg)
    check_tokens(x, table, tokens, arg)
    if (isTRUE(known$only_reads)) warn_of_untrained_levels(table, known$columns[[i]], arg)
    table
  })
  warn_of_swaps(parts, lapply(known$columns, `[[`, "names"))
  with_fed_shapes(model, stats::setNames(tables, names(parts)), known)
}

# A vector is one sequence where the input's `shape`, or the one it was `trained` on, calls for one.
as_sequence <- function(x, shape, trained, arg) {
  is_vector <- is.vector(x, "numeric")
  if (is_vector && (same_shape(shape, NA) || same_shape(shape, c(length(x), 1)))) {
    return(t(unname(x)))
  }
  if (same_shape(shape, c(NA, 1)) && isTRUE(trained[1] > 1)) {
    if (is_vector) {
      return(t(unname(x)))
    }
    if (length(dim(x)) == 2 && nrow(x) > 1 && ncol(x) == 1) {
      warn_minnow(
        sprintf("Each row of `%s` is read as a sequence of one step.", arg),
        "For one sequence, give a vector. For many, give an array of samples, steps and features."
      )
    }
  }
  x
}

with_fed_shapes <- function(model, tables, known, remedy = NULL) {
  if (!is_built(model)) build_for_data(model, tables[[1]]$shape)
  wanted <- fed_shapes(model)
  for (i in seq_along(tables)) {
    fixed <- length(known$shapes) > 0 && sum(is.na(wanted[[i]])) > !isTRUE(known$fixes_shapes)
    shape <- if (fixed) known$shapes[[i]] else wanted[[i]]
    tables[[i]]$fed_shape <- fitted_shape(tables[[i]]$shape, shape) %||% abort_shape(
      tables[[i]], shape, names(tables)[i],
      if (fixed) "Within this call, all samples need the size of the first." else remedy
    )
  }
  tables
}

fed_shapes_of <- function(tables) unname(lapply(tables, `[[`, "fed_shape"))

# The layers that get the values of an input as they are.
readers_of <- function(model, i) {
  if (!is_built(model)) {
    return(utils::head(leaves_of(model), 1))
  }
  readers <- list()
  sources <- list(model$inputs[[i]]$node)
  for (node in model$nodes) {
    for (port in seq_along(node$inputs)) {
      if (is.na(position_of(node$inputs[[port]]$node, sources))) next
      layer <- node$layer
      if (layer$kind == "reshape" || layer$kind == "flatten") sources <- c(sources, node)
      readers <- c(readers, if (is_model_state(layer)) readers_of(layer, port) else layer)
    }
  }
  readers
}

text_reader <- function(model, i) {
  readers <- readers_of(model, i)
  text <- Find(function(layer) layer$kind == "text_vectorization", readers)
  if (!is.null(text) && length(unique(readers)) > 1) {
    abort_input(sprintf("Layer '%s' must be the only one that reads its input.", text$name))
  }
  text
}

tokens_taken <- function(layer) {
  count <- layer_type(layer$kind)$token_count
  if (is.null(count)) Inf else count(layer$config)
}

# The number of different tokens that an input may hold, or Inf if it does not hold tokens.
token_count <- function(model, i) {
  counts <- lapply(readers_of(model, i), function(layer) {
    if (layer$kind == "embedding") layer$config$input_dim
  })
  min(unlist(counts), Inf)
}

# All that the readers add to the checks of the inputs.
input_rules <- function(model) {
  lapply(seq_along(input_names(model)), function(i) {
    list(text_reader(model, i)$config, token_count(model, i))
  })
}

refuse_words <- function(x, arg) {
  columns <- if (is.data.frame(x)) x else list(x)
  is_words <- function(column) is.character(column) && is.null(why_text(column))
  if (any(vapply(columns, function(column) is.factor(column) || is_words(column), NA))) {
    abort_input(
      sprintf("`%s` has a factor or text, but goes to an embedding, which takes numbers.", arg),
      c(
        "Use `as.integer()` on a factor, and an `input_dim` of one more than its levels.",
        "For sentences, start the model with `layer_text_vectorization()`."
      )
    )
  }
}

check_tokens <- function(x, table, count, arg) {
  if (count == Inf) {
    return()
  }
  values <- c(lapply(table$parts, `[[`, "values"), list(table$values))
  sound <- function(v) length(v) == 0 || (min(v) >= 0 && max(v) < count && all(v == trunc(v)))
  if (all(vapply(values, sound, NA))) {
    return()
  }
  x <- if (is.data.frame(x)) plain_matrix(x) else if (is.array(x)) x else as.matrix(x)
  abort_out_of_range(x, x < 0 | x >= count | x != trunc(x), "token", arg, sprintf(
    "Tokens are whole numbers from 0 to %s. `input_dim` must exceed the largest, which is %s.",
    whole(count - 1), whole(max(x))
  ))
}
