set.seed(1)

test_that("a lambda takes several inputs and arguments, and gives several outputs", {
  inputs <- list(keras_input(2), keras_input(2))
  parts <- layer_lambda(
    inputs, \(x, k) list(sum = x[[1]] + k * x[[2]], dot = op_sum(x[[1]] * x[[2]], 2)),
    arguments = list(k = 3)
  )
  expect_named(parts, c("sum", "dot"))
  model <- keras_model(inputs, list(parts$sum, parts$dot * inputs[[1]][, 1]))
  x <- list(noise(4, 2), noise(4, 2))
  expected <- list(x[[1]] + 3 * x[[2]], rowSums(x[[1]] * x[[2]]) * x[[1]][, 1])
  for (copy in c(model, stored_copies(model))) expect_close(predict(copy, x), expected)
  expect_input_error(layer_lambda(keras_model_sequential(2), \(x) list(x, x)), "one output")
})

test_that("a lambda that is shared is traced for each shape", {
  shares <- layer_lambda(f = \(x) x / ncol(x))
  inputs <- list(keras_input(2), keras_input(4))
  model <- keras_model(inputs, lapply(inputs, shares))
  expect_close(predict(model, list(matrix(1, 1, 2), matrix(1, 1, 4))), rep(c(0.5, 0.25), c(2, 4)))
  expect_close(shares(matrix(1, 1, 5)), rep(0.2, 5))
})

test_that("a model that has not been traced can't be written to a file", {
  model <- layer_lambda(keras_model_sequential(), \(x) x + 1)
  expect_error(
    save_model(model, withr::local_tempfile(fileext = ".safetensors")), "shape of its input"
  )
  expect_equal(c(predict(copy_model(model), matrix(1))), 2)
})

test_that("activations, regularizers and constraints as functions train as the built-in ones do", {
  x <- noise(8, 3)
  y <- noise(8, 1)
  build <- function(...) {
    keras_model_sequential(3) |>
      layer_dense(4, ...) |>
      layer_dense(1) |>
      compile(optimizer_sgd(0.1), "mse")
  }
  builtin <- build(
    activation = "silu", kernel_regularizer = regularizer_l2(0.1), bias_constraint = "non_neg",
    activity_regularizer = regularizer_l1(0.05)
  )
  own <- with_weights_of(other = builtin, build(
    activation = \(x) x / (1 + exp(-x)), kernel_regularizer = \(w) 0.1 * sum(w^2),
    bias_constraint = \(w) w * (w > 0), activity_regularizer = \(y) 0.05 * sum(abs(y))
  ))
  copies <- c(own, stored_copies(own))
  history <- fit_in_order(builtin, x, y)
  for (copy in copies) {
    expect_close(fit_in_order(copy, x, y)$metrics, history$metrics)
    expect_close(get_weights(copy), get_weights(builtin))
  }
})

test_that("an activation is known by its function or by any name that has one", {
  expect_identical(layer_dense(units = 1, activation = activation_relu)$activation, "relu")
  x <- noise(2, 3)
  expect_close(layer_activation(x, "mish"), x * tanh(log1p(exp(x))))
  model <- layer_dense(keras_model_sequential(3), 2, activation = \(x) op_softmax(2 * x))
  expect_identical(last_activation(model$output), "softmax")
})

test_that("both directions of a recurrent layer keep its constraints", {
  model <- keras_model_sequential(c(3, 2)) |>
    layer_bidirectional(layer_gru(units = 2, recurrent_constraint = \(w) w * 0 + 0.25)) |>
    compile("sgd", "mse")
  fit(model, noise(4, 3, 2), noise(4, 4))
  expect_equal(unique(unlist(get_weights(model)[c(2, 5)])), 0.25)
})

test_that("a function of the step is a schedule", {
  rate <- function(step) op_where(step < 2, 0.1, 0.4 / step)
  model <- scalar_model(optimizer_sgd(rate))
  fit(model, 1, 1, epochs = 5)
  expect_equal(weight_value(model), 1 - prod(1 - 2 * c(0.1, 0.1, 0.4 / 2:4)), tolerance = 1e-6)
  expect_equal(stored_copies(model)[[1]]$optimizer$learning_rate, 0.08)
  expect_input_error(optimizer_sgd(\(step) sum(step * c(1, 2))), "single numbers")
})
