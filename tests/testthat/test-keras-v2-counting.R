test_that("a concatenation's axis counts from 0 only where nothing else suits", {
  a <- keras_input(c(4, 4, 2))
  b <- keras_input(c(4, 4, 3))
  expect_warning(joined <- layer_concatenate(list(a, b), axis = 3), "axis = 4")
  expect_identical(dim(joined)[-1], c(4L, 4L, 5L))
  expect_warning(joined <- layer_concatenate(a, a, axis = 1), "axis = 2")
  expect_identical(dim(joined)[-1], c(8L, 4L, 2L))
  expect_identical(dim(expect_silent(layer_concatenate(a, a, axis = 3)))[-1], c(4L, 8L, 2L))
  expect_input_error(layer_concatenate(a, b, axis = 2), "can't join")
  model <- keras_model(a, layer_concatenate(a, a, axis = 3))
  expect_message(compile(model, optimizer_sgd(lr = 0.1), "mse"), "batch as axis 1")
})

test_that("so does the index of a lambda layer's k_shape()", {
  by_column <- function(x) x * k_arange(k_shape(x)[[1]])
  expect_warning(model <- keras_model_sequential(3) |> layer_lambda(by_column), "k_shape")
  expect_equal(predict(model, matrix(1, 2, 3), verbose = 0), rbind(0:2, 0:2))
  by_rows <- function(x) x * k_shape(x)[[1]]
  expect_equal(expect_silent(layer_lambda(matrix(1, 2, 3), by_rows)), matrix(2, 2, 3))
  neither <- function(x) x * k_ones(k_shape(x)[[1]] + 1)
  expect_input_error(layer_lambda(keras_input(3), neither), "broadcast")
})
