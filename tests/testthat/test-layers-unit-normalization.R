set.seed(1)

test_that("each sample gets a norm of 1 over the axes that are named", {
  x <- rbind(c(3, 4), c(0, 0), c(3e25, -4e25))
  expect_equal(layer_unit_normalization(x), rbind(c(0.6, 0.8), 0, c(0.6, -0.8)), tolerance = 1e-6)
  x <- noise(2, 3, 4)
  by_step <- layer_unit_normalization(x, axis = 2)
  expect_equal(by_step, sweep(x, c(1, 3), sqrt(apply(x^2, c(1, 3), sum)), "/"), tolerance = 1e-6)
  whole <- layer_unit_normalization(x, axis = 2:3)
  expect_equal(whole, x / sqrt(rowSums(x^2)), tolerance = 1e-6)
})

test_that("an axis that is not there is refused", {
  expect_input_error(layer_unit_normalization(axis = 0), "`axis`")
  expect_input_error(layer_unit_normalization(keras_input(3), axis = 3), "no such axis")
})

test_that("it is Keras's UnitNormalization in Keras's files", {
  model <- layer_unit_normalization(keras_model_sequential(c(3, 2)), axis = 2:3)
  written <- layer_to_keras(state_of(get_layer(model, index = 1)))
  expect_identical(written$class_name, "UnitNormalization")
  expect_identical(written$config$axis, c(1, 2))
  read <- layer_from_keras(written$class_name, from_json(to_json(written$config)))
  x <- noise(4, 3, 2)
  expect_identical(handle_of(read)(x), predict(model, x))
})
