# What a model knows of its data: the `columns` and the trained shape of each input, and the
# `classes` of each output.
# fit(), evaluate(), predict(), adapt() and the searches all read data through these.

# How a call reads its data. Its `mode` is "train", "validate", "held_out" (a fold's rows),
# "evaluate" or "predict". It may come `in_batches`. The call's first data settles the `shapes` of
# the inputs and the `readings` of the targets (see number_reading()) for all that follows.
new_encodings <- function(columns, classes, mode, in_batches = FALSE, shapes = NULL,
                          readings = NULL) {
  list(
    columns = columns, classes = classes, mode = mode, in_batches = in_batches, shapes = shapes,
    readings = readings
  )
}

trains_model <- function(known) known$mode != "evaluate" && known$mode != "predict"

known_encodings <- function(model, mode = "train") {
  columns <- vector("list", max(length(model$inputs), 1))
  for (i in seq_along(columns)) columns[i] <- list(known_columns(model, i))
  # A model that only contains a trained one is free to learn other classes.
  classes <- model$classes %||% lapply_or_null(output_classes(model), as_hint)
  # Its weights may have been trained elsewhere.
  if (mode == "evaluate" && is.null(classes)) {
    classes <- rep(list(new_classes("unknown")), length(output_names(model)))
  }
  new_encodings(columns, classes, mode)
}

# For what follows checked `data` in the same call.
encodings_after <- function(data, mode, in_batches = FALSE, shapes = data$shapes) {
  readings <- lapply(data$targets, `[[`, "reading")
  new_encodings(data$columns, data$classes, mode, in_batches, shapes, readings)
}

lapply_or_null <- function(x, f, ...) if (!is.null(x)) lapply(x, f, ...)

# Those of the input's own layer, which models cut from this one share, or else of its readers.
known_columns <- function(model, i) {
  # As a lazy argument, this call would deepen the stack for each model within a model.
  columns <- model$inputs[[i]]$node$layer$columns
  if (is.null(columns)) columns <- readers_columns(model, i)[1][[1]]
  columns %||% trained_columns(model, i)
}

# Those that a layer was trained on in another model. It may be put to a new use here.
trained_columns <- function(model, i) {
  for (layer in input_calls(model, i, "keeps_features")$layers) {
    if (!is.null(layer$trained_columns)) {
      return(lenient_columns(layer$trained_columns))
    }
  }
}

lenient_columns <- function(columns) {
  new_columns(
    columns$names, columns$levels,
    lenient = TRUE, untrained = columns$untrained, inner = columns$inner
  )
}

readers_columns <- function(model, i) {
  calls <- input_calls(model, i, "keeps_features")
  found <- NULL
  for (k in seq_along(calls$layers)) {
    layer <- calls$layers[[k]]
    columns <- if (is_model_state(layer)) known_columns(layer, calls$ports[k]) else layer$columns
    if (!is.null(columns)) found <- c(found, list(columns))
  }
  found
}

# The model trains on `source`, which reads `data` or starts with it.
keep_encodings <- function(model, data, source) {
  for (i in seq_along(data$columns)) {
    columns <- data$columns[[i]]
    if (has_factors(columns)) {
      is_first <- is.null(model$classes) && !any(vapply(called_layers(model), is_model_state, NA))
      columns <- note_untrained_levels(columns, data$tables[[i]], is_first, trained_rows(source))
    }
    if (!is.null(columns)) keep_columns(model, i, columns)
    note_trained_form(model, i, source)
  }
  note_fixed_weights(model)
  keep_classes(model, data$classes)
  for (i in data$text_inputs) note_trained_text(list(text_reader(model, i)))
  if (data$has_open_axes) keep_shapes(model, data$shapes)
}

keep_columns <- function(model, i, columns) {
  for (layer in c(model$inputs[[i]]$node$layer, input_calls(model, i, "keeps_features")$layers)) {
    if (layer_type(layer$kind)$holds_columns) {
      layer$columns <- columns
    } else if (length(layer$weights) > 0) {
      layer$trained_columns <- columns
    }
  }
}

# The inputs' layers have them too, for the models that are cut from this one.
keep_shapes <- function(model, shapes) {
  model$trained_shapes <- shapes
  for (i in seq_len(min(length(shapes), length(model$inputs)))) {
    layer <- model$inputs[[i]]$node$layer
    layer$trained_shape <- shapes[[i]]
  }
}

