#' @rdname keras-applications
#' @export
application_mobilenet <- function(input_shape = NULL, alpha = 1, depth_multiplier = 1L,
                                  dropout = 0.001, include_top = TRUE, weights = "imagenet",
                                  input_tensor = NULL, pooling = NULL, classes = 1000L,
                                  classifier_activation = "softmax", name = NULL) {
  check_number(alpha, min = 1 / 32)
  if (check_whole(depth_multiplier) != 1 && identical(weights, "imagenet")) {
    abort_unsupported("depth_multiplier", "ImageNet's weights are for 1.")
  }
  spellings <- c(`2_5` = 0.25, `5_0` = 0.5, `7_5` = 0.75, `1_0` = 1)
  size <- mobilenet_size(environment(), spellings, c(128, 160, 192, 224))
  top <- function(x, classes, activation) {
    layer_global_average_pooling_2d(x, keepdims = TRUE) |>
      layer_dropout(dropout, name = "dropout") |>
      layer_conv_2d(classes, 1, padding = "same", name = "conv_preds") |>
      layer_reshape(classes, name = "reshape_2") |>
      layer_activation(activation %||% "linear", name = "predictions")
  }
  files <- keras_storage(
    "tensorflow/keras-applications/mobilenet/mobilenet_", names(spellings)[spellings == alpha], "_",
    size, c("_tf.h5", "_tf_no_top.h5")
  )
  make_application(
    new_application(\(x) mobilenet_body(x, alpha, depth_multiplier), top, "tf", files = files),
    environment(), name %||% sprintf("mobilenet_%.2f_%s", alpha, size)
  )
}

#' @rdname keras-applications
#' @export
application_mobilenet_v2 <- function(input_shape = NULL, alpha = 1, include_top = TRUE,
                                     weights = "imagenet", input_tensor = NULL, pooling = NULL,
                                     classes = 1000L, classifier_activation = "softmax",
                                     name = NULL) {
  check_number(alpha, above = 0)
  size <- mobilenet_size(environment(), c(0.35, 0.5, 0.75, 1, 1.3, 1.4), c(96, 128, 160, 192, 224))
  files <- keras_storage(
    "tensorflow/keras-applications/mobilenet_v2/mobilenet_v2_weights_tf_dim_ordering_tf_kernels_",
    sub("(\\..)0$", "\\1", sprintf("%.2f", alpha)), "_", size, c(".h5", "_no_top.h5")
  )
  top <- function(...) pooled_top(..., pool_name = NULL)
  make_application(
    new_application(\(x) mobilenet_v2_body(x, alpha), top, "tf", files = files),
    environment(), name %||% sprintf("mobilenetv2_%.2f_%s", alpha, size)
  )
}

# The size in the names of the model and its file. Weights are published for `alphas` and `sizes`.
mobilenet_size <- function(args, alphas, sizes) {
  sides <- given_image_shape(args)[1:2]
  if (!identical(args$weights, "imagenet")) {
    size <- sides[1] %||% if (isTRUE(args$include_top)) 224 else NA
    return(if (is.na(size)) "None" else whole(size))
  }
  if (!args$alpha %in% alphas) {
    abort_unsupported("alpha", sprintf("ImageNet's weights are for %s.", listing(alphas, Inf)))
  }
  whole(if (isTRUE(sides[1] == sides[2]) && sides[1] %in% sizes) sides[1] else 224)
}

mobilenet_body <- function(x, alpha, depth_multiplier) {
  finish <- function(x, name) {
    layer_batch_normalization(x, name = paste0(name, "_bn")) |>
      layer_activation_relu(6, name = paste0(name, "_relu"))
  }
  x <- layer_conv_2d(x, floor(32 * alpha), 3, 2, "same", use_bias = FALSE, name = "conv1") |>
    finish("conv1")
  widths <- floor(alpha * rep(2^(6:10), c(1, 2, 2, 6, 2)))
  for (i in seq_along(widths)) {
    halves <- i %in% c(2, 4, 6, 12)
    names <- paste0("conv_", c("pad", "dw", "pw"), "_", i)
    if (halves) x <- layer_zero_padding_2d(x, list(0:1, 0:1), name = names[1])
    x <- layer_depthwise_conv_2d(
      x, 3, 1 + halves, if (halves) "valid" else "same",
      depth_multiplier = depth_multiplier, use_bias = FALSE, name = names[2]
    ) |>
      finish(names[2]) |>
      layer_conv_2d(widths[i], 1, padding = "same", use_bias = FALSE, name = names[3]) |>
      finish(names[3])
  }
  x
}

mobilenet_v2_body <- function(x, alpha) {
  filters <- rounded_filters(32 * alpha)
  x <- layer_conv_2d(x, filters, 3, 2, "same", use_bias = FALSE, name = "Conv1") |>
    layer_batch_normalization(momentum = 0.999, name = "bn_Conv1") |>
    layer_activation_relu(6, name = "Conv1_relu")
  widths <- floor(alpha * rep(c(16, 24, 32, 64, 96, 160, 320), c(1, 2, 3, 4, 3, 3, 1)))
  for (number in 0:16) {
    x <- inverted_residual(x, number, rounded_filters(widths[number + 1]))
  }
  layer_conv_2d(x, rounded_filters(1280 * max(alpha, 1)), 1, use_bias = FALSE, name = "Conv_1") |>
    layer_batch_normalization(momentum = 0.999, name = "Conv_1_bn") |>
    layer_activation_relu(6, name = "out_relu")
}

inverted_residual <- function(x, number, filters) {
  named <- function(...) paste0(if (number > 0) paste0("block_", number) else "expanded_conv", ...)
  normalize <- function(y, part) {
    layer_batch_normalization(y, momentum = 0.999, name = named(part, "_BN"))
  }
  project <- function(y, filters, part) {
    layer_conv_2d(y, filters, 1, padding = "same", use_bias = FALSE, name = named(part)) |>
      normalize(part)
  }
  halves <- number %in% c(1, 3, 6, 13)
  y <- x
  if (number > 0) {
    y <- project(y, 6 * channels_of(x), "_expand") |>
      layer_activation_relu(6, name = named("_expand_relu"))
  }
  if (halves) y <- pad_for_stride(y, 3, named("_pad"))
  y <- layer_depthwise_conv_2d(
    y, 3, 1 + halves, if (halves) "valid" else "same",
    use_bias = FALSE, name = named("_depthwise")
  ) |>
    normalize("_depthwise") |>
    layer_activation_relu(6, name = named("_depthwise_relu")) |>
    project(filters, "_project")
  if (halves || channels_of(x) != filters) y else layer_add(x, y, name = named("_add"))
}
