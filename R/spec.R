# A model as the engine takes it.

# Nested models are written out, and values count from 0.
flatten_graph <- function(model, shapes) {
  layers <- leaves_of(model)
  nodes <- texts <- list()
  # A call that is `held` runs as in predict(), and so does all within it.
  expand <- function(model, inputs, held) {
    values <- vector("list", length(model$nodes))
    place_of <- function(tensor) position_of(tensor$node, model$nodes)
    value_of <- function(tensor) values[[place_of(tensor)]][tensor$port]
    values[vapply(model$inputs, place_of, 0L)] <- inputs
    for (i in seq_along(values)) {
      layer <- model$nodes[[i]]$layer
      if (layer$kind == "input") next
      sources <- vapply(model$nodes[[i]]$inputs, value_of, 0)
      add <- if (is_model_state(layer)) expand else add_node
      values[[i]] <- add(layer, sources, held || isFALSE(model$nodes[[i]]$training))
    }
    vapply(model$outputs, value_of, 0)
  }
  add_node <- function(layer, inputs, held) {
    if (layer$kind == "text_vectorization") {
      texts[[inputs + 1]] <<- layer
      return(inputs)
    }
    for (text in texts[inputs + 1]) if (!is.null(text)) check_vocabulary_fits(text, layer)
    nodes[[length(nodes) + 1]] <<- list(
      layer = position_of(layer, layers) - 1, inputs = inputs,
      training = if (held) {
        FALSE
      } else {
        if (!is.null(model$direct_call)) model$direct_call$trains(layer)
      }
    )
    length(model$inputs) + length(nodes) - 1
  }
  outputs <- expand(model, seq_along(model$inputs) - 1, FALSE)
  fed <- fed_shapes(model)
  open <- lapply(fed, function(shape) which(is.na(shape)))
  list(
    inputs = shapes %||% model$trained_shapes %||% lapply(fed, probe_shape),
    layers = lapply(layers, model$direct_call$spec %||% layer_spec), nodes = nodes,
    outputs = outputs,
    open_axes = lapply(
      which(lengths(open) == 1), function(i) list(input = i - 1, axis = open[[i]] - 1)
    )
  )
}

# `shapes` are those of the data, which matter where an input has open axes.
model_spec <- function(model, mode, shapes = NULL, compiled = model$compiled) {
  list(
    name = model$name, seed = model$direct_call$seed %||% model$seed,
    graph = flatten_graph(model, shapes),
    heads = if (mode != "predict") compiled$heads,
    optimizer = if (mode == "train") compiled$optimizer
  )
}
