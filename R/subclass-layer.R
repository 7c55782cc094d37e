#' Define a layer
#'
#' Makes a function that is used like any `layer_*()`. Its `call` is [traced][tracing] when it first
#' gets an input, so a model keeps the layer as data, and loads without this code.
#'
#' @section Within methods:
#' `self` is the layer, `super` has the parent's methods, and `private` is an environment.
#' * `self$name <- value` keeps a field. Layers and models that are kept so, alone or in lists, are
#'   part of this one: their weights follow its own.
#' * `self$add_weight(shape, initializer, trainable = TRUE, regularizer, constraint, name)` makes a
#'   weight. `weight$assign()`, `$assign_add()` and `$assign_sub()` change one as a training step
#'   ends, or at once in a direct call or a callback. `predict()` and `evaluate()` never change a
#'   weight.
#' * `self$add_loss(value)`, in `call` or `build`, adds the sum of `value` to each batch's loss.
#' * `self$supports_masking <- TRUE` passes the input's mask on. So does a layer that `call` ends
#'   with, if it does so in a model.
#'
#' A layer that has been stored keeps its trace, its weights and its inner layers, but not its other
#' fields or its methods.
#'
#' @section Direct calls:
#' Called on arrays, a layer runs its `call` anew, on the CPU, and gives arrays. `$losses` then has
#' what that call added, and the penalties on the weights. A result that has a mask keeps it for the
#' next layer that is called on it, and shows it as `` $`_keras_mask` ``.
#'
#' @param classname The name of the class.
#' @param initialize A function of the layer's arguments. `name`, `trainable`, `dtype`,
#'   `input_shape` and `activity_regularizer` are always taken.
#' @param call A function of a tensor, or a list of them. If it has the argument `training`, that is
#'   `TRUE` or `FALSE`, and it is traced for both. If it has `mask`, that is `NULL` or a tensor
#'   with the input's shape less its last axis, unless the caller gives a `mask` of its own.
#' @param build A function of the input's shape, as a list with `NULL` for the batch. It is called
#'   once, before `call`.
#' @param get_config A function that gives a named list, for [get_config()].
#' @param ...,public Further methods and fields, such as `compute_mask(inputs, mask)`, or
#'   `from_config(config)`, in which `cls` is the class.
#' @param private Methods and fields of `private`.
#' @param inherit Another result of `Layer()`, whose methods this class has too.
#' @param parent_env Has no effect, since methods keep their own environments.
#' @return A function of a model or a tensor, and of the arguments of `initialize`.
#' @examples
#' layer_scale <- Layer(
#'   "Scale",
#'   build = function(input_shape) {
#'     self$gain <- self$add_weight(shape = shape(input_shape[[2]]), initializer = "ones")
#'   },
#'   call = function(x) x * self$gain
#' )
#' keras_model_sequential(3) |> layer_scale()
#' @export
# nolint start: object_name_linter.
Layer <- function(classname, initialize = NULL, call = NULL, build = NULL,
                  get_config = NULL, ..., public = list(), private = list(), inherit = NULL,
                  parent_env = parent.frame()) {
  # nolint end
  members <- list(initialize = initialize, call = call, build = build, get_config = get_config)
  members <- c(members, list_dots(...))
  class <- define_class("Layer", classname, members, public, private, inherit)
  as_constructor(class = class, family = "Layer", function(object, ...) {
    # `!!!config` comes first, and so in the place of `object`.
    first <- substitute(object)
    if (!missing(object) && is_splice(first)) {
      first <- eval(first[[2]][[2]][[2]], parent.frame())
      return(make_custom_layer(class, NULL, c(first, list_dots(...))))
    }
    make_custom_layer(class, if (!missing(object)) object, list_dots(...))
  })
}

#' @rdname Layer
#' @export
new_layer_class <- Layer

#' keras 2's own layers and models
#'
#' `create_layer()` takes an R6 class that inherits from `KerasLayer`, whose methods are those of a
#' [Layer()]. `keras_model_custom()` makes a [Model()] from one function.
#'
#' @param layer_class An R6 class, or the result of [Layer()].
#' @param object A sequential model, a tensor, or `NULL` for the layer on its own.
#' @param args The arguments of the class's `initialize`.
#' @param model_fn A function of `self` that makes the layers as its fields, and returns the
#'   function that calls them.
#' @param name The model's name.
#' @return As [layer_dense()], or a model.
#' @examples
#' model <- keras_model_custom(function(self) {
#'   self$dense <- layer_dense(units = 2)
#'   function(inputs, mask = NULL, training = FALSE) self$dense(inputs)
#' })
#' predict(model, diag(3))
#' @export
create_layer <- function(layer_class, object, args = list()) {
  class <- if (inherits(layer_class, "R6ClassGenerator")) class_from_r6(layer_class) else
    if (identical(attr(layer_class, "family"), "Layer")) attr(layer_class, "definition")
  if (is.null(class)) {
    abort_argument("layer_class", "an R6 class or a result of `Layer()`", layer_class)
  }
  make_custom_layer(class, if (!missing(object)) object, compact(args))
}

