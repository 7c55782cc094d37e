# Builds a model from Keras's description of it, through the functions that users call.

# Settings that have no bearing on what a layer computes here, or that are not arguments.
ignored_settings <- c(
  "dtype", "implementation", "batch_input_shape", "input_length", "renorm_momentum", "unroll",
  "zero_output_for_mask", "vocabulary_size", "autocast", "use_cudnn", "rng_type"
)

# `shared` holds the layers that several nested models use.
from_keras <- function(object, shared = new.env()) {
  key <- whole(object$shared_object_id %||% "none")
  if (!is.null(shared[[key]])) {
    return(shared[[key]])
  }
  # The oldest sequential models are only a list of layers.
  config <- object$config
  if (identical(object$class_name, "Sequential") && is.null(names(config))) {
    config <- list(layers = config)
  }
  state <- switch(check_string(object$class_name, arg = "class_name"),
    Sequential = sequential_from_keras(config, object$build_config, shared),
    Functional = ,
    Model = functional_from_keras(config, shared),
    layer_from_keras(object$class_name, config)
  )
  # Keras's automatic names can meet ours.
  state$named <- FALSE
  if (key != "none") shared[[key]] <- state
  state
}

layer_from_keras <- function(class, config) {
  known <- keras_layers()
  place <- match(class, known$class)
  if (is.na(place)) {
    return(custom_layer_from_keras(class, config) %||% stop(sprintf(
      "Its layer '%s' is a `%s`, which minnow does not have.", config$name %||% "", class
    )))
  }
  if (grepl("Quantized|_from_", toString(unlist(config$dtype)))) {
    stop(sprintf("Its layer '%s' is quantized.\nSave the model before `quantize()`.", config$name))
  }
  if (class == "InputLayer") {
    layer <- new_input(keras_input_shape(config), config$name)$node$layer
    keep_batch_size(layer, keras_batch_size(config))
    return(layer)
  }
  maker <- get(known$maker[place], topenv())
  type <- layer_type(known$kind[place])
  layer <- withCallingHandlers(
    state_of(do.call(maker, arguments_from_keras(type, class, config, formals(maker)))),
    minnow_input_error = function(error) {
      # The error's own remedy is for a call that the user can change.
      fault <- lines_of(error$message)[1]
      stop(
        sprintf("Its layer '%s' (`%s`) can't be made.\n%s", config$name, class, fault),
        if (grepl("_(constraint|regularizer)`", fault)) {
          "\nThat only affects training: make the model without it, and use `load_model_weights()`."
        }
      )
    }
  )
  if (type$keras_ignores_mask) layer$config$ignores_mask <- TRUE
  if (isTRUE(layer$config$go_backwards)) layer$config$keeps_mask_order <- TRUE
  if (isTRUE(config$zero_output_for_mask)) layer$config$zero_output_for_mask <- TRUE
  layer
}

keras_input_shape <- function(config) {
  shape <- config$batch_shape %||% config$batch_input_shape
  if (length(shape) == 1) 1 else if (!is.null(shape)) check_input_shape(shape[-1], "batch_shape")
}

keras_batch_size <- function(config) {
  given_batch_size(NULL, config$batch_shape %||% config$batch_input_shape)
}

arguments_from_keras <- function(type, class, config, formal) {
  if (!is.null(type$from_keras)) config <- type$from_keras(config, class)
  unset <- vapply(config, function(value) length(value) == 0 || isFALSE(value), NA)
  kept <- names(config) %in% c(names(formal), "name", "trainable") | !unset
  usual <- c("value_range", if (identical(config$data_format, "channels_last")) "data_format")
  ignored <- c(ignored_settings, setdiff(usual, names(formal)))
  config <- config[kept & !names(config) %in% ignored]
  Map(function(name, value) {
    if (endsWith(name, "_initializer")) {
      # The file's own weights follow, so an unknown way to start them does no harm.
      tryCatch(
        from_keras_object(value, initializer_makers),
        error = function(error) formal[[name]], minnow_warning = function(warning) formal[[name]]
      )
    } else if (endsWith(name, "_regularizer")) {
      from_keras_object(value, regularizer_makers)
    } else if (endsWith(name, "_constraint")) {
      from_keras_object(value, replace(constraint_makers, "max_norm", list(max_norm_constraint)))
    } else if (name %in% c("layer", "backward_layer", "cell") && !is.null(value)) {
      handle_of(from_keras(value))
    } else if (name == "axis") {
      shift_axis(unlist(value), 1)
    } else {
      value
    }
  }, names(config), config)
}

