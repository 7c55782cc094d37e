expect_reloads <- function(model, x, endings = c(".safetensors", ".keras")) {
  for (ending in endings) {
    path <- withr::local_tempfile(fileext = ending)
    save_model(model, path)
    testthat::expect_identical(predict(load_model(path), x), predict(model, x))
  }
}

test_that("two directions as layers of their own give what the fused pair does", {
  set.seed(1)
  x <- array(rnorm(30), c(3, 5, 2)) * c(sample(0:1, 15, TRUE, 1:2))
  input <- keras_input(shape(NA, 2))
  masked <- layer_masking(input)
  lstm <- function(...) layer_lstm(units = 2, return_sequences = TRUE, ...)
  fused <- layer_bidirectional(layer = lstm(), merge_mode = "mul")
  wanted <- predict(keras_model(input, fused(masked)), x)
  apart <- bidirectional(masked, lstm(), "mul", backward_layer = lstm(go_backwards = TRUE))
  model <- set_weights(keras_model(input, apart), get_weights(fused))
  expect_equal(predict(model, x), wanted, tolerance = 1e-6)
  expect_reloads(model, x)

  both <- layer_bidirectional(
    layer = lstm(return_state = TRUE), merge_mode = "mul", weights = get_weights(fused)
  )
  states <- lapply(1:4, function(i) matrix(rnorm(6), 3))
  results <- both(x, initial_state = states)
  expect_length(results, 5)
  expect_equal(results[[1]], fused(x, initial_state = states), tolerance = 1e-6)
  backward <- layer_lstm(units = 2, go_backwards = TRUE, return_state = TRUE)
  backward(x)
  set_weights(backward, get_weights(fused)[4:6])
  expect_equal(results[4:5], backward(x, initial_state = states[3:4])[-1], tolerance = 1e-6)
  expect_error(layer_bidirectional(layer = lstm(), backward_layer = lstm()), "go_backwards")
})

test_that("any layer or model is called on each step", {
  set.seed(2)
  x <- array(rnorm(2 * 3 * 4 * 2), c(2, 3, 4, 2))
  scale <- Layer(
    "Scale",
    build = function(input_shape) self$gain <- self$add_weight(input_shape[[3]]),
    call = function(x) x * self$gain
  )
  convnet <- keras_model_sequential() |> layer_conv_1d(2, 2) |> layer_flatten()
  for (inner in list(layer_gru(units = 2), convnet, scale())) {
    model <- keras_model_sequential(shape(NA, 4, 2)) |> time_distributed(inner)
    y <- predict(model, x)
    expect_equal(c(asplit(y, 2)[[3]]), c(inner(x[, 3, , ])), tolerance = 1e-6)
    expect_reloads(
      model, x, c(".safetensors", if (is.null(environment(inner)$definition)) ".keras")
    )
  }
})

test_that("padding within steps and of whole steps is passed over", {
  set.seed(3)
  model <- keras_model_sequential(shape(NA, NA)) |>
    layer_embedding(9, 3, mask_zero = TRUE) |>
    layer_time_distributed(layer_gru(units = 2)) |>
    layer_lstm(2)
  words <- array(1:6, c(1, 2, 3))
  padded <- array(0, c(1, 3, 4))
  padded[, 1:2, 1:3] <- words
  expect_equal(predict(model, padded), predict(model, words), tolerance = 1e-6)
})
