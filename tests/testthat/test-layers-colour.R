set.seed(1)

pixels <- array(runif(24, 60, 200), c(2, 2, 2, 3))
copies <- pixels[rep(1, 200), , , ]

test_that("each image gets its own amount, from the whole range", {
  shifts <- (layer_random_brightness(copies, 0.2) - copies)[, 1, 1, 1] / 255
  expect_close(range(shifts), c(-0.2, 0.2), 0.05)
  gains <- apply(layer_random_contrast(copies, c(0.3, 0.1))[, , , 1], 1, sd) / sd(pixels[1, , , 1])
  expect_close(range(gains), c(0.7, 1.1), 0.02)
  expect_close(mean(layer_random_invert(copies, c(0.3, 0.3)) != op_array(copies)), 0.3, 0.3)
})

test_that("hue and saturation change as R's own HSV does", {
  hsv_of <- function(x) grDevices::rgb2hsv(t(matrix(x, ncol = 3)))
  before <- hsv_of(pixels)
  after <- hsv_of(layer_random_hue(pixels, c(0.4, 0.4)))
  expect_close(after[2:3, ], before[2:3, ])
  expect_close(abs((after[1, ] - before[1, ] + 0.5) %% 1 - 0.5), rep(0.2, 8), 1e-4)
  vivid <- pmax(layer_random_saturation(pixels, c(0.75, 0.75)), 0)
  expect_close(hsv_of(vivid), rbind(before[1, ], pmin(3 * before[2, ], 1), before[3, ]), 1e-4)
})

test_that("any range of values gives the same image", {
  layers <- list(
    \(...) layer_random_invert(..., factor = c(1, 1)), layer_auto_contrast, layer_equalization,
    \(...) layer_random_posterization(..., factor = 2),
    \(...) layer_solarization(..., addition_factor = c(0.1, 0.1), threshold_factor = c(0.6, 0.6))
  )
  for (layer in layers) {
    expect_close((layer(pixels / 127.5 - 1, value_range = c(-1, 1)) + 1) * 127.5, layer(pixels))
  }
})

test_that("each image is equalized on its own, and a flat one is left", {
  x <- array(c(10, 7, 20, 7, 20, 7, 90, 7), c(2, 2, 2, 1))
  expect_close(layer_equalization(x), c(0, 7, 170, 7, 170, 7, 255, 7))
  expect_close(layer_auto_contrast(x)[2, , , ], rep(7, 4))
})

test_that("bad settings and images are refused", {
  expect_input_error(layer_random_hue(pixels[, , , 1:2], 0.1), "red, green and blue")
  expect_input_error(layer_random_contrast(factor = 2), "`factor` must be one or two numbers")
  expect_input_error(layer_random_posterization(factor = 9), "from 1 to 8")
  expect_input_error(layer_auto_contrast(value_range = 255), "`value_range`")
})

test_that("fit() warns of a `value_range` that is not that of the pixels", {
  set.seed(1)
  x <- array(runif(2 * 48, 0, 255), c(2, 4, 4, 3))
  train <- function(x, ...) {
    keras_model_sequential(c(4, 4, 3), layers = list(...)) |>
      layer_global_average_pooling_2d() |>
      layer_dense(1) |>
      compile("adam", "mse") |>
      fit(x, c(0.5, 2), epochs = 1, verbose = 0)
  }
  brighten <- function(...) layer_random_brightness(factor = 0.1, ...)
  to_unit <- function() layer_rescaling(scale = 1 / 255)
  nested <- keras_model_sequential(layers = list(brighten()))
  expect_warning(train(x, to_unit(), nested), "value_range = c(0, 1)", fixed = TRUE)
  expect_warning(train(x, brighten(value_range = 0:1)), "value_range = c(0, 255)", fixed = TRUE)
  expect_silent(train(x, layer_pipeline(list(to_unit())), brighten(value_range = 0:1)))
  expect_silent(train(x / 255, layer_random_contrast(factor = 0.1)))
})
