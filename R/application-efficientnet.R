#' @rdname keras-applications
#' @export
application_efficientnet_b0 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb0") {
  make_application(efficientnet_application("b0", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b1 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb1") {
  make_application(efficientnet_application("b1", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b2 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb2") {
  make_application(efficientnet_application("b2", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b3 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb3") {
  make_application(efficientnet_application("b3", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b4 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb4") {
  make_application(efficientnet_application("b4", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b5 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb5") {
  make_application(efficientnet_application("b5", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b6 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb6") {
  make_application(efficientnet_application("b6", weights), environment())
}

#' @rdname keras-applications
#' @export
application_efficientnet_b7 <- function(include_top = TRUE, weights = "imagenet",
                                        input_tensor = NULL, input_shape = NULL, pooling = NULL,
                                        classes = 1000L, classifier_activation = "softmax",
                                        name = "efficientnetb7") {
  make_application(efficientnet_application("b7", weights), environment())
}

efficientnet_scales <- rbind(
  b0 = c(width = 1, depth = 1, size = 224, dropout = 0.2),
  b1 = c(1, 1.1, 240, 0.2),
  b2 = c(1.1, 1.2, 260, 0.3),
  b3 = c(1.2, 1.4, 300, 0.3),
  b4 = c(1.4, 1.8, 380, 0.4),
  b5 = c(1.6, 2.2, 456, 0.4),
  b6 = c(1.8, 2.6, 528, 0.5),
  b7 = c(2, 3.1, 600, 0.5)
)

efficientnet_hashes <- list(
  b0 = c("902e53a9f72be733fc0bcb005b3ebbac", "50bc09e76180e00e4465e1a485ddc09d"),
  b1 = c("1d254153d4ab51201f1646940f018540", "74c4e6b3e1f6a1eea24c589628592432"),
  b2 = c("b15cce36ff4dcbd00b6dd88e7857a6ad", "111f8e2ac8aa800a7a99e3239f7bfb39"),
  b3 = c("ffd1fdc53d0ce67064dc6a9c7960ede0", "af6d107764bb5b1abb91932881670226"),
  b4 = c("18c95ad55216b8f92d7e70b3a046e2fc", "ebc24e6d6c33eaebbd558eafbeedf1ba"),
  b5 = c("ace28f2a6363774853a83a0b21b9421a", "38879255a25d3c92d5e44e04ae6cec6f"),
  b6 = c("165f6e37dce68623721b423839de8be5", "9ecce42647a20130c1f39a5d4cb75743"),
  b7 = c("8c03f828fec3ef71311cd463b6759d99", "cbcfe4450ddf6f3ad90b1b398090fe4a")
)

efficientnet_stages <- data.frame(
  blocks = c(1, 2, 2, 3, 3, 4, 1), filters = c(16, 24, 40, 80, 112, 192, 320),
  size = c(3, 3, 5, 3, 5, 5, 3), stride = c(1, 2, 2, 2, 1, 2, 1), expansion = c(1, rep(6, 6))
)

efficientnet_application <- function(version, weights) {
  scale <- as.list(efficientnet_scales[version, ])
  top <- function(x, classes, activation) {
    layer_global_average_pooling_2d(x, name = "avg_pool") |>
      layer_dropout(scale$dropout, name = "top_dropout") |>
      layer_dense(
        classes, activation,
        kernel_initializer = initializer_variance_scaling(1 / 3, "fan_out", "uniform"),
        name = "predictions"
      )
  }
  new_application(
    function(x) efficientnet_body(x, scale, identical(weights, "imagenet")), top, "none",
    size = scale$size, hashes = efficientnet_hashes[[version]], pool_names = named_pools,
    files = keras_storage("keras-applications/efficientnet", version, c(".h5", "_notop.h5"))
  )
}

efficientnet_body <- function(x, scale, is_published) {
  x <- layer_normalization(layer_rescaling(x, 1 / 255))
  # The published files have the standard deviations where the variances belong.
  if (is_published) x <- layer_rescaling(x, 1 / sqrt(imagenet_spread))
  x <- pad_for_stride(x, 3, "stem_conv_pad") |>
    efficientnet_convolution("stem_", rounded_filters(32 * scale$width), 3, 2, "valid") |>
    layer_activation("swish", name = "stem_activation")
  counts <- ceiling(efficientnet_stages$blocks * scale$depth)
  numbers <- rep(seq_along(counts), counts)
  places <- sequence(counts)
  for (i in seq_along(numbers)) {
    stage <- as.list(efficientnet_stages[numbers[i], ])
    stage$filters <- rounded_filters(stage$filters * scale$width)
    if (places[i] > 1) stage$stride <- 1
    prefix <- paste0("block", numbers[i], letters[places[i]], "_")
    x <- efficientnet_block(x, prefix, stage, drop_rate = 0.2 * (i - 1) / length(numbers))
  }
  efficientnet_convolution(x, "top_", rounded_filters(1280 * scale$width)) |>
    layer_activation("swish", name = "top_activation")
}

efficientnet_block <- function(x, prefix, stage, drop_rate) {
  named <- function(part) paste0(prefix, part)
  y <- x
  if (stage$expansion > 1) {
    y <- efficientnet_convolution(y, named("expand_"), channels_of(x) * stage$expansion) |>
      layer_activation("swish", name = named("expand_activation"))
  }
  if (stage$stride == 2) y <- pad_for_stride(y, stage$size, named("dwconv_pad"))
  y <- layer_depthwise_conv_2d(
    y, stage$size, stage$stride, if (stage$stride == 2) "valid" else "same",
    use_bias = FALSE, depthwise_initializer = efficientnet_initializer(), name = named("dwconv")
  ) |>
    layer_batch_normalization(name = named("bn")) |>
    layer_activation("swish", name = named("activation")) |>
    squeeze_and_excite(named("se_"), max(1, channels_of(x) %/% 4)) |>
    efficientnet_convolution(named("project_"), stage$filters)
  if (stage$stride == 2 || channels_of(x) != stage$filters) {
    return(y)
  }
  y <- layer_dropout(y, drop_rate, noise_shape = list(NULL, 1, 1, 1), name = named("drop"))
  layer_add(y, x, name = named("add"))
}

squeeze_and_excite <- function(x, prefix, width) {
  project <- function(y, filters, activation, part) {
    layer_conv_2d(
      y, filters, 1,
      padding = "same", activation = activation, kernel_initializer = efficientnet_initializer(),
      name = paste0(prefix, part)
    )
  }
  gates <- layer_global_average_pooling_2d(x, name = paste0(prefix, "squeeze")) |>
    layer_reshape(c(1, 1, channels_of(x)), name = paste0(prefix, "reshape")) |>
    project(width, "swish", "reduce") |>
    project(channels_of(x), "sigmoid", "expand")
  layer_multiply(x, gates, name = paste0(prefix, "excite"))
}

efficientnet_convolution <- function(x, prefix, filters, size = 1, stride = 1, padding = "same") {
  layer_conv_2d(
    x, filters, size, stride, padding,
    use_bias = FALSE, kernel_initializer = efficientnet_initializer(), name = paste0(prefix, "conv")
  ) |> layer_batch_normalization(name = paste0(prefix, "bn"))
}

efficientnet_initializer <- function() initializer_variance_scaling(2, "fan_out")
