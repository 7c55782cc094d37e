#' @rdname keras-applications
#' @export
application_resnet50 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                                 input_shape = NULL, pooling = NULL, classes = 1000L,
                                 classifier_activation = "softmax", name = "resnet50") {
  make_application(keras_resnet_application("resnet50", c(3, 4, 6, 3)), environment())
}

#' @rdname keras-applications
#' @export
application_resnet101 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                                  input_shape = NULL, pooling = NULL, classes = 1000L,
                                  classifier_activation = "softmax", name = "resnet101") {
  make_application(keras_resnet_application("resnet101", c(3, 4, 23, 3)), environment())
}

#' @rdname keras-applications
#' @export
application_resnet152 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                                  input_shape = NULL, pooling = NULL, classes = 1000L,
                                  classifier_activation = "softmax", name = "resnet152") {
  make_application(keras_resnet_application("resnet152", c(3, 8, 36, 3)), environment())
}

keras_resnet_hashes <- list(
  resnet50 = c("2cb95161c43110f7111970584f804107", "4d473c1dd8becc155b73f8504c6f6626"),
  resnet101 = c("f1aeb4b969a6efcfb50fad2f0c20cfc5", "88cf7a10940856eca736dc7b7e228a21"),
  resnet152 = c("100835be76be38e30d865e96f2aaae62", "ee4c566cf9a93f14d82f913c2dc6dd0c")
)

keras_resnet_application <- function(name, blocks) {
  new_application(
    function(x) keras_resnet_body(x, blocks),
    preprocessing = "caffe", files = published_files(name, "resnet"),
    hashes = keras_resnet_hashes[[name]], pool_names = named_pools
  )
}

keras_resnet_body <- function(x, blocks) {
  x <- layer_zero_padding_2d(x, 3, name = "conv1_pad") |>
    keras_resnet_convolution("conv1", 64, 7, 2) |>
    layer_activation("relu", name = "conv1_relu") |>
    layer_zero_padding_2d(1, name = "pool1_pad") |>
    layer_max_pooling_2d(3, 2, name = "pool1_pool")
  for (stage in 1:4) {
    for (block in seq_len(blocks[stage])) {
      stride <- if (stage > 1 && block == 1) 2 else 1
      x <- keras_resnet_block(x, sprintf("conv%d_block%d_", stage + 1, block), 32 * 2^stage, stride)
    }
  }
  x
}

# Unlike timm's, it strides in its first convolution.
keras_resnet_block <- function(x, prefix, width, stride) {
  named <- function(part) paste0(prefix, part)
  y <- keras_resnet_convolution(x, named(1), width, 1, stride) |>
    layer_activation("relu", name = named("1_relu")) |>
    keras_resnet_convolution(named(2), width, 3, padding = "same") |>
    layer_activation("relu", name = named("2_relu")) |>
    keras_resnet_convolution(named(3), 4 * width, 1)
  if (channels_of(x) != 4 * width) x <- keras_resnet_convolution(x, named(0), 4 * width, 1, stride)
  layer_activation(layer_add(x, y, name = named("add")), "relu", name = named("out"))
}

keras_resnet_convolution <- function(x, stem, ...) {
  layer_conv_2d(x, ..., name = paste0(stem, "_conv")) |>
    layer_batch_normalization(epsilon = 1.001e-5, name = paste0(stem, "_bn"))
}