sequential_from_keras <- function(config, build, shared) {
  model <- new_model("sequential", check_string(config$name, null = TRUE, arg = "name"), seed = 0)
  objects <- config$layers
  shape <- if (length(objects) > 0) keras_input_shape(objects[[1]]$config)
  if (length(objects) > 0) keep_batch_size(model, keras_batch_size(objects[[1]]$config))
  if (length(objects) > 0 && objects[[1]]$class_name == "InputLayer") {
    model$input_name <- objects[[1]]$config$name
    objects <- objects[-1]
  }
  model$layers <- lapply(objects, from_keras, shared)
  shape <- shape %||% keras_input_shape(
    list(batch_shape = build$input_shape %||% config$build_input_shape)
  )
  if (!is.null(shape)) set_chain(model, connect_chain(model, shape))
  model
}

functional_from_keras <- function(config, shared) {
  config$layers <- without_mask_operations(config)
  layers <- lapply(config$layers, function(object) {
    # An operation has a layer only once it is called.
    if (!is_keras_operation(object)) from_keras(object, shared) else mutable_record(kind = "op")
  })
  names(layers) <- vapply(config$layers, function(object) object$name %||% object$config$name, "")
  calls <- lapply(config$layers, calls_from_keras)
  firsts <- first_call_numbers(config, layers, calls)
  results <- repeat_calls(layers, calls, firsts$inbound)
  find <- function(reference) {
    name <- reference[[1]]
    number <- reference[[2]] - firsts$ends[[name]] + firsts$inbound[[name]]
    results[[call_key(name, number)]][[reference[[3]] + 1]]
  }
  ends <- function(given) {
    check_tensors(lapply(if (is_string(given[[1]])) list(given) else given, find), "ends")
  }
  model <- new_functional(
    ends(config$input_layers), ends(config$output_layers), config$name, seed = 0
  )
  # The file's order is that of its weights.
  for (name in names(which(vapply(layers, `[[`, "", "kind") == "op"))) {
    layers[[name]] <- results[[call_key(name, 0)]][[1]]$node$layer
    if (layers[[name]]$kind == "operation") layers[[name]]$name <- name
  }
  model$layers <- unique(c(unname(layers), model$layers))
  model
}

call_key <- function(name, number) list(as.character(name), as.double(number))

# Returns a table of the results of each call, by its key. A shared layer's later calls can depend
# on layers that are listed after it, so one that lacks an input waits for the call that gives it.
repeat_calls <- function(layers, calls, first_numbers) {
  results <- utils::hashtab()
  waiting <- utils::hashtab()
  masked <- utils::hashtab("address")
  key_of <- function(i, done) call_key(names(layers)[i], first_numbers[[i]] + done)
  for (i in which(vapply(layers, is_input, NA))) {
    results[[key_of(i, 0)]] <- tensors_of(layers[[i]]$node)
  }
  done <- numeric(length(layers))
  queue <- which(lengths(calls) > 0)
  turn <- 0
  while ((turn <- turn + 1) <= length(queue)) {
    i <- queue[turn]
    call <- calls[[i]][[done[i] + 1]]
    sources <- lapply(call$inputs, function(at) call_key(at[[1]], at[[2]]))
    absent <- Find(function(source) is.null(results[[source]]), sources)
    if (!is.null(absent)) {
      waiting[[absent]] <- c(waiting[[absent]], i)
      next
    }
    inputs <- Map(function(source, at) results[[source]][[at[[3]] + 1]], sources, call$inputs)
    key <- key_of(i, done[i])
    results[[key]] <- repeat_call(call, layers[[i]], inputs, masked)
    done[i] <- done[i] + 1
    woken <- c(if (done[i] < length(calls[[i]])) i, waiting[[key]])
    utils::remhash(waiting, key)
    queue[length(queue) + seq_along(woken)] <- woken
  }
  if (any(done < lengths(calls))) stop("Its layers do not connect.")
  results
}

# Gives the results in Keras's order. `masked` has the nodes from where a mask starts onward.
repeat_call <- function(call, layer, inputs, masked) {
  if (!is.null(call$operate)) {
    return(call$operate(inputs))
  }
  declared <- names(layer$inputs)
  if (is.null(names(inputs)) && length(inputs) == length(declared)) {
    names(inputs) <- declared[keras_order(layer$inputs)]
  }
  if (isTRUE(call$training) && !trains_by_default(layer, call)) {
    stop("A layer is called with `training`, which minnow can't do.")
  }
  gets_mask <- any(vapply(inputs, function(input) isTRUE(masked[[input$node]]), NA))
  if (call$masked && !gets_mask) {
    stop(sprintf("Its layer '%s' is given a `mask` of its own, which minnow can't do.", layer$name))
  }
  node <- connect(layer, inputs, if (!is.null(call$arguments)) call$arguments(layer))
  if (isFALSE(call$training)) node$training <- FALSE
  results <- results_of(node)
  if (gets_mask || any(vapply(parts_of(layer), makes_mask, NA))) {
    for (result in results) masked[[result$node]] <- TRUE
  }
  results[keras_order(results)]
}

