#' @rdname keras-applications
#' @export
application_inception_v3 <- function(include_top = TRUE, weights = "imagenet", input_tensor = NULL,
                                     input_shape = NULL, pooling = NULL, classes = 1000L,
                                     classifier_activation = "softmax", name = "inception_v3") {
  make_application(inception_application(), environment())
}

inception_application <- function() {
  new_application(
    inception_body,
    preprocessing = "tf", size = 299, least = 75, files = published_files("inception_v3"),
    hashes = c("9a0d58056eeedaa3f26cb7ebd46da564", "bcbd6486424b2319ff4ef7d526e38f63")
  )
}

inception_body <- function(x) {
  x <- inception_halving_unit(x, 32) |>
    inception_unit(32, 3, padding = "valid") |>
    inception_unit(64, 3) |>
    layer_max_pooling_2d(3, 2) |>
    inception_unit(80, 1, padding = "valid") |>
    inception_unit(192, 3, padding = "valid") |>
    layer_max_pooling_2d(3, 2)
  for (i in 0:2) {
    x <- inception_mix(
      i, inception_unit(x, 64, 1), inception_chain(x, c(48, 64), 1, 5),
      inception_chain(x, c(64, 96, 96), 1, 3, 3), inception_pooled(x, if (i == 0) 32 else 64)
    )
  }
  x <- inception_mix(
    3, inception_halving_unit(x, 384),
    inception_halving_unit(inception_chain(x, c(64, 96), 1, 3), 96), layer_max_pooling_2d(x, 3, 2)
  )
  row <- c(1, 7)
  column <- c(7, 1)
  for (i in 4:7) {
    width <- c(128, 160, 160, 192)[i - 3]
    x <- inception_mix(
      i, inception_unit(x, 192, 1), inception_chain(x, c(width, width, 192), 1, row, column),
      inception_chain(x, c(rep(width, 4), 192), 1, column, row, column, row),
      inception_pooled(x, 192)
    )
  }
  x <- inception_mix(
    8, inception_halving_unit(inception_unit(x, 192, 1), 320),
    inception_halving_unit(inception_chain(x, 192, 1, row, column), 192),
    layer_max_pooling_2d(x, 3, 2)
  )
  for (i in 9:10) {
    x <- inception_mix(
      i, inception_unit(x, 320, 1),
      inception_fork(inception_unit(x, 384, 1), paste0("mixed9_", i - 9)),
      inception_fork(inception_chain(x, c(448, 384), 1, 3)), inception_pooled(x, 192)
    )
  }
  x
}

inception_unit <- function(x, filters, size, stride = 1, padding = "same") {
  layer_conv_2d(x, filters, size, stride, padding, use_bias = FALSE) |>
    layer_batch_normalization(scale = FALSE) |>
    layer_activation("relu")
}

inception_halving_unit <- function(x, filters) inception_unit(x, filters, 3, 2, "valid")

# The dots are the sizes of the kernels.
inception_chain <- function(x, filters, ...) {
  filters <- rep_len(filters, ...length())
  for (i in seq_along(filters)) x <- inception_unit(x, filters[i], ...elt(i))
  x
}

inception_pooled <- function(x, filters) {
  inception_unit(layer_average_pooling_2d(x, 3, 1, "same"), filters, 1)
}

inception_fork <- function(x, name = NULL) {
  branches <- list(inception_unit(x, 384, c(1, 3)), inception_unit(x, 384, c(3, 1)))
  layer_concatenate(branches, name = name)
}

inception_mix <- function(number, ...) layer_concatenate(list(...), name = paste0("mixed", number))
