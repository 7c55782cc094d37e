test_that("layers are added in place", {
  model <- keras_model_sequential(3)
  expect_invisible(layer_dense(model, 4))
  model %>% layer_dense(2)
  expect_length(model$layers, 2)
  expect_identical(model$output_shape, c(NA, 2L))
  expect_identical(count_params(model), 26)
})

test_that("the input shape can come from the model, the first layer, an input or the data", {
  build <- list(
    \() keras_model_sequential(3) |> layer_dense(2),
    \() keras_model_sequential(input_batch_shape = list(NULL, 3)) |> layer_dense(2),
    \() keras_model_sequential() |> layer_dense(2, input_shape = 3),
    \() keras_model_sequential(layers = list(keras_input(3), layer_dense(units = 2))),
    \() keras_model_sequential() |> layer_dense(2)
  )
  predictions <- lapply(build, function(make) {
    set.seed(1)
    predict(make(), diag(3))
  })
  expect_length(unique(predictions), 1)
})

test_that("set.seed() fixes the weights, and each layer gets its own", {
  make <- function(seed) {
    set.seed(seed)
    keras_model_sequential(3) |> layer_dense(3) |> layer_dense(3)
  }
  expect_same_weights(make(1), make(1))
  weights <- get_weights(make(1))
  expect_false(identical(weights, get_weights(make(2))))
  expect_false(identical(weights[[1]], weights[[3]]))
})

test_that("a refused layer or shape leaves the model as it was", {
  model <- keras_model_sequential(6) |> layer_dense(6, name = "a")
  expect_input_error(layer_reshape(model, 5), "must hold 6 elements")
  expect_input_error(layer_dense(model, 1, name = "a"), "Two layers are named 'a'")
  expect_input_error(model(model), "can't contain itself")
  expect_length(model$layers, 1)

  waiting <- keras_model_sequential() |> layer_dense(2) |> layer_reshape(c(3, 2))
  expect_input_error(predict(waiting, noise(1, 4)), "can't give samples")
  expect_identical(dim(predict(waiting, noise(1, 3, 5))), c(1L, 3L, 2L))
  expect_input_error(layer_dense(keras_model_sequential(2), 1, input_shape = 3), "`input_shape` is")
})

test_that("pop_layer() makes room for a new head with new classes", {
  model <- classifier()
  fit(model, iris[1:4], iris$Species, epochs = 1)
  layer_dense(model, 7)
  expect_identical(pop_layer(model)$units, 7)
  layer_dense(model, 2, "softmax")
  fit(model, iris[1:4], iris$Species == "setosa")
  expect_identical(colnames(predict(model, iris)), c("FALSE", "TRUE"))
  expect_input_error(pop_layer(keras_model_sequential()), "a layer to remove")
})

test_that("a model that is in use as a layer can't change, but its copy can", {
  inner <- keras_model_sequential(2) |> layer_dense(3)
  outer <- keras_model_sequential() |> inner()
  expect_input_error(layer_dense(inner, 1), "used as a layer itself")
  expect_input_error(pop_layer(inner), "used as a layer itself")
  expect_identical(layer_dense(copy_model(inner), 1)$output_shape, c(NA, 1L))
  expect_warning(layer_dense(outer, 1, input_shape = 9), "`input_shape` has no effect")
})

test_that("data that is refused does not fix the model's input shape", {
  model <- classifier()
  expect_input_error(fit(model, iris, as.integer(iris$Species), epochs = 1), "subtract 1")
  expect_input_error(evaluate(model, iris, NULL), "`y` is missing")
  fit(model, iris[1:4], iris$Species)
  expect_identical(model$input_shape, c(NA, 4L))
})

test_that("a model that is used as a layer can be changed through a copy", {
  inner <- keras_model_sequential(2) |> layer_dense(2)
  inner(keras_input(2))
  expect_input_error(layer_dense(inner, 1), "copy_model")
  expect_length(layer_dense(copy_model(inner), 1)$layers, 2)
})