# Keras 3 records `training = TRUE` for its image layers, as a default that the step overrides.
trains_by_default <- function(layer, call) {
  type <- layer_type(layer$kind)
  !isTRUE(call$old) && (type$augments || (!is.null(type$spatial_axes) && !type$trains_otherwise))
}

# The `inputs` of a call, each as a layer's name, the number of its call and that of its result.
call_from_keras <- function(node) {
  if (is.null(node$args)) {
    if (is_string(node[[1]])) node <- list(node)
    call <- list(inputs = lapply(node, `[`, 1:3), options = node[[1]][4][[1]], old = TRUE)
  } else {
    call <- list(inputs = references_in(node$args), options = node$kwargs)
  }
  options <- compact(as.list(call$options))
  masked <- any(grepl("keras_history", names(unlist(options$mask)), fixed = TRUE))
  call <- c(call, list(training = options$training, masked = masked))
  # Keras lists the masks that follow from the layers too.
  options[c("training", "mask", "query_mask", "value_mask", "key_mask")] <- NULL
  has_more <- length(options) > 0 || length(node$args) > 1
  if (has_more) with_keras_arguments(call, node, options) else call
}

# Adds the tensors of further arguments to the `inputs`, and a function of the layer that gives the
# `arguments` of its node.
with_keras_arguments <- function(call, node, options) {
  is_flag <- function(x) isTRUE(x) || isFALSE(x)
  references <- function(x) {
    if (!isTRUE(call$old)) references_in(x) else if (is_string(x[[1]])) list(x) else x
  }
  given <- c(if (isTRUE(call$old)) list(lapply(node, `[`, 1:3)) else node$args, options)
  given <- compact(given)
  flags <- vapply(given, is_flag, NA)
  tensors <- lapply(given[!flags], references)
  call$inputs <- do.call(c, unname(tensors))
  call$arguments <- function(layer) {
    if (is.null(layer_type(layer$kind)$call)) {
      refused <- c(names(options), "...")[1]
      stop(sprintf("A layer is called with `%s`, which minnow can't do.", refused))
    }
    given[!flags] <- as.list(as.double(lengths(tensors)))
    order <- matched_arguments(layer, stats::setNames(as.list(seq_along(given)), names(given)))
    names(given)[unlist(order)] <- names(order)
    Filter(length, list(tensors = given[!flags], flags = given[flags]))
  }
  call
}

# A constant gives an NA.
references_in <- function(x) {
  if (!is.list(x) || (!is.null(x$class_name) && x$class_name != "__keras_tensor__")) {
    return(list(NA))
  }
  if (is.null(x$class_name)) do.call(c, lapply(x, references_in)) else list(x$config$keras_history)
}

calls_from_keras <- function(object) {
  if (is_keras_operation(object)) {
    return(lapply(object$inbound_nodes, operation_call, object))
  }
  calls <- lapply(object$inbound_nodes, call_from_keras)
  if (anyNA(unlist(lapply(calls, `[[`, "inputs")))) {
    stop(sprintf("Its `%s` is called with a constant, which minnow can't do.", object$class_name))
  }
  calls
}

# Keras counts a nested functional model's own graph as its first call: always in keras 2, and in
# Keras 3 only for a model's inputs and outputs.
first_call_numbers <- function(config, layers, calls) {
  calls <- unlist(calls, recursive = FALSE)
  if (!any(vapply(calls, function(call) isTRUE(call$old), NA))) {
    nested <- vapply(layers, function(layer) as.double(is_functional(layer)), 0)
    return(list(inbound = 0 * nested, ends = nested))
  }
  outputs <- config$output_layers
  references <- c(
    unlist(lapply(calls, `[[`, "inputs"), recursive = FALSE),
    if (is_string(outputs[[1]])) list(outputs) else outputs
  )
  called <- factor(vapply(references, `[[`, "", 1), unique(names(layers)))
  least <- vapply(split(vapply(references, `[[`, 0, 2), called), min, 0, 1)[names(layers)]
  least[!vapply(layers, is_model_state, NA)] <- 0
  list(inbound = least, ends = least)
}
