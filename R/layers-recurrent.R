#' Recurrent layers
#'
#' These read samples of shape (steps, features) one step at a time, and keep a state of `units`
#' numbers. They pass over [masked][layer_masking()] steps, wherever those lie. On a GPU they need
#' no cuDNN, and every setting works there as it does on the CPU.
#'
#' @inheritParams layer_dense
#' @param units The size of the state and of the output.
#' @param activation,recurrent_activation The functions of the state and of the gates: any of
#'   the names that [layer_dense()] lists but softmax, gelu, silu and softplus.
#' @param kernel_initializer,recurrent_initializer,bias_initializer See [initializers].
#' @param unit_forget_bias Whether the forget gate's bias starts at 1.
#' @param kernel_regularizer,recurrent_regularizer,bias_regularizer,activity_regularizer See
#'   [regularizers].
#' @param dropout,recurrent_dropout The share of the input's features, and of the state, to drop in
#'   training. A sequence loses the same ones at every step and in every gate.
#' @param seed Takes the place of the model's seed for that dropout.
#' @param return_sequences Whether to give the output of every step, and not only of the last.
#' @param go_backwards Whether to read the steps from the last to the first. A sequence is then
#'   returned in that order too.
#' @param kernel_constraint,recurrent_constraint,bias_constraint See [constraints].
#' @param return_state,stateful,reset_after
#'   Only the defaults are supported.
#' @param unroll,use_cudnn Have no effect.
#' @inherit layer_dense return
#' @examples
#' keras_model_sequential(20) |>
#'   layer_embedding(1000, 16, mask_zero = TRUE) |>
#'   layer_lstm(8, return_sequences = TRUE) |>
#'   layer_bidirectional(layer_gru(units = 8)) |>
#'   layer_dense(1, activation = "sigmoid") |>
#'   summary()
#' @family layers
#' @export
layer_lstm <- function(object, units, activation = "tanh", recurrent_activation = "sigmoid",
                       use_bias = TRUE, kernel_initializer = "glorot_uniform",
                       recurrent_initializer = "orthogonal", bias_initializer = "zeros",
                       unit_forget_bias = TRUE, kernel_regularizer = NULL,
                       recurrent_regularizer = NULL, bias_regularizer = NULL,
                       activity_regularizer = NULL, kernel_constraint = NULL,
                       recurrent_constraint = NULL, bias_constraint = NULL, dropout = 0,
                       recurrent_dropout = 0, seed = NULL, return_sequences = FALSE,
                       return_state = FALSE, go_backwards = FALSE, stateful = FALSE, unroll = FALSE,
                       use_cudnn = "auto", ...) {
  if (missing(units)) abort_missing("units")
  config <- c(recurrent_config(environment()), unit_forget_bias = check_flag(unit_forget_bias))
  dots <- check_dots(..., .known = recurrent_dots)
  make_layer(object, "lstm", config, dots)
}

define_layer("lstm", is_recurrent = TRUE, keras = c(LSTM = "layer_lstm"), keras_groups = "cell/")

#' @rdname layer_lstm
#' @export
layer_gru <- function(object, units, activation = "tanh", recurrent_activation = "sigmoid",
                      use_bias = TRUE, kernel_initializer = "glorot_uniform",
                      recurrent_initializer = "orthogonal", bias_initializer = "zeros",
                      kernel_regularizer = NULL, recurrent_regularizer = NULL,
                      bias_regularizer = NULL, activity_regularizer = NULL,
                      kernel_constraint = NULL, recurrent_constraint = NULL, bias_constraint = NULL,
                      dropout = 0, recurrent_dropout = 0, seed = NULL, return_sequences = FALSE,
                      return_state = FALSE, go_backwards = FALSE, stateful = FALSE, unroll = FALSE,
                      reset_after = TRUE, use_cudnn = "auto", ...) {
  require_defaults(reset_after = TRUE)
  if (missing(units)) abort_missing("units")
  dots <- check_dots(..., .known = recurrent_dots)
  make_layer(object, "gru", recurrent_config(environment()), dots)
}

