#' @rdname keras-applications
#' @export
application_vgg16 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                              input_shape = NULL, pooling = NULL, classes = 1000L,
                              classifier_activation = "softmax", name = "vgg16") {
  make_application(vgg_application("vgg16", 3), environment())
}

#' @rdname keras-applications
#' @export
application_vgg19 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                              input_shape = NULL, pooling = NULL, classes = 1000L,
                              classifier_activation = "softmax", name = "vgg19") {
  make_application(vgg_application("vgg19", 4), environment())
}

vgg_hashes <- list(
  vgg16 = c("64373286793e3c8b2b4e3219cbf3544b", "6d6bbae143d832006294945121d1f1fc"),
  vgg19 = c("cbe5617147190e668d6c5d5026f83318", "253f8cb515780f3b799900260a226db6")
)

# `depth` is the number of convolutions in each of the last three blocks.
vgg_application <- function(name, depth) {
  new_application(
    function(x) vgg_body(x, c(2, 2, depth, depth, depth)), vgg_top, "caffe",
    files = published_files(name), hashes = vgg_hashes[[name]]
  )
}

vgg_body <- function(x, depths) {
  for (block in 1:5) {
    for (i in seq_len(depths[block])) {
      x <- layer_conv_2d(
        x, min(32 * 2^block, 512), 3,
        padding = "same", activation = "relu", name = sprintf("block%d_conv%d", block, i)
      )
    }
    x <- layer_max_pooling_2d(x, 2, 2, name = sprintf("block%d_pool", block))
  }
  x
}

vgg_top <- function(x, classes, activation) {
  layer_flatten(x, name = "flatten") |>
    layer_dense(4096, "relu", name = "fc1") |>
    layer_dense(4096, "relu", name = "fc2") |>
    layer_dense(classes, activation, name = "predictions")
}
