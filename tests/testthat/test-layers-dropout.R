set.seed(1)

trained <- function(layer, x) layer(x, training = TRUE)

test_that("spatial dropout and a noise shape drop whole lines, and only in training", {
  x <- array(1, c(20, 3, 10))
  for (layer in list(
    layer_spatial_dropout_1d(rate = 0.25), layer_dropout(rate = 0.25, noise_shape = c(NA, 1, NA))
  )) {
    y <- trained(layer, x)
    expect_identical(y[, 1, ], y[, 3, ])
    expect_close(sort(unique(c(y))), c(0, 4 / 3))
    expect_lt(abs(mean(y == 0) - 0.25), 0.1)
    expect_identical(layer(x), x)
  }
  expect_input_error(layer_dropout(keras_input(3), 0.5, c(NA, 2)), "can't take samples")
  expect_input_error(layer_alpha_dropout(rate = 1), "`rate`")
})

test_that("noise has the mean and the spread that it should", {
  moments <- function(y) c(mean(y), sd(y))
  x <- matrix(2, 50, 80)
  expect_close(moments(trained(layer_gaussian_noise(stddev = 3), x)), c(2, 3), 0.05)
  expect_close(moments(trained(layer_gaussian_dropout(rate = 0.2), x)), c(2, 1), 0.05)
  y <- trained(layer_alpha_dropout(rate = 0.3), matrix(scale(rnorm(4000)), 50))
  expect_lt(max(abs(moments(y) - 0:1)), 0.05)
})

test_that("a layer with a seed repeats its sequence of draws", {
  draws <- replicate(2, simplify = FALSE, {
    layer <- layer_gaussian_noise(stddev = 1, seed = 3)
    replicate(2, trained(layer, diag(2)), FALSE)
  })
  expect_identical(draws[[1]], draws[[2]])
  expect_true(all(draws[[1]][[1]] != draws[[1]][[2]]))
})

test_that("a penalty on activity is added to the loss", {
  model <- keras_model_sequential(2) |>
    layer_activity_regularization(0.5, 2) |>
    compile("sgd", "mse")
  x <- rbind(c(1, -2))
  expect_close(evaluate(model, x, x)$loss, 0.5 * 3 + 2 * 5)
})

test_that("within layer_time_distributed(), a noise shape is that of each step's samples", {
  inner <- layer_dropout(rate = 0.5, noise_shape = c(NA, 1))
  y <- trained(layer_time_distributed(layer = inner), array(1, c(2, 20, 2)))
  expect_identical(y[, , 1], y[, , 2])
  expect_false(identical(y[1, , ], y[2, , ]))
})
