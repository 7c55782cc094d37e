#' Convolution layers
#'
#' Each filter is a small window of weights that slides over the input. Samples have the shape
#' (height, width, channels), or for `layer_conv_1d()`, (steps, features).
#' `layer_conv_2d_transpose()` runs a convolution the other way, so its strides enlarge an image. As
#' in Keras, a convolution ignores a [mask][layer_masking()], and does not pass it on.
#'
#' @inheritParams layer_dense
#' @param filters The number of channels in the output.
#' @param kernel_size,strides,dilation_rate The window's size, its step, and the distance between
#'   its taps: one number, or one for each axis.
#' @param padding `"valid"` keeps the window inside the input. `"same"` adds zeros around it, so
#'   that with strides of 1 the size is kept. For sequences, `"causal"` adds them all in front, so
#'   that no step sees a later one.
#' @param output_padding Rows and columns to add at the far end, each fewer than its stride.
#' @param data_format `NULL` or `"channels_last"`.
#' @param groups Not supported.
#' @inherit layer_dense return
#' @examples
#' keras_model_sequential(c(28, 28, 1)) |>
#'   layer_conv_2d(16, 3, strides = 2, padding = "same", activation = "relu") |>
#'   layer_conv_2d_transpose(1, 3, strides = 2, padding = "same") |>
#'   summary()
#' @family layers
#' @export
layer_conv_2d <- function(object, filters, kernel_size, strides = list(1L, 1L), padding = "valid",
                          data_format = NULL, dilation_rate = list(1L, 1L), groups = 1L,
                          activation = NULL, use_bias = TRUE,
                          kernel_initializer = "glorot_uniform", bias_initializer = "zeros",
                          kernel_regularizer = NULL, bias_regularizer = NULL,
                          activity_regularizer = NULL, kernel_constraint = NULL,
                          bias_constraint = NULL, ...) {
  require_defaults(groups = 1)
  if (missing(filters)) abort_missing("filters")
  if (missing(kernel_size)) abort_missing("kernel_size")
  config <- convolution_config(environment(), 2)
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "conv2d", config, dots)
}

define_layer("conv2d", keras = c(Conv2D = "layer_conv_2d"), keras_drops_mask = TRUE)

#' @rdname layer_conv_2d
#' @export
layer_conv_2d_transpose <- function(object, filters, kernel_size, strides = list(1L, 1L),
                                    padding = "valid", output_padding = NULL, data_format = NULL,
                                    dilation_rate = list(1L, 1L), activation = NULL,
                                    use_bias = TRUE, kernel_initializer = "glorot_uniform",
                                    bias_initializer = "zeros", kernel_regularizer = NULL,
                                    bias_regularizer = NULL, activity_regularizer = NULL,
                                    kernel_constraint = NULL, bias_constraint = NULL, ...) {
  if (missing(filters)) abort_missing("filters")
  if (missing(kernel_size)) abort_missing("kernel_size")
  config <- convolution_config(environment(), 2)
  if (!is.null(output_padding)) config$output_padding <- check_extents(output_padding, 2, min = 0)
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "conv2d_transpose", config, dots)
}

define_layer(
  "conv2d_transpose",
  keras = c(Conv2DTranspose = "layer_conv_2d_transpose"), keras_drops_mask = TRUE,
  from_keras = function(config, class) {
    if (isTRUE(config$groups == 1)) config$groups <- NULL
    config
  }
)

#' @rdname layer_conv_2d
#' @export
layer_conv_1d <- function(object, filters, kernel_size, strides = 1L, padding = "valid",
                          data_format = NULL, dilation_rate = 1L, groups = 1L, activation = NULL,
                          use_bias = TRUE, kernel_initializer = "glorot_uniform",
                          bias_initializer = "zeros", kernel_regularizer = NULL,
                          bias_regularizer = NULL, activity_regularizer = NULL,
                          kernel_constraint = NULL, bias_constraint = NULL, ...) {
  require_defaults(groups = 1)
  if (missing(filters)) abort_missing("filters")
  if (missing(kernel_size)) abort_missing("kernel_size")
  config <- convolution_config(environment(), 1)
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "conv1d", config, dots)
}

define_layer(
  "conv1d",
  moves_padding = function(layer, value) kernel_moves_padding(layer, value),
  keras = c(Conv1D = "layer_conv_1d"), keras_drops_mask = TRUE
)

convolution_config <- function(args, axes) {
  check_data_format(args$data_format)
  c(
    list(
      filters = check_whole(args$filters, arg = "filters"),
      kernel_size = check_extents(args$kernel_size, axes, arg = "kernel_size"),
      strides = check_extents(args$strides, axes, arg = "strides"),
      padding = check_padding(args$padding, if (axes == 1) "causal"),
      dilation_rate = check_extents(args$dilation_rate, axes, arg = "dilation_rate")
    ),
    kernel_config(args)
  )
}

# A whole number for each axis, or one for all.
check_extents <- function(x, axes, min = 1, arg = deparse(substitute(x))) {
  values <- unlisted(x)
  if (!is.numeric(values) || !length(values) %in% c(1, axes)) {
    abort_argument(arg, if (axes == 1) "a whole number" else "one or two whole numbers", x)
  }
  rep_len(vapply(unname(values), check_whole, 0, min = min, arg = arg), axes)
}

check_padding <- function(padding, more = NULL) {
  if (is_string(padding)) padding <- tolower(padding)
  check_choice(padding, c("valid", "same", more))
}

check_data_format <- function(data_format) {
  if (!is.null(data_format) && !identical(data_format, "channels_last")) {
    abort_unsupported("data_format", "Channels go on the last axis: move them with `aperm()`.")
  }
}
