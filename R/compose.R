# Making a layer, and calling it on a model, on tensors or on data.

layer_dots <- c("name", "trainable", "dtype", "input_shape")

# What every layer_*() function ends with. `dots` holds the arguments that all layers take.
make_layer <- function(object, kind, config, dots) {
  # In a pipe this makes the earlier layers first, so that their names count up in order.
  if (!missing(object)) force(object)
  check_dtype(dots$dtype)
  layer <- new_state(
    kind, check_string(dots$name, null = TRUE, arg = "name"),
    config = compact(config),
    trainable = check_flag(dots$trainable %||% TRUE, arg = "trainable"),
    input_shape = if (!is.null(dots$input_shape)) check_shape(dots$input_shape, arg = "input_shape")
  )
  if (missing(object) || is.null(object)) handle_of(layer) else compose(layer, object)
}

call_handle <- function(state, object, ...) {
  training <- check_dots(..., .known = "training")$training
  if (missing(object)) abort_input("A layer must be called on a model, on tensors or on data.")
  if (!is.null(training)) check_flag(training)
  compose(open_state(state), object, training)
}

compose <- function(layer, object, training = NULL) {
  if (inherits(object, "minnow_model")) {
    if (!is.null(training)) abort_unsupported("training", "It needs a call on a tensor or on data.")
    append_layer(model_state(object), layer)
    return(invisible(object))
  }
  if (is_tensor(object)) object <- list(object)
  if (is_tensors(object)) {
    if (isTRUE(training)) {
      abort_unsupported("training", "Within a model, layers train in `fit()` only.")
    }
    node <- connect(layer, object)
    if (isFALSE(training)) node$training <- FALSE
    return(one_or_all(stats::setNames(tensors_of(node), names(layer$outputs))))
  }
  if (!is.array(object) && !is.list(object) && !isS4(object)) {
    abort_argument(
      "object", "a sequential model, a tensor or an array", object,
      "To make a layer on its own, name its arguments, as in `layer_dense(units = 8)`."
    )
  }
  apply_to_data(layer, object, training)
}

# Returns the new node. The first call settles the shapes of the layer's weights.
connect <- function(layer, inputs) {
  if (layer$kind == "input") abort_input("An input layer can't be called.")
  if (is_model_state(layer)) {
    return(connect_model(layer, inputs))
  }
  inputs <- unname(inputs)
  if (!same_shape(layer$input_shape %||% shape_of(inputs[[1]]), shape_of(inputs[[1]]))) {
    warn_minnow(sprintf(
      "Layer '%s' gets samples of shape %s, so its `input_shape` has no effect.", layer$name,
      format_shape(shape_of(inputs[[1]]))
    ))
  }
  signature <- engine_infer(layer_spec(layer), lapply(inputs, shape_of))
  shapes <- function(weights) lapply(weights, `[[`, "shape")
  if (!is_built(layer)) {
    layer$weights <- signature$weights
  } else if (!identical(shapes(signature$weights), shapes(layer$weights))) {
    abort_input(
      sprintf(
        "Layer '%s' was built for samples of shape %s, and can't take %s.", layer$name,
        format_shape(layer$first_call$inputs[[1]]), format_shape(shape_of(inputs[[1]]))
      ),
      "A shared layer needs the same number of features wherever it is used."
    )
  }
  new_node(layer, inputs, list(as.double(signature$output)))
}

connect_model <- function(model, inputs) {
  if (!is_built(model)) build_sequential(model, shape_of(inputs[[1]]))
  inputs <- match_list(inputs, input_names(model), "object", "input")
  for (i in seq_along(inputs)) {
    if (!identical(shape_of(inputs[[i]]), shape_of(model$inputs[[i]]))) {
      abort_input(sprintf(
        "Model '%s' takes samples of shape %s, not %s.", model$name,
        format_shape(shape_of(model$inputs[[i]])), format_shape(shape_of(inputs[[i]]))
      ))
    }
  }
  new_node(model, inputs, unname(lapply(model$outputs, shape_of)))
}

layer_spec <- function(layer) mget(c("kind", "name", "config", "trainable"), layer)

# As in Keras, the random image layers act unless they are told not to, and others only if told to.
apply_to_data <- function(layer, data, training) {
  model <- if (is_model_state(layer)) layer else model_of_call(layer, data)
  trains <- function(leaf) training %||% startsWith(leaf$kind, "random_")
  if (!any(vapply(leaves_of(model), trains, NA))) {
    return(predict(handle_of(model), data, verbose = 0))
  }
  on.exit(rm("direct_call", envir = model))
  model$direct_call <- list(trains = trains, seed = draw_seed())
  predict(handle_of(model), data, batch_size = max(count_rows(data), 1), verbose = 0)
}

model_of_call <- function(layer, data) {
  inputs <- lapply(if (is_bare_list(data)) unname(data) else list(data), function(part) {
    new_input(as_table(part, NULL, NULL, "object")$shape, "data")
  })
  for (i in seq_along(inputs)) inputs[[i]]$node$layer$name <- paste0("data_", i)
  outputs <- tensors_of(connect(layer, inputs))
  ensure_weights(layer)
  new_functional(inputs, outputs, "call", seed = 0)
}

# Puts a list in the order of `wanted`: by name if it has names, and as it stands if not.
match_list <- function(x, wanted, arg, noun) {
  remedy <- sprintf("The model's %ss are %s.", noun, listing(quoted(wanted)))
  if (length(x) != length(wanted)) {
    abort_input(
      sprintf(
        "`%s` has %s, but the model has %s.", arg, counted(length(x), "part"),
        counted(length(wanted), noun)
      ),
      remedy
    )
  }
  if (is.null(names(x))) {
    return(x)
  }
  absent <- setdiff(wanted, names(x))
  if (length(absent) > 0) {
    abort_input(
      sprintf("`%s` has no part named %s.", arg, quoted(absent[1])),
      c(remedy, "A list without names is matched by position.")
    )
  }
  unname(x[wanted])
}
