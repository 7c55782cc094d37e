# A model's architecture as plain data, and back. Building goes through connect(), so whatever a
# file says is checked as a user's calls are.

# `parts` is from parts_of(). Places count from 1, and a tensor is c(node, port).
describe_architecture <- function(parts) {
  part_place <- place_finder(parts)
  places <- function(layers) lapply(layers, part_place)
  check_traced(parts)
  inner <- unlist(lapply(parts, function(part) lapply(unname(part$sublayers), parts_of)))
  lapply(parts, function(part) {
    common <- list(kind = part$kind, name = part$name, named = part$named)
    common$batch_size <- part$batch_size
    if (!is_model_state(part)) {
      return(c(common, describe_layer(part, !is.na(position_of(part, inner)), places)))
    }
    own <- compact(
      list(
        core = if (!is.null(part$core)) part_place(part$core),
        own_steps = if (!is.null(part$own_steps)) as.list(part$own_steps)
      )
    )
    c(common, own, list(layers = places(part$layers)), if (is_sequential(part)) {
      shape <- if (is_built(part)) shape_of(part$inputs[[1]])
      compact(list(input_shape = shape, input_name = part$input_name))
    } else {
      describe_graph(part, places)
    })
  })
}

describe_layer <- function(layer, is_inner, places) {
  declares <- traces_call(layer) && is_built(layer)
  is_rebuilt <- is_inner && is_built(layer) && is_leaf(layer) && !declares &&
    (is.null(layer$config$program) || !is.null(layer_type(layer$kind)$compute))
  c(list(config = layer$config, trainable = layer$trainable), compact(list(
    sublayers = if (!is.null(layer$sublayers)) places(unname(layer$sublayers)),
    sublayer_names = if (!is.null(layer$sublayers)) as.list(names(layer$sublayers)),
    built_on = if (is_rebuilt) layer$first_call$inputs,
    declared = if (declares) describe_declared(layer)
  )))
}

# A description holds traces, and no functions.
check_traced <- function(parts) {
  model <- parts[[length(parts)]]
  waits <- function(part) !is.null(part$functions) || (!is.null(part$definition) && !is_built(part))
  if (!is_built(model) && any(vapply(parts, waits, NA))) check_built(model)
}

describe_graph <- function(model, places) {
  node_place <- place_finder(model$nodes)
  refer <- function(tensors) {
    lapply(tensors, function(tensor) c(node_place(tensor$node), tensor$port))
  }
  nodes <- lapply(model$nodes, function(node) {
    compact(list(
      layer = places(list(node$layer))[[1]], inputs = refer(node$inputs), training = node$training,
      arguments = node$arguments
    ))
  })
  list(nodes = nodes, inputs = refer(model$inputs), outputs = refer(model$outputs))
}

# Returns the parts, with the model last. Weights have shapes but no values.
build_architecture <- function(descriptions) {
  parts <- list()
  waiting <- which(lengths(lapply(descriptions, `[[`, "sublayers")) > 0)
  for (description in descriptions) {
    part <- new_state(check_string(description$kind), check_string(description$name))
    part$named <- check_flag(description$named)
    keep_batch_size(part, given_batch_size(description$batch_size, NULL))
    if (is_model_state(part)) {
      used <- as_numbers(c(lapply(description$nodes, `[[`, "layer"), description$layers))
      if (!all(used %in% seq_along(parts))) stop("A model refers to a layer that is not there.")
      if (is_functional(part)) used <- utils::head(used, length(description$nodes))
      check_graph_size(parts[used])
      waiting <- adopt_described(parts, descriptions, waiting)
      restore_model(part, description, parts)
    } else {
      restore_layer(part, description)
    }
    parts[[length(parts) + 1]] <- part
  }
  if (length(adopt_described(parts, descriptions, waiting)) > 0) {
    stop("A layer refers to one that is not there.")
  }
  parts
}

# Inner layers come after the layer that has them. Returns those of `waiting` that still lack some.
adopt_described <- function(parts, descriptions, waiting) {
  Filter(x = waiting, function(i) {
    places <- as_numbers(descriptions[[i]]$sublayers)
    if (!all(c(i, places) %in% seq_along(parts))) {
      return(TRUE)
    }
    names <- as_strings(descriptions[[i]]$sublayer_names)
    Map(function(one, name) adopt_layer(parts[[i]], one, name), parts[places], names)
    FALSE
  })
}

restore_layer <- function(layer, description) {
  config <- description$config
  if (!is.null(config$vocabulary)) config$vocabulary <- as_utf8(as_strings(config$vocabulary))
  layer$config <- as_settings(config)
  layer$trainable <- check_flag(description$trainable)
  for (weight in if (layer$kind == "custom") layer$config$weights) {
    layer$weights[[check_string(weight$name)]] <- list(
      shape = as.integer(check_shape(weight$shape)), learned = check_flag(weight$learned)
    )
  }
  if (!is.null(description$declared)) restore_declared(layer, description$declared)
  if (!is.null(description$built_on)) {
    build_on_shapes(layer, lapply(description$built_on, check_input_shape))
  }
  build_early(layer)
  if (is_input(layer)) {
    layer$config$shape <- check_input_shape(layer$config$shape)
    new_node(layer, list(), list(layer$config$shape))
  }
}

restore_model <- function(model, description, parts) {
  list2env(list(layers = parts[as_numbers(description$layers)], seed = 0, steps = 0), model)
  if (!is.null(description$core)) model$core <- parts[[description$core]]
  if (!is.null(description$own_steps)) model$own_steps <- as_strings(description$own_steps)
  if (is_functional(model)) {
    return(restore_graph(model, description, parts))
  }
  model$input_name <- check_string(description$input_name, null = TRUE)
  if (!is.null(description$input_shape)) {
    set_chain(model, connect_chain(model, check_input_shape(description$input_shape)))
  }
}

restore_graph <- function(model, description, parts) {
  nodes <- list()
  find <- function(tensors) {
    lapply(lapply(tensors, as_numbers), function(at) tensors_of(nodes[[at[1]]])[[at[2]]])
  }
  for (node in description$nodes) {
    layer <- parts[[node$layer]]
    arguments <- if (!is.null(node$arguments)) as_settings(node$arguments)
    call <- if (is_input(layer)) layer$node else connect(layer, find(node$inputs), arguments)
    if (isFALSE(node$training)) call$training <- FALSE
    nodes[[length(nodes) + 1]] <- call
  }
  model$nodes <- nodes
  model$inputs <- check_tensors(find(description$inputs))
  model$outputs <- check_tensors(find(description$outputs))
}
