# A model as the engine takes it.

# Nested models are written out, and values count from 0. A node's `layer` is what the engine runs,
# and its `owner` is the place, from 1, of its layer among leaves_of().
flatten_graph <- function(model, shapes) {
  layers <- leaves_of(model)
  layer_place <- place_finder(layers)
  nodes <- texts <- traces <- list()
  value_count <- length(model$inputs)
  # A call that is `held` runs as in predict(), and so does all within it.
  expand <- function(model, inputs, held) {
    values <- vector("list", length(model$nodes))
    place_of <- place_finder(model$nodes)
    value_of <- function(tensor) values[[place_of(tensor$node)]][tensor$port]
    for (i in seq_along(inputs)) values[[place_of(model$inputs[[i]]$node)]] <- inputs[i]
    for (i in seq_along(values)) {
      node <- model$nodes[[i]]
      if (is_input(node$layer)) next
      sources <- vapply(node$inputs, value_of, 0)
      is_held <- held || isFALSE(node$training)
      values[[i]] <- if (is_model_state(node$layer)) {
        expand(node$layer, sources, is_held)
      } else {
        add_node(node, sources, is_held)
      }
    }
    vapply(model$outputs, value_of, 0)
  }
  add_node <- function(node, inputs, held) {
    layer <- node$layer
    output_count <- length(node$shapes)
    if (runs_in_r(layer)) {
      texts[[inputs + 1]] <<- layer
      return(inputs)
    }
    for (text in texts[inputs + 1]) if (!is.null(text)) check_vocabulary_fits(text, layer)
    owner <- layer_place(layer)
    if (!is.null(node$trace)) traces[[length(traces) + 1]] <<- trace_spec(node, model)
    nodes[[length(nodes) + 1]] <<- list(
      layer = (if (is.null(node$trace)) owner else length(layers) + length(traces)) - 1,
      inputs = inputs, training = node_training(model, layer, held), owner = owner,
      output_count = output_count
    )
    value_count <<- value_count + output_count
    value_count - output_count:1
  }
  outputs <- expand(model, seq_along(model$inputs) - 1, FALSE)
  fed <- fed_shapes(model)
  open <- lapply(fed, function(shape) which(is.na(shape)))
  list(
    inputs = shapes %||% model$trained_shapes %||% lapply(fed, probe_shape),
    layers = layer_specs(model, layers, nodes, traces), nodes = nodes, outputs = outputs,
    open_axes = lapply(
      which(lengths(open) == 1), function(i) list(input = i - 1, axis = open[[i]] - 1)
    )
  )
}

# Those of the model's `layers`, and then the `traces` of its nodes.
layer_specs <- function(model, layers, nodes, traces) {
  specs <- lapply(layers, model$direct_call$spec %||% layer_spec)
  specs <- trainable_as_compiled(specs, layers, model)
  if (length(traces) > 0 || has_sublayers(layers)) {
    specs <- with_borrowed_weights(specs, layers, vapply(nodes, `[[`, 0, "layer") + 1, model)
  }
  c(specs, traces)
}

# NULL leaves it to the step, which trains in fit() only.
node_training <- function(model, layer, is_held) {
  if (is_held) FALSE else if (!is.null(model$direct_call)) model$direct_call$trains(layer)
}

has_sublayers <- function(layers) {
  for (layer in layers) {
    if (!is.null(layer$sublayers)) {
      return(TRUE)
    }
  }
  FALSE
}

# A layer that only traces use is not `called` by any node, so it must say how it was built.
with_borrowed_weights <- function(specs, layers, called, model) {
  for (i in seq_along(layers)) {
    layer <- layers[[i]]
    if (!i %in% called && length(layer$weights) > 0) specs[[i]]$built_on <- first_shapes(layer)
    if (is.null(layer$config$borrows)) next
    specs[[i]]$borrowed <- weight_numbers(
      referred_weights(layer$config$borrows, layer$sublayers), model
    )
  }
  specs
}

# Whether it draws random numbers outside training. Each call then gets new ones.
is_random_model <- function(model) {
  for (layer in leaves_of(model)) if (isTRUE(layer$config[["is_random"]])) return(TRUE)
  isTRUE(model$compiled$test_step$is_random)
}

# `shapes` are those of the data, which matter where an input has open axes.
model_spec <- function(model, mode, shapes = NULL, compiled = model$compiled) {
  if (mode != "predict" && isTRUE(compiled$is_traced)) compiled <- ready_to_run(compiled, model)
  heads <- if (mode != "predict") settled_heads(model, compiled$heads)
  if (length(heads) > 0) heads[[1]]$loss$logs_penalty <- model$logs_penalty
  list(
    name = model$name, seed = model$direct_call$seed %||% model$seed,
    graph = flatten_graph(model, shapes),
    heads = heads, optimizer = if (mode == "train") compiled$optimizer,
    train_step = if (mode == "train") step_spec(compiled$train_step, model),
    test_step = if (mode != "predict") step_spec(compiled$test_step, model)
  )
}
