#' @rdname keras-applications
#' @export
application_xception <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                                 input_shape = NULL, pooling = NULL, classes = 1000L,
                                 classifier_activation = "softmax", name = "xception") {
  make_application(xception_application(), environment())
}

xception_application <- function() {
  new_application(
    xception_body,
    preprocessing = "tf", size = 299, least = 71, files = published_files("xception"),
    hashes = c("0a58e3b7378bc2990ea3b43d5981f1f6", "b0042744bf5b25fce3cb969f33bebb97")
  )
}

xception_body <- function(x) {
  for (i in 1:2) {
    name <- paste0("block1_conv", i)
    x <- layer_conv_2d(x, 32 * i, 3, if (i == 1) 2 else 1, use_bias = FALSE, name = name) |>
      layer_batch_normalization(name = paste0(name, "_bn")) |>
      layer_activation("relu", name = paste0(name, "_act"))
  }
  x <- xception_halving(x, 2, c(128, 128)) |>
    xception_halving(3, c(256, 256)) |>
    xception_halving(4, c(728, 728))
  for (block in 5:12) x <- layer_add(xception_branch(x, block, rep(728, 3)), x)
  x <- xception_halving(x, 13, c(728, 1024))
  for (i in 1:2) {
    name <- paste0("block14_sepconv", i)
    x <- xception_convolution(x, c(1536, 2048)[i], name) |>
      layer_activation("relu", name = paste0(name, "_act"))
  }
  x
}

xception_halving <- function(x, block, widths) {
  shortcut <- layer_conv_2d(x, widths[2], 1, 2, "same", use_bias = FALSE) |>
    layer_batch_normalization()
  y <- xception_branch(x, block, widths) |>
    layer_max_pooling_2d(3, 2, "same", name = sprintf("block%d_pool", block))
  layer_add(y, shortcut)
}

xception_branch <- function(x, block, widths) {
  for (i in seq_along(widths)) {
    name <- sprintf("block%d_sepconv%d", block, i)
    # The first block ends in a ReLU already.
    if (block > 2 || i > 1) x <- layer_activation(x, "relu", name = paste0(name, "_act"))
    x <- xception_convolution(x, widths[i], name)
  }
  x
}

xception_convolution <- function(x, filters, name) {
  layer_separable_conv_2d(x, filters, 3, padding = "same", use_bias = FALSE, name = name) |>
    layer_batch_normalization(name = paste0(name, "_bn"))
}
