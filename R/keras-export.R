# Describes a model as Keras 3 does.

to_keras <- function(state) {
  # As a lazy argument, `config` would deepen the stack for each model within a model.
  config <- switch(state$kind,
    sequential = sequential_to_keras(state), functional = functional_to_keras(state)
  )
  switch(state$kind,
    sequential = with_build(keras_object("", "Sequential", config), state),
    functional = keras_object(".src.models.functional", "Functional", config) |>
      replace("registered_name", "Functional"),
    layer_to_keras(state)
  )
}

check_loadable_by_keras <- function(model) {
  # Keras refuses such a file anyway, and minnow has its own description in it.
  if (any(vapply(parts_of(model), is_own_layer, NA))) {
    return()
  }
  refuse <- function(part, fault) {
    abort_file(
      sprintf("Layer '%s' %s, which Keras can't load.", part$name, fault),
      "Use a \".safetensors\" path."
    )
  }
  for (part in parts_of(model)) {
    if (grepl("/", part$name, fixed = TRUE)) refuse(part, "has a slash in its name")
    again <- anyDuplicated(part$layers)
    if (again > 0) refuse(part$layers[[again]], "is in a sequential model twice")
  }
  # Keras numbers a layer's calls across all models, and so miswires such a file.
  uses <- unlist(lapply(parts_of(model), `[[`, "layers"))
  uses <- Filter(Negate(is_input), uses)
  if (anyDuplicated(uses)) refuse(uses[[anyDuplicated(uses)]], "is in two nested models")
}

batch_shape <- function(shape) c(list(NULL), lapply(shape, function(axis) if (!is.na(axis)) axis))

input_to_keras <- function(model, i) {
  layer <- model$inputs[[i]]$node$layer
  text <- text_reader(model, i)
  shape <- batch_shape(layer$config$shape)
  if (is_stateful(model)) {
    shape[[1]] <- fixed_batch_size(model) %||% state_entries(model)[[1]]$shape[1]
  }
  keras_object(".layers", "InputLayer", list(
    batch_shape = shape, name = layer$name,
    dtype = if (is.null(text)) "float32" else text$config$token_dtype %||% "string"
  ))
}

sequential_to_keras <- function(model) {
  layers <- c(if (is_built(model)) list(input_to_keras(model, 1)), lapply(model$layers, to_keras))
  list(name = model$name, trainable = TRUE, layers = layers)
}

# From 3.16, Keras makes a sequential model's weights only if it has this.
with_build <- function(object, model) {
  if (is_built(model)) {
    object$build_config <- list(input_shape = object$config$layers[[1]]$config$batch_shape)
  }
  object
}

functional_to_keras <- function(model) {
  calls <- calls_by_layer(model)
  layer_place <- place_finder(model$layers)
  calls_of <- function(layer) calls[[layer_place(layer)]]
  call_place <- place_finder(unlist(calls))
  call_numbers <- sequence(lengths(calls))
  input_place <- place_finder(lapply(model$inputs, function(tensor) tensor$node$layer))
  history <- function(tensor, at_end = FALSE) {
    layer <- tensor$node$layer
    skipped <- at_end && is_functional(layer)
    port <- match(tensor$port, keras_order(layer$outputs), tensor$port)
    list(layer$name, call_numbers[call_place(tensor$node)] - 1 + skipped, port - 1)
  }
  call_to_keras <- function(node) {
    tensors <- lapply(unname(node$inputs), function(tensor) {
      list(class_name = "__keras_tensor__", config = list(
        shape = batch_shape(shape_of(tensor)), dtype = "float32", keras_history = history(tensor)
      ))
    })
    if (is_model_state(node$layer)) names(tensors) <- names(node$layer$inputs)
    given <- arguments_to_keras(node, tensors)
    if (isFALSE(node$training)) given$training <- FALSE
    list(args = unname(given[1]), kwargs = if (length(given) > 1) given[-1] else empty_named_list)
  }
  layers <- lapply(layers_for_keras(model), function(layer) {
    input <- input_place(layer)
    object <- if (is.na(input)) to_keras(layer) else input_to_keras(model, input)
    nodes <- if (is.na(input)) lapply(calls_of(layer), call_to_keras) else list()
    c(object, list(name = layer$name, inbound_nodes = nodes))
  })
  list(
    name = model$name, trainable = TRUE, layers = layers,
    input_layers = one_or_all(lapply(model$inputs, history, TRUE)),
    output_layers = one_or_all(lapply(model$outputs, history, TRUE))
  )
}

