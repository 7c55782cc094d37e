test_that("k_function() gives a loss over a model's tensors and its gradient, for any shape", {
  set.seed(1)
  input <- keras_input(c(NA, 2))
  dense <- layer_dense(units = 3)
  hidden <- dense(input)
  model <- keras_model(input, layer_dense(hidden, 1))
  loss <- k_variable(0) + k_sum(k_square(hidden)) / k_prod(k_cast(k_shape(hidden), "float32"))
  slopes <- k_gradients(loss, input)[[1]]
  fetch <- k_function(list(input), list(loss = loss, slopes = slopes / k_mean(k_abs(slopes))))
  for (steps in c(4, 4, 1)) {
    # It follows the weights.
    kernel <- matrix(rnorm(6), 2)
    set_weights(dense, list(kernel, numeric(3)))
    x <- array(rnorm(5 * steps * 2), c(5, steps, 2))
    y <- matrix(x, ncol = 2) %*% kernel
    expected <- array(y %*% t(kernel), dim(x))
    expect_equal(
      fetch(list(x)), list(loss = mean(y^2), slopes = expected / mean(abs(expected))),
      tolerance = 1e-5
    )
  }
})

test_that("k_function() starts from an inner tensor, and predicts without dropout", {
  set.seed(1)
  input <- keras_input(2)
  hidden <- layer_dense(input, 3)
  output <- hidden |> layer_dropout(0.5) |> layer_activation("tanh")
  x <- matrix(rnorm(6), 2)
  expect_equal(k_function(hidden, output)(x), tanh(x), tolerance = 1e-6)
  expect_input_error(k_function(keras_input(3), output)(x), "not in `inputs`")
  expect_input_error(k_function(input, output)(x), "has the shape \\(2, 3\\).*\\(NA, 2\\)")
  expect_input_error(k_function(input, output)(list(x, x)), "list of 1 array")
  expect_input_error(k_function(list(1), output), "placeholders")
  expect_input_error(k_function(input, output, updates = list(1)), "updates")
})

test_that("a gradient reaches a placeholder through an input that is made of it", {
  free <- k_placeholder(c(1, 2))
  input <- keras_input(tensor = k_concatenate(list(k_variable(rbind(c(1, 2))), free), axis = 1))
  features <- layer_rescaling(input, 3)
  loss <- k_sum(k_square(features[1, ] - features[2, ]))
  fetch <- expect_silent(k_function(list(free), c(list(loss), k_gradients(loss, free))))
  expect_equal(fetch(list(rbind(c(2, 4)))), list(45, rbind(c(18, 36))))
  expect_equal(predict(keras_model(input, features), diag(2), verbose = 0), 3 * diag(2))
})

test_that("placeholders have any rank, and only the phase of prediction can be set", {
  a <- k_placeholder()
  b <- k_placeholder(ndim = 1)
  expect_identical(k_int_shape(k_placeholder(list(2, NULL))), list(2L, NULL))
  expect_equal(k_function(list(a, b), list(a * k_sum(b)))(list(2, 1:3)), list(12))
  expect_silent(k_set_learning_phase(0))
  expect_input_error(k_set_learning_phase(1), "training = TRUE")
})
