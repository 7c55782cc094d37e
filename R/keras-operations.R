# The operations among the layers of Keras's graphs, such as `x * 2`. Each becomes the op_*() of its
# name, called on the model's tensors.

is_keras_operation <- function(object) {
  if (!is.null(object$module)) {
    return(startsWith(object$module, "keras.src.ops"))
  }
  # An .h5 file names no modules, and some operations are named as layers are.
  class <- check_string(object$class_name, arg = "class_name")
  has_arguments <- !is.null(object$inbound_nodes[1][[1]][["args"]])
  class == "TFOpLambda" ||
    (has_arguments && is.null(object$config$trainable) && snake_case(class) %in% keras_operations)
}

# Only their axes count otherwise than in Python. Those that take or give indices are not here.
keras_operations <- c(
  "add", "subtract", "multiply", "divide", "true_divide", "floor_divide", "divide_no_nan", "mod",
  "power", "negative", "abs", "absolute", "square", "sqrt", "rsqrt", "reciprocal", "exp", "expm1",
  "log", "log1p", "log2", "log10", "sin", "cos", "tan", "tanh", "erf", "sign", "floor", "ceil",
  "round", "clip", "maximum", "minimum", "where", "equal", "not_equal", "less", "less_equal",
  "greater", "greater_equal", "logical_and", "logical_or", "logical_not", "cast", "stop_gradient",
  "zeros_like", "ones_like", "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu",
  "sigmoid", "hard_sigmoid", "hard_silu", "log_sigmoid", "softplus", "softsign", "softmax",
  "log_softmax", "sum", "prod", "mean", "max", "min", "amax", "amin", "std", "var", "any", "all",
  "logsumexp", "cumsum", "norm", "normalize", "matmul", "einsum", "reshape", "transpose",
  "swapaxes", "moveaxis", "expand_dims", "squeeze", "broadcast_to", "concatenate", "stack",
  "unstack", "split", "tile", "repeat", "pad", "flip", "roll", "get_item"
)

# What TensorFlow calls operations and their arguments, where Keras 3 has another name.
tensorflow_spellings <- c(
  truediv = "divide", pow = "power", concat = "concatenate", clip_by_value = "clip",
  swish = "silu", y = "x2", b = "x2", perm = "axes", shape = "newshape", clip_value_min = "x_min",
  clip_value_max = "x_max", alpha = "negative_slope"
)

from_tensorflow_spelling <- function(names) {
  unname(ifelse(names %in% names(tensorflow_spellings), tensorflow_spellings[names], names))
}

operation_name <- function(object) {
  given <- object$config[["function"]]
  if (is.null(given)) {
    return(snake_case(object$class_name))
  }
  from_tensorflow_spelling(sub("^.*\\.(reduce_)?", "", given))
}

# Keras 2 lists a call's first argument, with the others as the last field of each of its tensors.
old_operation_arguments <- function(node) {
  is_reference <- function(x) is.list(x) && length(x) %in% 3:4 && is_string(x[[1]])
  converted <- function(x) {
    if (!is_reference(x)) {
      if (is.list(x)) lapply(x, converted) else x
    } else if (x[[1]] == "_CONSTANT_VALUE") {
      x[[3]]
    } else {
      list(class_name = "__keras_tensor__", config = list(keras_history = x[1:3]))
    }
  }
  others <- as.list((if (is_reference(node)) node else node[[1]])[4][[1]])
  names(others) <- from_tensorflow_spelling(names(others))
  c(list(converted(node)), lapply(others, converted))
}

# As call_from_keras(), with a function that will `operate` on the inputs.
operation_call <- function(node, object) {
  old <- is.null(node$args)
  arguments <- if (old) {
    old_operation_arguments(node)
  } else {
    c(object$config, node$args, node$kwargs)
  }
  name <- operation_name(object)
  # The other operations' `dtype` is only the type that they compute in.
  arguments <- arguments[!names_or_blanks(arguments) %in% c("name", if (name != "cast") "dtype")]
  references <- list()
  from_keras_value(arguments, function(place) references[[length(references) + 1]] <<- place)
  list(inputs = references, old = old, masked = FALSE, operate = function(inputs) {
    used <- 0
    given <- from_keras_value(arguments, function(reference) inputs[[used <<- used + 1]])
    run_keras_operation(name, given, object$name %||% object$config$name)
  })
}

