# Built-in layers that are written on primitives: those whose define_layer() has a `compute`.
#
# Such a layer stores its trace, as one of the user's own does. But its code is found by its kind,
# so it can be traced again for other shapes, even after it has been stored.

# A weight whose initializer, regularizer and constraint are the settings that start with `stem`,
# which is its own name by default.
new_weight <- function(shape, stem = NULL, learned = TRUE) {
  compact(list(shape = as.double(shape), stem = stem, learned = learned))
}

# What tracing adds to a layer's settings.
trace_fields <- c("program", "training_program", "input_shapes", "weights")

weight_settings <- c("_initializer", "_regularizer", "_constraint")

# `shapes` are those of the samples of its inputs.
is_composed <- function(layer, shapes) {
  type <- layer_type(layer$kind)
  !is.null(type$compute) && is.null(layer$definition) &&
    (!is.null(layer$config[["program"]]) || type$composed_if(layer$config, shapes))
}

# Makes the layer's trace hold for these shapes, as well as for those of its earlier calls.
trace_composed <- function(layer, shapes) {
  if (suits_trace(layer, shapes)) {
    return()
  }
  settle_composed(layer, shapes)
  known <- lapply_or_null(layer$config$input_shapes, traced_shape) %||% layer$first_call$inputs
  known <- known %||% shapes
  programs <- composed_programs(layer, shapes)
  if (!identical(known, shapes) && !identical(programs, composed_programs(layer, known))) {
    if (!identical(lengths(known), lengths(shapes))) abort_other_build(layer, shapes)
    known <- Map(\(a, b) replace(a, is.na(b) | (a != b) %in% TRUE, NA), known, shapes)
    programs <- composed_programs(layer, known)
  }
  layer$config[names(programs)] <- programs
  layer$config$input_shapes <- stored_shapes(known)
}

abort_other_build <- function(layer, shapes) {
  abort_input(
    sprintf(
      "Layer '%s' was built for samples of shape %s, and can't take %s.", layer$name,
      format_shape(layer$first_call$inputs[[1]]), format_shape(shapes[[1]])
    ),
    "A shared layer needs the same number of features wherever it is used."
  )
}

# Checks the shapes of a call, and at the first declares the weights.
settle_composed <- function(layer, shapes) {
  type <- layer_type(layer$kind)
  check_composed_inputs(layer, type, shapes)
  given <- if (type$merges) shapes else shapes[[1]]
  naming_layer(layer, shapes, {
    if (!is.null(type$settle) && !is_built(layer)) layer$config <- type$settle(layer$config, given)
    weights <- if (!is.null(type$weights)) compact(type$weights(layer$config, given))
  })
  wanted <- unname(lapply(weights, `[[`, "shape"))
  if (anyNA(unlist(wanted))) {
    abort_samples(
      layer, shapes, "Its weights depend on an open axis: give that a length, or pool over it."
    )
  }
  if (!is_built(layer)) {
    declare_weights(layer, weights)
  } else if (!identical(wanted, unname(lapply(layer$weights, \(one) as.double(one$shape))))) {
    abort_other_build(layer, shapes)
  }
}

abort_samples <- function(layer, shapes, why) {
  shown <- listing(vapply(shapes, format_shape, ""))
  abort_input(sprintf("Layer '%s' can't take samples of shape %s.", layer$name, shown), why)
}

# An error from an operation does not know whose shapes it is about.
naming_layer <- function(layer, shapes, code) {
  withCallingHandlers(code, minnow_input_error = function(error) {
    lines <- lines_of(error$message)
    abort_samples(layer, shapes, c(lines[1], sub("^\\S+ ", "", lines[-1])))
  })
}

check_composed_inputs <- function(layer, type, shapes) {
  if (!type$merges && length(shapes) != 1) {
    abort_input(
      sprintf("Layer '%s' takes one input, not %d.", layer$name, length(shapes)),
      "Join them first, with `layer_concatenate()` or `layer_add()`."
    )
  }
  axes <- type$spatial_axes
  if (!is.null(axes) && length(shapes[[1]]) != axes + 1) {
    wanted <- c("steps, features", "height, width, channels", "depth, height, width, channels")
    abort_input(
      sprintf(
        "Layer '%s' takes samples of shape (%s), not %s.", layer$name, wanted[axes],
        format_shape(shapes[[1]])
      ),
      if (length(shapes[[1]]) == axes) "Add a last axis of length 1, as `layer_reshape()` can."
    )
  }
}

# The engine finds a weight's settings by the weight's name.
declare_weights <- function(layer, weights) {
  if (length(weights) == 0) {
    return()
  }
  functions <- parts_in(layer$functions)
  for (name in names(weights)) {
    weight <- weights[[name]]
    for (setting in if (!is.null(weight$stem)) weight_settings) {
      key <- paste0(weight$stem, setting)
      layer$config[[key]] <- if (is.null(functions[[key]])) {
        layer$config[[key]]
      } else {
        traced_setting(functions[[key]], new_form(weight$shape), key, layer)
      }
      layer$config[[paste0(name, setting)]] <- layer$config[[key]]
    }
  }
  layer$config$weights <- lapply(names(weights), \(name) c(list(name = name), weights[[name]]))
  layer$weights <- lapply(weights, function(weight) {
    list(shape = as.integer(weight$shape), learned = weight$learned)
  })
}

# The settings that declare_weights() has copied.
copied_settings <- function(config) {
  copies <- Filter(function(weight) !is.null(weight$stem), config[["weights"]])
  c(outer(vapply(copies, `[[`, "", "name"), weight_settings, paste0))
}

composed_programs <- function(layer, shapes) {
  what <- sprintf("layer '%s'", layer$name)
  # The engine keys the whole program by the layer's seed.
  config <- layer$config[names(layer$config) != "seed"]
  run <- function(training) {
    naming_layer(layer, shapes, with_trace(what, training = training, {
      outputs <- compute_layer(layer, traced_inputs(lapply(shapes, batch_form)), config)
      emit_layer(layer, outputs, own_weight_origins(layer), what)
    }))
  }
  first <- run(FALSE)
  second <- if (first$trace$reads_training) run(TRUE)$program
  compact(list(
    program = first$program, training_program = if (!identical(second, first$program)) second
  ))
}

compute_layer <- function(layer, inputs, config = layer$config) {
  type <- layer_type(layer$kind)
  weights <- stats::setNames(weight_tensors(own_weight_origins(layer)), names(layer$weights))
  y <- type$compute(if (type$merges) inputs else inputs[[1]], config, weights)
  switch(type$mask,
    keeps = primitive("with_mask", y, primitive("mask", inputs[[1]])),
    drops = primitive("with_mask", y),
    own = y
  )
}

# The last steps of a layer with a kernel. An activation that is a function comes after the layer.
with_bias_and_activation <- function(y, config, weights) {
  if (!is.null(weights[["bias"]])) y <- y + weights[["bias"]]
  activated(y, config$activation)
}

activated <- function(x, activation) {
  if (activation == "linear") {
    return(x)
  }
  call_engine_layer("activation", list(activation = activation), list(x))
}