define_layer(
  "gru",
  is_recurrent = TRUE, keras = c(GRU = "layer_gru"), keras_groups = "cell/",
  from_keras = function(config, class) replace(config, "reset_after", isTRUE(config$reset_after))
)

#' @rdname layer_lstm
#' @export
layer_simple_rnn <- function(object, units, activation = "tanh", use_bias = TRUE,
                             kernel_initializer = "glorot_uniform",
                             recurrent_initializer = "orthogonal", bias_initializer = "zeros",
                             kernel_regularizer = NULL, recurrent_regularizer = NULL,
                             bias_regularizer = NULL, activity_regularizer = NULL,
                             kernel_constraint = NULL, recurrent_constraint = NULL,
                             bias_constraint = NULL, dropout = 0, recurrent_dropout = 0,
                             return_sequences = FALSE, return_state = FALSE, go_backwards = FALSE,
                             stateful = FALSE, unroll = FALSE, seed = NULL, ...) {
  if (missing(units)) abort_missing("units")
  dots <- check_dots(..., .known = recurrent_dots)
  make_layer(object, "simple_rnn", recurrent_config(environment()), dots)
}

define_layer(
  "simple_rnn",
  is_recurrent = TRUE, keras = c(SimpleRNN = "layer_simple_rnn"), keras_groups = "cell/"
)

stepless_activations <- c("softmax", "gelu", "silu", "swish", "softplus")

# `implementation` only tunes Keras.
recurrent_dots <- c(layer_dots, "implementation")

recurrent_config <- function(args) {
  require_defaults(return_state = FALSE, stateful = FALSE, .frame = args)
  for (arg in intersect(c("activation", "recurrent_activation"), names(args))) {
    given <- if (is.function(args[[arg]])) as_activation(args[[arg]]) else args[[arg]]
    check_choice(given %||% "linear", setdiff(activation_names, stepless_activations), arg)
  }
  rate <- function(arg) check_number(args[[arg]], min = 0, below = 1, arg = arg)
  c(list(units = check_whole(args$units, arg = "units")), kernel_config(args), list(
    recurrent_activation = if ("recurrent_activation" %in% names(args)) {
      as_activation(args$recurrent_activation, "recurrent_activation")
    },
    recurrent_initializer = as_initializer(args$recurrent_initializer, "recurrent_initializer"),
    recurrent_regularizer = as_regularizer(args$recurrent_regularizer, "recurrent_regularizer"),
    recurrent_constraint = as_constraint(args$recurrent_constraint, "recurrent_constraint"),
    dropout = rate("dropout"), recurrent_dropout = rate("recurrent_dropout"),
    seed = check_seed(args$seed),
    return_sequences = check_flag(args$return_sequences, "return_sequences"),
    go_backwards = check_flag(args$go_backwards, "go_backwards")
  ))
}

