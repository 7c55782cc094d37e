set.seed(1)

test_that("an error has both classes, and names the function that was called", {
  error <- tryCatch(
    compile(layer_dense(keras_model_sequential(1), -1), "sgd", "mse"), error = identity
  )
  expect_s3_class(error, "minnow_input_error")
  expect_s3_class(error, "minnow_error")
  expect_identical(conditionCall(error)[[1]], quote(layer_dense))
  error <- tryCatch(fit(scalar_model(), 1, 1e30), error = identity)
  expect_identical(conditionCall(error)[[1]], quote(fit))
})

test_that("memory that can't be had is an error, and the session goes on", {
  # One row takes 8 GB in each of 200 layers, which are all needed at once.
  input <- keras_input(c(1e5, 1))
  wide <- layer_dense(input, 2e4)
  copies <- lapply(1:200, function(i) layer_activation(wide, "tanh"))
  vast <- keras_model(input, layer_dense(layer_add(copies), 1))
  expect_error(predict(vast, noise(4, 1e5)), class = "minnow_oom_error")
  expect_identical(predict(scalar_model(), 1), matrix(0))
})