# `tensor` gives what stands for a tensor, from its place in the graph.
from_keras_value <- function(x, tensor) {
  if (!is.list(x)) {
    return(x)
  }
  switch(x[["class_name"]] %||% "list",
    list = lapply(x, from_keras_value, tensor),
    `__keras_tensor__` = tensor(x$config$keras_history),
    `__tuple__` = from_keras_value(x$config$value, tensor),
    `__tensor__` = ,
    `__numpy__` = nested_array(x$config$value),
    `__slice__` = python_range(x$config$start, x$config[["stop"]], x$config[["step"]]),
    `__ellipsis__` = new_index("rest"),
    stop(sprintf("An operation is given a `%s`, which minnow can't read.", x$class_name))
  )
}

# From lists within lists, as JSON has an array.
nested_array <- function(x) {
  shape <- NULL
  values <- unlist(x)
  while (is.list(x)) {
    shape <- c(shape, length(x))
    x <- x[[1]]
  }
  typed_array(values, shape, "float32")
}

run_keras_operation <- function(name, arguments, label) {
  if (!name %in% keras_operations) {
    stop(sprintf("Its '%s' is the operation `%s`, which minnow can't load.", label, name))
  }
  if (name == "get_item") {
    return(list(as_model_tensors(python_item(arguments[[1]], arguments[[2]]))))
  }
  arguments <- Filter(function(x) !is.null(x) && !identical(x, list()), arguments)
  keys <- names_or_blanks(arguments)
  is_axis <- keys %in% c("axis", "axes", "axis1", "axis2", "source", "destination")
  arguments[is_axis] <- lapply(arguments[is_axis], function(axis) shift_axis(unlist(axis), 1))
  is_operand <- function(x) is.list(x) && is.numeric(unlist(x)) && !is_any_tensor(x)
  constants <- keys %in% c("", "x2") & vapply(arguments, is_operand, NA)
  arguments[constants] <- lapply(arguments[constants], nested_array)
  if (name == "split" && is.list(arguments$indices_or_sections)) {
    arguments$indices_or_sections <- lapply(arguments$indices_or_sections, shift_axis, 1)
  }
  as_tensor_list(as_model_tensors(do.call(paste0("op_", name), arguments, envir = topenv())))
}

python_item <- function(x, key) {
  is_index <- function(part) is.list(part) && !is.null(part[["kind"]])
  indices <- lapply(if (is_bare_list(key) && !is_index(key)) key else list(key), function(part) {
    if (is.null(part)) {
      new_index("new")
    } else if (is_number(part)) {
      new_index("pick", shift_axis(part, 1))
    } else if (is_index(part)) {
      part
    } else {
      stop("It takes elements by a list or a tensor, which minnow can't load.")
    }
  })
  subset_tensor(x, key_of_indices(indices))
}

# Keras 3 also lists the arithmetic of masks, which here follow from the layers alone. So an
# operation is kept only if a layer or an output needs its values.
without_mask_operations <- function(config) {
  objects <- config$layers
  names <- vapply(objects, function(object) object$name %||% object$config$name, "")
  read_by <- function(object) {
    lapply(calls_from_keras(object), function(call) lapply(call$inputs, `[[`, 1))
  }
  kept <- !vapply(objects, is_keras_operation, NA)
  if (all(kept)) {
    return(objects)
  }
  added <- kept <- kept | names %in% unlist(config$output_layers)
  while (any(added)) {
    added <- !kept & names %in% unlist(lapply(objects[added], read_by))
    kept <- kept | added
  }
  objects[kept]
}
