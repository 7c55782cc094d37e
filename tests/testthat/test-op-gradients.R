set.seed(1)

test_that("gradients by an input can be taken again, in a model and in a function", {
  x <- noise(4, 2)
  input <- keras_input(2)
  slopes <- gradients(sin(input[, 1]) * input[, 2]^3, input)
  model <- keras_model(input, list(slopes, gradients(slopes[, 2], input)))
  first <- cbind(cos(x[, 1]) * x[, 2]^3, 3 * sin(x[, 1]) * x[, 2]^2)
  second <- cbind(3 * cos(x[, 1]) * x[, 2]^2, 6 * sin(x[, 1]) * x[, 2])
  for (copy in c(model, stored_copies(model))) expect_close(predict(copy, x), list(first, second))
  expect_close(in_lambda(\(x) gradients(gradients(x^4, x), x), x), 12 * x^2)
})

test_that("a model's saliency matches finite differences", {
  model <- regressor(3, 2)
  input <- keras_input(3)
  x <- noise(2, 3)
  by_steps <- sapply(1:3, function(j) {
    step <- outer(c(1, 1), 0.01 * (1:3 == j))
    (predict(model, x + step) - predict(model, x - step))[, 2] / 0.02
  })
  expect_close(predict(keras_model(input, gradients(model(input)[, 2], input)), x), by_steps, 1e-3)
  expect_close(in_lambda(\(x) gradients(model(x)[, 2], x), x), by_steps, 1e-3)
})

test_that("a gradient by a copy of a tensor leaves out the original's other uses", {
  input <- keras_input(1)
  same <- layer_activation(input, "linear")
  expect_close(predict(keras_model(input, gradients(same * input, same)), 3), 3)
})

test_that("a loss on a gradient trains a model to solve a differential equation", {
  set.seed(1)
  t <- keras_input(1)
  u <- 1 + t * layer_dense(layer_dense(t, 8, activation = "tanh"), 1)
  residual <- compile(keras_model(t, gradients(u, t) + u), optimizer_adam(0.02), "mse")
  fit(residual, seq(0, 1, 0.05), numeric(21), epochs = 300)
  expect_equal(c(predict(keras_model(t, u), 1)), exp(-1), tolerance = 0.02)
})

test_that("gradients that would mislead say so", {
  expect_warning(in_lambda(\(x) gradients(x^2, x[, 1]), noise(2, 2)), "not computed from `wrt`")
  tokens <- keras_input(3)
  words <- keras_model_sequential() |> layer_embedding(4, 2)
  expect_warning(gradients(layer_dense(words(tokens), 1), tokens), "their embedding's output")
  expect_input_error(gradients(1, 2), "symbolic tensors")
})