#' @rdname create_layer
#' @format NULL
#' @export
KerasLayer <- list(classname = "KerasLayer") # nolint: object_name_linter.

define_layer("custom", changes_range = TRUE, token_count = traced_token_count)

common_layer_arguments <- c(own_layer_dots, "activity_regularizer")

make_custom_layer <- function(class, object, arguments) {
  force(object)
  layer <- new_custom_layer(class)
  self <- handle_of(layer)
  members <- bind_members(class, layer, self, layer_methods(layer, self, class, arguments))
  set_layer_arguments(layer, arguments[names_or_blanks(arguments) %in% common_layer_arguments])
  call_method(members$initialize, arguments, common_layer_arguments)
  if (!layer$trainable) set_trainable(layer, FALSE)
  keep_config(layer, members$get_config)
  if (is.null(object)) self else compose(layer, object)
}

new_custom_layer <- function(class) {
  layer <- new_layer(
    "custom", next_name(snake_case(class$name)), list(class_name = class$name), TRUE, NULL, NULL
  )
  layer$named <- FALSE
  note_where_made(layer)
  layer
}

# `layer` gets the weights and inner layers of `self`, which is itself or a model around it.
bind_members <- function(class, layer, self, base) {
  members <- new.env(parent = emptyenv())
  call <- function(inputs, arguments) run_custom_layer(layer, members, inputs, arguments)
  layer$definition <- new_definition(class = class, members = members, call = call)
  bind_class(class, self, members, base)
  members
}

set_layer_arguments <- function(layer, arguments) {
  given <- compact(
    do.call(check_dots, c(arguments, list(.known = c(common_layer_arguments, "autocast"))))
  )
  check_dtype(given$dtype)
  if (!is.null(given$name)) {
    list2env(list(name = check_string(given$name, arg = "name"), named = TRUE), layer)
  }
  if (!is.null(given$trainable)) layer$trainable <- check_flag(given$trainable, "trainable")
  list2env(first_layer_settings(given), layer)
  regularizer <- as_regularizer(given$activity_regularizer, "activity_regularizer")
  if (is.function(regularizer)) {
    layer$functions <- new_definition(activity_regularizer = with_variables_frozen(regularizer))
  } else if (!is.null(regularizer)) {
    layer$config$activity_regularizer <- regularizer
  }
}

# What a class has unless it says otherwise.
layer_methods <- function(layer, self, class, arguments) {
  list(
    initialize = function(...) set_layer_arguments(layer, list_dots(...)),
    build = function(input_shape) NULL,
    call = function(...) abort_no_method(class, "call"),
    get_config = function() {
      given <- arguments[!names_or_blanks(arguments) %in% c("", own_layer_dots)]
      c(list(name = self$name, trainable = self$trainable, dtype = "float32"), given)
    },
    add_weight = function(...) add_custom_weight(layer, ...),
    add_loss = function(loss) add_traced_loss(loss),
    supports_masking = FALSE, dtype = "float32", compute_dtype = "float32",
    built = active_property(function() isTRUE(layer$has_built))
  )
}

# The plain part of it is stored.
keep_config <- function(layer, get_config) {
  # It may read fields that only build() makes, so it is asked again after that.
  config <- tryCatch(get_config(), error = function(error) NULL)
  is_plain <- function(x) {
    !is.object(x) && (is_string(x) || is_numbers(x) || isTRUE(x) || isFALSE(x))
  }
  config <- if (is_bare_list(config)) {
    Filter(is_plain, config[!names_or_blanks(config) %in% c("", "values", own_layer_dots)])
  }
  if (length(config) > 0) {
    layer$config$settings <- lapply(config[!duplicated(names(config))], as.vector)
  }
}

