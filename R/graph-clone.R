# clone_model() with functions of the user's own, which builds the graph again call by call.

rebuilt_model <- function(model, input_tensors, clone_function, call_function, recursive) {
  if (!is.null(model$core) || (is_sequential(model) && !is.null(call_function))) {
    abort_input(paste(
      "`clone_function` and `input_tensors` need a sequential or a functional model,",
      "and `call_function` a functional one."
    ))
  }
  clones <- utils::hashtab("address")
  clone <- function(layer) {
    if (is.null(utils::gethash(clones, layer))) utils::sethash(clones, layer, new_clone(layer))
    utils::gethash(clones, layer)
  }
  new_clone <- function(layer) {
    if (recursive && is_model_state(layer)) {
      calls <- if (is_functional(layer)) call_function
      rebuilt_model(layer, NULL, clone_function, calls, TRUE)
    } else if (is.null(clone_function)) {
      from_config(get_config(handle_of(layer)))
    } else {
      clone_function(handle_of(layer))
    }
  }
  inputs <- cloned_inputs(model, input_tensors)
  if (is_sequential(model)) {
    layers <- c(unname(inputs), lapply(model$layers, clone))
    return(keras_model_sequential(name = model$name, layers = layers))
  }
  keras_model(inputs, repeated_calls(model, inputs, clone, call_function), name = model$name)
}

cloned_inputs <- function(model, input_tensors) {
  if (is.null(input_tensors)) {
    return(lapply(model$inputs, \(input) new_input(shape_of(input), input$node$layer$name)))
  }
  given <- match_list(check_tensors(input_tensors), input_names(model), "input_tensors", "input")
  stats::setNames(given, names(model$inputs))
}

# Returns the new outputs.
repeated_calls <- function(model, inputs, clone, call_function) {
  results <- utils::hashtab("address")
  for (i in seq_along(inputs)) results[[model$inputs[[i]]$node]] <- inputs[i]
  renewed <- function(tensors) lapply(tensors, function(old) results[[old$node]][[old$port]])
  for (node in Filter(function(node) !is_input(node$layer), model$nodes)) {
    layer <- clone(node$layer)
    tensors <- renewed(node$inputs)
    results[[node]] <- if (is.null(call_function)) {
      call <- connect(state_of(layer, arg = "clone_function(layer)"), tensors, node$arguments)
      call$training <- node$training
      tensors_of(call)
    } else {
      check_tensors(call_again(call_function, layer, tensors, node), "call_function(layer, ...)")
    }
  }
  renewed(model$outputs)
}

call_again <- function(call_function, layer, tensors, node) {
  if (!is.null(node$arguments)) {
    abort_unsupported(
      "call_function", sprintf("Layer '%s' is called with further arguments.", node$layer$name)
    )
  }
  held <- if (isFALSE(node$training)) list(training = FALSE)
  do.call(call_function, c(list(layer, one_or_all(lapply(unname(tensors), with_matmul))), held))
}