# The first is that of the inputs, and the others have names.
arguments_to_keras <- function(node, tensors) {
  layer <- node$layer
  if (!is.null(node$arguments$constants)) {
    abort_file(
      sprintf("Layer '%s' is called with an array, which Keras can't be given.", layer$name),
      "Make that an input of the model, or use a \".safetensors\" path."
    )
  }
  given <- if (is.null(node$arguments)) {
    type <- layer_type(layer$kind)
    if (type$takes_labels) names(tensors) <- names(layer$config$output_names)
    list(if (type$merges && !type$takes_labels) tensors else one_or_all(tensors))
  } else {
    joined_call(node$arguments, tensors)
  }
  if (isTRUE(layer$config$causal)) given$use_causal_mask <- TRUE
  given
}

layer_to_keras <- function(layer) {
  if (is_own_layer(layer)) {
    return(own_layer_to_keras(layer))
  }
  if (keeps_directions_apart(layer)) {
    abort_file(
      sprintf("Layer '%s' has two outputs, which minnow can't write for Keras.", layer$name),
      "Give it a `merge_mode`, or use a \".safetensors\" path."
    )
  }
  config <- settings_to_keras(layer$config)
  respell <- layer_type(layer$kind)$to_keras
  if (!is.null(respell)) config <- respell(config, layer)
  if (!isTRUE(layer$config$time_distributed)) {
    return(keras_layer_object(layer$kind, layer$name, layer$trainable, config))
  }
  inner <- keras_layer_object(layer$kind, layer$kind, layer$trainable, config)
  keras_layer_object("time_distributed", layer$name, layer$trainable, list(layer = inner))
}

keras_layer_object <- function(kind, name, trainable, config) {
  class <- keras_class(kind) %||% abort_file(
    sprintf("Keras has no layer like '%s'.", name), "Use a \".safetensors\" path."
  )
  common <- list(name = name, trainable = if (layer_type(kind)$keras_trainable) trainable)
  keras_object(".layers", class, c(compact(common), config))
}

# Settings that are no argument of a layer's function.
private_settings <- c(
  "ignores_mask", "keeps_mask_order", "time_distributed", "constant_table", "last_activation",
  "output_names", "activation_function", "recurrent_activation_function", "application"
)

settings_to_keras <- function(config) {
  for (key in c("activation", "recurrent_activation")) {
    traced <- config[[paste0(key, "_function")]]
    if (!is.null(traced)) config[[key]] <- traced[["keras"]] %||% own_activation_name
  }
  config[c(private_settings, trace_fields, copied_settings(config))] <- NULL
  for (name in names(config)) {
    value <- config[[name]]
    config[[name]] <- if (endsWith(name, "_initializer")) {
      initializer_to_keras(value)
    } else if (endsWith(name, "_constraint")) {
      weight_function_to_keras(".constraints", value)
    } else if (endsWith(name, "_regularizer") && !is.null(value[["program"]])) {
      weight_function_to_keras(".regularizers", value)
    } else if (endsWith(name, "_regularizer")) {
      keras_object(".regularizers", "L1L2", value)
    } else {
      switch(name,
        axis = shift_axis(value, -1),
        target_shape = ,
        vocabulary = as.list(value),
        idf_weights = lapply(value, python_float),
        ngrams = if (!identical(value, 1)) as.list(value),
        value
      )
    }
  }
  config
}

# The layer of each call that gets a mask in Keras, in order.
layers_masked_in_keras <- function(model) {
  graph <- flatten_graph(model, NULL)
  layers <- leaves_of(model)
  masked <- logical(length(graph$inputs))
  found <- list()
  for (node in graph$nodes) {
    layer <- layers[[node$owner]]
    gets_mask <- any(masked[node$inputs + 1])
    if (gets_mask) found[[length(found) + 1]] <- layer
    drops <- layer_type(layer$kind)$keras_drops_mask || isFALSE(layer$config$return_sequences)
    gives_mask <- makes_mask(layer) || (gets_mask && !drops)
    # The further results of a built-in layer are states or attention weights.
    masked <- c(masked, gives_mask, rep(gives_mask && is_own_layer(layer), node$output_count - 1))
  }
  found
}

# Keras would not give the same predictions for such a model.
warn_of_masks <- function(model) {
  for (layer in layers_masked_in_keras(model)) {
    config <- layer$config
    reverses <- isTRUE(config$go_backwards) && config$return_sequences &&
      is.null(config$keeps_mask_order)
    if (reverses || (layer_type(layer$kind)$keras_ignores_mask && is.null(config$ignores_mask))) {
      return(warn_minnow(
        sprintf(
          "Keras treats the mask at layer '%s' differently, so it will predict differently.",
          layer$name
        ),
        "See `?layer_masking`. minnow itself loads the file as it is."
      ))
    }
  }
}