add_custom_weight <- function(layer, shape = NULL, initializer = NULL, dtype = NULL,
                              trainable = TRUE,
                              autocast = TRUE, regularizer = NULL, constraint = NULL,
                              aggregation = "none", name = NULL) {
  if (isTRUE(layer$has_built)) {
    abort_input("`add_weight()` can be used only in `initialize` or `build`.")
  }
  check_dtype(dtype)
  is_scalar <- length(shape) == 0
  shape <- if (is_scalar) 1 else check_shape(unlist(shape), arg = "shape")
  name <- check_string(name, null = TRUE) %||% "variable"
  name <- make.unique(c(names(layer$weights), name), sep = "_")[length(layer$weights) + 1]
  traced <- function(fn, key) {
    if (!is.function(fn)) {
      fn
    } else {
      traced_setting(fn, new_form(shape), sprintf("%s_%s", name, key), layer)
    }
  }
  settings <- compact(list(
    initializer = as_initializer(initializer %||% "glorot_uniform", "initializer"),
    regularizer = traced(as_regularizer(regularizer, "regularizer"), "regularizer"),
    constraint = traced(as_constraint(constraint, "constraint"), "constraint")
  ))
  learned <- check_flag(trainable)
  layer$config[paste0(name, "_", names(settings))] <- settings
  layer$config$weights <- c(
    layer$config$weights, list(list(name = name, shape = shape, learned = learned))
  )
  layer$weights[[name]] <- list(shape = as.integer(shape), learned = learned)
  weight <- weight_tensor(layer, name)
  if (is_scalar) standing_for(primitive("reshape", weight), weight) else weight
}

# As keras3 has it.
shape_list <- function(x) {
  if (is_bare_list(x)) {
    lapply(x, shape_list)
  } else {
    lapply(dim(x), function(size) if (!is.na(size)) size)
  }
}

build_custom_layer <- function(layer, members, inputs) {
  trace <- the$trace
  was_building <- trace$is_building
  on.exit(trace$is_building <- was_building)
  trace$is_building <- was_building || !isTRUE(layer$is_passing)
  earlier <- trace$losses
  trace$losses <- list()
  if (length(formals(members$build)) > 0) members$build(shape_list(inputs)) else members$build()
  # Those that it adds are penalties on its weights, and hold for every trace.
  parts <- parts_in(layer$definition)
  parts$penalties <- trace$losses
  trace$losses <- earlier
  layer$has_built <- TRUE
  if (!layer$trainable) set_trainable(layer, FALSE)
  keep_config(layer, members$get_config)
}

run_custom_layer <- function(layer, members, inputs, arguments) {
  if (!isTRUE(layer$has_built)) build_custom_layer(layer, members, inputs)
  add_traced_loss(as.list(parts_in(layer$definition)$penalties))
  outputs <- call_with_context(members$call, inputs, arguments)
  given <- arguments[["mask"]]
  if (!is.null(members$compute_mask)) {
    masks <- members$compute_mask(inputs, given %||% read_masks(inputs))
    return(with_masks(outputs, suitable_mask(masks, outputs, layer)))
  }
  if (!isTRUE(members$supports_masking)) {
    return(outputs)
  }
  first <- tensors_within(inputs)[[1]]
  if (is_traced(given) && identical(static_shape(given), static_shape(first)[-rank_of(first)])) {
    first <- with_masks(first, given)
  }
  pass_on <- function(y) {
    has_steps <- identical(static_shape(y)[-rank_of(y)], static_shape(first)[-rank_of(first)])
    if (has_steps && !value_of(y)$form$masked) {
      primitive("with_mask", y, primitive("mask", first))
    } else {
      y
    }
  }
  replace_tensors(outputs, lapply(tensors_within(outputs), pass_on))
}

# Keras passes on any mask, so its scripts run with one that no layer could use.
suitable_mask <- function(mask, output, layer) {
  if (!is_traced(mask) || !is_traced(output) || rank_of(mask) < rank_of(output)) {
    return(mask)
  }
  warn_minnow(
    sprintf("The mask of layer '%s' has as many axes as its output, so it is dropped.", layer$name),
    "`compute_mask` must give the output's shape less its last axis."
  )
  NULL
}

layer_losses <- function(state) {
  if (is.null(the$trace)) eager_losses(state) else traced_losses(state)
}

# The terms that layers have added so far, and the penalties on the weights of `state`.
traced_losses <- function(state) {
  penalties <- lapply(Filter(is_trained, weight_entries(state)), function(entry) {
    regularizer <- weight_setting(entry, "regularizer")
    if (!is.null(regularizer)) {
      regularizer_value(regularizer, weight_tensor(entry$layer, entry$name))
    }
  })
  c(lapply(the$trace$losses, op_sum), compact(penalties))
}

# `setting` is "regularizer" or "constraint".
weight_setting <- function(entry, setting) {
  keys <- c(entry$stem, entry$name, sub("^(forward|backward)_", "", entry$name))
  compact(entry$layer$config[paste0(c(keys, sub("_kernel$", "", keys)), "_", setting)])[1][[1]]
}
