test_that("activations give R's values", {
  x <- matrix(c(-20, -3, -0.5, 0, 1e-3, 0.7, 4, 20), 1)
  wanted <- list(
    linear = x, relu = pmax(x, 0), leaky_relu = pmax(x, 0.2 * x), sigmoid = plogis(x),
    tanh = tanh(x), softmax = exp(x) / sum(exp(x)), elu = ifelse(x > 0, x, expm1(x)),
    selu = 1.050700987 * ifelse(x > 0, x, 1.673263242 * expm1(x)), gelu = x * pnorm(x),
    silu = x * plogis(x), swish = x * plogis(x), softplus = log1p(exp(x)),
    softsign = x / (1 + abs(x)), exponential = exp(x)
  )
  expect_setequal(names(wanted), activation_names)
  for (name in names(wanted)) expect_close(layer_activation(x, name), wanted[[name]], 1e-6)
})

test_that("flatten and reshape keep row-major order", {
  x <- array(as.double(1:48), c(2, 2, 3, 4))
  expect_identical(layer_flatten(x), array_reshape(x, c(2, 24)))
  expect_identical(layer_reshape(x, c(-1, 4, 2)), array_reshape(x, c(2, 3, 4, 2)))
})

test_that("dropout acts in training only, afresh at each step", {
  set.seed(1)
  model <- keras_model_sequential(2000) |> layer_dropout(0.25) |> compile("sgd", "mse")
  ones <- matrix(1, 2, 2000)
  expect_identical(predict(model, ones), ones)
  losses <- fit(model, ones, ones, epochs = 3)$metrics$loss
  expect_close(losses, rep(0.25 + 0.75 / 9, 3), 0.05)
  expect_length(unique(losses), 3)
})

test_that("arguments that can't be honoured are named", {
  input <- keras_input(2)
  expect_input_error(layer_dense(input, 2, kernel_constraint = "unit"), "`kernel_constraint`")
  expect_input_error(layer_dense(input, 2, activations = "relu"), "Did you mean `activation`")
  expect_input_error(layer_dense(input, 2, dtype = "float16"), "`dtype`")
  expect_input_error(layer_dense(input, 2, activation = \(x) sum(x)), "must keep the shape")
  expect_input_error(layer_dense(input, 2, activation = "rel"), "must be one of")
  expect_input_error(layer_dense(input, 2.5), "`units` must be a whole number")
  expect_input_error(layer_dense(8), "`units` is missing")
  expect_input_error(layer_dropout(input, 1), "below 1")
  expect_input_error(layer_reshape(input, c(-1, -1)), "Only one axis")
  expect_input_error(layer_dense(keras_input(1e5), 1e5), "more than 2147483647 elements")
  expect_input_error(keras_input(c(-1, 3)), "leave out the batch axis")
})

test_that("ReLU takes a ceiling, a slope and a threshold", {
  x <- rbind(c(-2, 0.5, 3, 8))
  expect_equal(layer_activation_relu(x), pmax(x, 0))
  expect_close(layer_activation_relu(x, 6, 0.1, 1), c(-0.3, -0.05, 3, 6))
  expect_close(layer_activation_leaky_relu(x), c(-0.6, 0.5, 3, 8))
})
