test_that("get_layer() finds a layer by name or place", {
  model <- keras_model_sequential(2) |> layer_dense(3, name = "a") |> layer_dense(1, name = "b")
  expect_identical(get_layer(model, "b"), model$layers[[2]])
  expect_identical(get_layer(model, index = -2)$name, "a")
  expect_input_error(get_layer(model, "c"), "It has 2 layers: \"a\", \"b\"")
  expect_input_error(get_layer(model, index = 0), "a layer of the model")
  expect_input_error(get_layer(model), "either")
})

test_that("a copy is independent, and trains as the original does", {
  set.seed(1)
  model <- stateful_model()
  x <- noise(20, 4)
  fit(model, x, x[, 1], batch_size = 8)
  copy <- copy_model(model)
  before <- get_weights(model)
  fit(copy, x, x[, 1], batch_size = 8)
  expect_identical(get_weights(model), before)
  fit(model, x, x[, 1], batch_size = 8)
  expect_same_weights(copy, model)
})

test_that("a clone has the architecture and fresh weights", {
  model <- branching_model()
  clone <- clone_model(model)
  expect_identical(format(clone, expand_nested = TRUE), format(model, expand_nested = TRUE))
  expect_false(identical(get_weights(clone), get_weights(model)))
  expect_null(clone$optimizer)
})

test_that("an automatic name that a stored model has taken is replaced", {
  model <- keras_model_sequential(2) |> layer_dense(2)
  the$name_counts$dense <- the$name_counts$dense - 1
  layer_dense(model, 1)
  expect_false(model$layers[[1]]$name == model$layers[[2]]$name)
})

test_that("a layer on its own is not told to call fit()", {
  layer <- layer_dense(units = 2)
  expect_input_error(count_params(layer), "Call it on data")
  layer(diag(3))
  expect_identical(count_params(layer), 8)
})
