# Warns of data that this model would take, and give misleading numbers for.

# `sources` are a job's. Of a generator, only the first batch is seen.
review_sources <- function(model, mode, sources) {
  layers <- leaves_of(model)
  kinds <- vapply(layers, `[[`, "", "kind")
  trains <- mode == "train"
  if (trains) warn_shared_arrays(sources[[1]], sources[[2]])
  if (trains && any(startsWith(kinds, "random_"))) {
    warn_of_cautions(model, unmoved_targets_caution(model, layers))
  }
  if ("text_vectorization" %in% kinds) {
    if (trains) note_trained_text(layers)
    trained <- if (trains) sources[[1]]$shapes else model$trained_shapes
    warn_of_long_padding(model, layers, inputs_of(sources[[1 + trains]], model), trained)
  }
  for (source in if (has_value_checks(model, layers[kinds == "normalization"])) sources) {
    tables <- inputs_of(source, model)
    for (i in seq_along(tables)) {
      if (i %in% model$whole_inputs) warn_of_fractions(tables[[i]], input_names(model)[i])
      for (layer in Filter(has_zero_variance, readers_of(model, i))) {
        warn_of_zero_variance(layer, tables[[i]])
      }
    }
  }
}

# Whether other values of the same form could need a warning.
has_value_checks <- function(model, layers = leaves_of(model)) {
  !is.null(model$whole_inputs) || !is.null(Find(has_zero_variance, layers))
}

inputs_of <- function(source, model) {
  if (is.null(source$pictures)) {
    utils::head(source$tables %||% source[["first"]]$tables, length(model$inputs))
  }
}

unmoved_targets_caution <- function(model, layers) {
  graph <- flatten_graph(model, NULL)
  is_moved <- logical(length(graph$inputs))
  for (node in graph$nodes) {
    moves <- startsWith(layers[[node$layer + 1]]$kind, "random_") && !isFALSE(node$training)
    is_moved <- c(is_moved, moves || any(is_moved[node$inputs + 1]))
  }
  if (any(is_moved[graph$outputs + 1] & lengths(lapply(model$outputs, shape_of)) == 3)) {
    new_caution(
      "The targets are images, which a random layer does not flip or move along with the inputs.",
      "Leave the layer out, and add changed copies to both `x` and `y` yourself."
    )
  }
}

# Their results change with each further step of padding.
step_counting_kinds <- c("global_average_pooling1d", "simple_rnn", "gru", "lstm", "bidirectional")

warn_of_long_padding <- function(model, layers, tables, trained) {
  for (i in if (!is.null(trained)) seq_along(tables)) {
    width <- tables[[i]]$shape
    if (width[1] <= 1.5 * trained[[i]][1] || is.null(text_reader(model, i))) next
    late_tokens <- table_column(tables[[i]], ceiling(width / 1.5), seq_len(tables[[i]]$rows))
    if (any(late_tokens == 0) && counts_padding(model, layers, i)) {
      warn_minnow(
        sprintf(
          "A long text has the others padded to %s, where training had %s. %s",
          counted(width, "token"), whole(trained[[i]]), "That changes their results."
        ),
        c(
          "Give long texts in a call of their own.",
          "Or train with `mask_zero = TRUE` in the embedding, or an `output_sequence_length`."
        )
      )
    }
  }
}

# Whether the tokens of input `i` reach such a layer without a mask.
counts_padding <- function(model, layers, i) {
  is_bare <- seq_along(model$inputs) == i
  for (node in flatten_graph(model, NULL)$nodes) {
    layer <- layers[[node$layer + 1]]
    gets_bare <- any(is_bare[node$inputs + 1])
    if (gets_bare && layer$kind %in% step_counting_kinds) {
      return(TRUE)
    }
    is_bare <- c(is_bare, gets_bare && !makes_mask(layer) && layer$kind != "global_max_pooling1d")
  }
  FALSE
}

warn_of_fractions <- function(table, name) {
  values <- c(lapply(table$parts, `[[`, "values"), list(table$values))
  if (any(vapply(values, function(part) is.double(part) && any(part != trunc(part)), NA))) {
    warn_minnow(
      sprintf("Input '%s' takes integers in Keras, which cuts off the fractions.", name),
      "minnow keeps them. For Keras's results, apply `trunc()` to the data."
    )
  }
}

# adapt() gives no such layer, but Keras's does, and so did earlier versions.
has_zero_variance <- function(layer) {
  layer$kind == "normalization" && !layer$config$invert && any(moments_of(layer)$variance == 0)
}

warn_of_zero_variance <- function(layer, table) {
  if (!is.null(table$window)) {
    table$window <- NULL
    table$shape <- if (length(table$shape) > 1) table$shape[-1] else 1
  }
  own <- moments_of(layer)
  count <- max(lengths(own))
  if (table$rows == 0 || !count %in% c(1, utils::tail(table$shape, 1))) {
    return()
  }
  found <- engine_add_moments(table, no_moments(count))
  distance <- sqrt(found$squared_deviations / found$count + (found$mean - own$mean)^2)
  feature <- which(own$variance == 0 & distance > abs(own$mean) * rounding_spread)[1]
  if (!is.na(feature)) {
    warn_minnow(
      sprintf(
        "%s has the variance 0 for feature %d, so this data's other values grow 1e7 times.",
        layer_phrase(layer), feature
      ),
      "Give that feature the variance 1, with `set_weights()` on the layer or in `variance`."
    )
  }
}
