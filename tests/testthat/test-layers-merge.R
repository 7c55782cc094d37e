set.seed(1)

test_that("tensors are added and joined along any axis", {
  a <- array(as.double(1:12), c(2, 2, 3))
  b <- -10 * a
  expect_identical(layer_add(a, b, a), 2 * a + b)
  expect_identical(layer_concatenate(a, b)[, , 4:6], b)
  expect_identical(layer_concatenate(list(a, b), axis = 2)[, 3:4, ], b)
  expect_identical(layer_add()(list(a, b)), a + b)
})

test_that("tensors take arithmetic", {
  input <- keras_input(1)
  expect_identical(keras_model(input, input + input)(matrix(2), training = FALSE), matrix(4))
  expect_identical(keras_model(input, input * 3)(matrix(2), training = FALSE), matrix(6))
})

test_that("shapes that do not agree are refused", {
  a <- keras_input(c(2, 3))
  b <- keras_input(c(4, 3))
  expect_input_error(layer_add(a, b), "can't take samples of shape \\(2, 3\\), \\(4, 3\\)")
  expect_input_error(layer_concatenate(a, b), "differ only along")
  expect_input_error(layer_concatenate(axis = 1)(list(a, b)), "Axis 1 is the batch")
  expect_input_error(layer_dense(list(a, b), 1), "takes one input")
  expect_input_error(layer_add(regressor(), regressor()), "must be tensors")
})