# The shape that an input with an open axis had in training, here or in a model that reads it.
known_shape <- function(model, i) {
  shape <- model$trained_shapes[[i]] %||% model$inputs[[i]]$node$layer$trained_shape
  calls <- if (is.null(shape)) input_calls(model, i, "keeps_features")
  for (k in seq_along(calls$layers)) {
    layer <- calls$layers[[k]]
    if (is.null(shape) && is_model_state(layer)) shape <- known_shape(layer, calls$ports[k])
  }
  shape
}

# NULL unless that of every input is known.
known_shapes <- function(model) {
  fed <- if (is_model_state(model)) fed_shapes(model)
  if (anyNA(unlist(fed))) {
    shapes <- lapply(seq_along(fed), function(i) known_shape(model, i) %||% fed[[i]])
    if (!anyNA(unlist(shapes)) && are_shapes(shapes, fed)) shapes
  }
}

are_shapes <- function(given, wanted) {
  length(given) == length(wanted) && all(unlist(Map(is_shape, given, wanted)))
}

# The outputs' nodes have them too, for the models that are cut from this one, and so do the last
# layers with weights, for those that are made of its layers.
keep_classes <- function(model, classes) {
  model$classes <- classes
  for (i in seq_len(min(length(classes), length(model$outputs)))) {
    node <- model$outputs[[i]]$node
    if (is.null(node$classes)) node$classes <- list()
    node$classes[[node_port(model$outputs[[i]])]] <- classes[[i]]
    while (length(node$inputs) == 1 && layer_type(node$layer$kind)$keeps_features) {
      node <- node$inputs[[1]]$node
    }
    layer <- node$layer
    if (length(layer$weights) > 0 && length(node$shapes) == 1) layer$trained_classes <- classes[[i]]
  }
}

node_port <- function(tensor) as.character(tensor$port)

# Columns that were taken by position bring their own names, unless those are required.
columns_after <- function(known, found) {
  if (is.null(found) || identical(found, known)) {
    return(known)
  }
  is_renamed <- !identical(found$names, known$names) && all(is_telling(found$names))
  is_open <- is.null(known) || (is_renamed && !known$required)
  if (is_open || is_other_task(known, found)) found else known
}

# Whether columns_for() has passed over those that came with weights.
is_other_task <- function(known, found) {
  if (is.null(known$former)) {
    isTRUE(known$lenient) && found$required
  } else {
    found$required || identical(found$names, known$former$names)
  }
}

# The model's own classes, or else those of the trained models that its outputs come from.
output_classes <- function(model) {
  if (!is.null(model$classes)) {
    return(model$classes)
  }
  found <- NULL
  for (i in seq_along(model$outputs)) {
    classes <- classes_of_tensor(model$outputs[[i]])
    if (is.null(classes)) next
    found <- found %||% rep(list(new_classes("unknown")), length(model$outputs))
    found[[i]] <- classes
  }
  found
}

# An activation keeps the classes, as when a softmax is put on a model of logits. So does a mean of
# models that agree on them.
classes_of_tensor <- function(tensor, hops = most_hops) {
  node <- tensor$node
  classes <- if (!is.null(node$classes)) node$classes[[node_port(tensor)]]
  classes <- classes %||% node$layer$trained_classes
  if (is.null(classes)) {
    if (!is.null(node$layer$outputs)) {
      classes <- output_classes(node$layer)[[tensor$port]]
    } else if (hops > 0 && layer_type(node$layer$kind)$keeps_features) {
      found <- lapply(node$inputs, classes_of_tensor, hops %/% 2)
      if (length(unique(lapply(found, class_names))) == 1) classes <- found[[1]]
      is_bounded <- any(node$layer$config[["activation"]] == c("softmax", "sigmoid"))
      if (!is.null(classes) && is_bounded) classes$logits <- FALSE
      classes <- classes %||% scaled_classes(node)
    }
  }
  if (!is.null(classes) && (classes$type != "values" || length(class_names(classes)) > 0)) classes
}

# A layer that puts predictions on the scale of named columns says what they are.
scaled_classes <- function(node) {
  columns <- node$layer$columns
  if (!is.null(columns) && last_activation(node$inputs[[1]]) != "unknown") {
    new_classes("unknown", columns = dummy_names(columns))
  }
}

# `now` without the names that `former` has no record of, so that the two can be compared.
comparable_encodings <- function(now, former) {
  outline <- function(found, before, names) if (length(names(before)) > 0) names(found)
  list(
    columns = Map(outline, now$columns, former$columns, list(dummy_names)),
    classes = Map(outline, now$classes, former$classes, list(class_names))
  )
}
