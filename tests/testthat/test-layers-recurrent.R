test_that("each merge mode joins what two single layers give", {
  set.seed(1)
  x <- noise(3, 5, 2)
  ways <- lapply(
    c(FALSE, TRUE), \(back) layer_lstm(units = 3, return_sequences = TRUE, go_backwards = back)
  )
  forward <- ways[[1]](x)
  backward <- ways[[2]](x)[, 5:1, ]
  both <- function(mode) {
    weights <- c(get_weights(ways[[1]]), get_weights(ways[[2]]))
    layer_bidirectional(x, layer_lstm(units = 3, return_sequences = TRUE), mode, weights)
  }
  expect_close(both("concat"), c(forward, backward))
  expect_close(both(NULL), c(forward, backward))
  expect_length(both(NULL), 2)
  expect_close(both("sum"), forward + backward)
  expect_close(both("ave"), (forward + backward) / 2)
  expect_close(both("mul"), forward * backward)
})

test_that("first weights are Keras's kind", {
  weights <- get_weights(layer_lstm(keras_model_sequential(c(2, 5)), 3))
  expect_close(tcrossprod(weights[[2]]), diag(3))
  expect_equal(c(weights[[3]]), rep(c(0, 1, 0, 0), each = 3))
  expect_equal(dim(get_weights(layer_gru(keras_model_sequential(c(2, 5)), 3))[[3]]), c(2, 9))
})

test_that("dropout takes the same features from every step, in training only", {
  set.seed(1)
  layer <- layer_simple_rnn(units = 1, activation = NULL, dropout = 0.5, return_sequences = TRUE,
                            kernel_initializer = "ones", recurrent_initializer = "zeros")
  x <- array(1, c(40, 3, 1))
  expect_equal(layer(x), x)
  dropped <- layer(x, training = TRUE)
  expect_setequal(dropped, c(0, 2))
  expect_equal(dropped[, 3, ], dropped[, 1, ])
})

test_that("memory grows linearly with the length", {
  bytes <- vapply(c(100, 200, 400), function(steps) {
    model <- layer_bidirectional(keras_model_sequential(c(steps, 4)), layer_lstm(units = 8))
    as.double(sum(memory_plan(compile(model, "adam", "mse"))$bytes))
  }, 0)
  expect_equal(bytes[3] - bytes[2], 2 * (bytes[2] - bytes[1]), tolerance = 0.01)
})

test_that("what can't be honoured is refused by name", {
  x <- keras_input(c(3, 2))
  expect_input_error(layer_lstm(keras_input(3), 2), "\\(steps, features\\)")
  expect_input_error(layer_bidirectional(x, layer_dense(units = 2)), "a recurrent layer")
  expect_input_error(
    layer_bidirectional(keras_model_sequential(), layer_gru(units = 1), NULL), "one output"
  )
  expect_input_error(layer_bidirectional(x, layer_gru(units = 1), weights = list(1)), "6 arrays")
})

test_that("stacked recurrent layers are told of return_sequences", {
  stack <- function(...) keras_input(c(5, 2)) |> layer_gru(3, ...) |> layer_gru(4)
  expect_input_error(stack(), "return_sequences = TRUE")
  expect_identical(dim(stack(return_sequences = TRUE)), c(NA, 4L))
})