#' Run a layer in both directions, or on each step
#'
#' `layer_bidirectional()` makes two layers like a recurrent one, of which the second reads the
#' steps backwards, and runs them at once. A sequence that it returns is in the order of the input,
#' and is zero at masked steps.
#'
#' `layer_time_distributed()` takes a dense, activation or dropout layer. Those work on each step
#' anyway, so it only passes the layer on.
#'
#' @inheritParams layer_dense
#' @param layer A layer on its own, such as `layer_lstm(units = 8)`.
#' @param merge_mode How the two outputs are joined: `"concat"`, `"sum"`, `"mul"` or `"ave"`. With
#'   `NULL` you get a list of both, which a sequential model can't take.
#' @param weights The first weights: those of the forward layer, and then of the backward one.
#' @param backward_layer Not supported. Join two layers with [layer_concatenate()].
#' @inherit layer_dense return
#' @examples
#' keras_model_sequential(c(10, 3)) |>
#'   layer_bidirectional(layer_lstm(units = 4, return_sequences = TRUE), merge_mode = "sum") |>
#'   layer_time_distributed(layer_dense(units = 2)) |>
#'   summary()
#' @family layers
#' @export
layer_bidirectional <- function(object, layer, merge_mode = "concat", weights = NULL,
                                backward_layer = NULL, ...) {
  require_defaults(backward_layer = NULL)
  if (missing(layer)) abort_missing("layer")
  inner <- wrapped_layer(layer, "is_recurrent", "a recurrent layer")
  if (inner$config$go_backwards) {
    abort_unsupported("go_backwards", "Both directions are run anyway.")
  }
  config <- c(inner$config, compact(as.list(parts_in(inner$functions))), list(
    cell = inner$kind,
    merge_mode = if (is.null(merge_mode)) "none" else check_choice(merge_mode, merge_modes)
  ))
  dots <- check_dots(..., .known = layer_dots)
  dots$input_shape <- dots$input_shape %||% inner$input_shape
  dots$trainable <- dots$trainable %||% inner$trainable
  make_layer(object, "bidirectional", config, dots, weights)
}

define_layer(
  "bidirectional",
  reads_steps = TRUE, sums_steps = TRUE,
  keras_groups = c("forward_layer/cell/", "backward_layer/cell/"),
  to_keras = function(config, layer) {
    inner <- config[!names(config) %in% c("cell", "merge_mode")]
    list(
      layer = keras_layer_object(config$cell, config$cell, layer$trainable, inner),
      merge_mode = config$merge_mode
    )
  },
  from_keras = function(config, class) {
    check_mirrored(config)
    config$backward_layer <- NULL
    # The wrapper decides that, in Keras too.
    config$layer$config$zero_output_for_mask <- NULL
    config
  }
)

# Keras stores each direction as a layer of its own.
check_mirrored <- function(config) {
  differs <- function(pick) {
    !is.null(config$backward_layer) && !identical(pick(config$layer), pick(config$backward_layer))
  }
  plain <- function(layer) {
    settings <- layer$config
    own <- names(settings) %in% c("name", "go_backwards", "dtype") | grepl("izer$", names(settings))
    list(layer$class_name, settings[!own])
  }
  penalties <- function(layer) {
    lapply(layer$config[endsWith(names(layer$config), "_regularizer")], `[[`, "config")
  }
  if (differs(plain)) abort_unsupported("backward_layer")
  if (differs(penalties)) {
    warn_minnow(
      sprintf("The backward half of '%s' gets the regularizers of the forward one.", config$name),
      "Its predictions are as in Keras, but the loss differs."
    )
  }
}

merge_modes <- c("concat", "sum", "mul", "ave")

#' @rdname layer_bidirectional
#' @export
layer_time_distributed <- function(object, layer, ...) {
  if (missing(layer)) abort_missing("layer")
  inner <- wrapped_layer(layer, "is_stepwise", "a dense, activation or dropout layer")
  dots <- check_dots(..., .known = layer_dots)
  # A Keras file keeps its weights within the wrapper.
  inner$config$time_distributed <- TRUE
  if (!is.null(dots$name)) {
    list2env(list(name = check_string(dots$name, arg = "name"), named = TRUE), inner)
  }
  if (!is.null(dots$trainable)) inner$trainable <- check_flag(dots$trainable, "trainable")
  if (!is.null(dots$input_shape)) {
    inner$input_shape <- check_input_shape(dots$input_shape, "input_shape")
  }
  if (missing(object) || is.null(object)) layer else compose(inner, object)
}

# `trait` is the field of its type that says whether a layer will do.
wrapped_layer <- function(layer, trait, wanted) {
  state <- if (inherits(layer, "minnow_layer")) state_of(layer)
  if (is.null(state) || !layer_type(state$kind)[[trait]]) {
    abort_input(
      sprintf("`layer` must be %s.", wanted),
      "Make it on its own, with its arguments by name, as in `layer_lstm(units = 8)`."
    )
  }
  state
}
