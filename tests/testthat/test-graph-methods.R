test_that("build() makes a layer's weights once", {
  layer <- layer_dense(units = 2)
  expect_identical(layer$compute_output_shape(list(NULL, 4, 5)), c(NA, 4L, 2L))
  expect_false(layer$built)
  layer$build(shape(8, 5))
  expect_identical(lapply(layer$weights, dim), list(c(5L, 2L), 2L))
  own <- Layer(
    "Own",
    build = function(input_shape) self$w <- self$add_weight(input_shape[[2]], "ones"),
    call = function(x) x * self$w
  )()
  own$build(shape(NULL, 3))
  expect_identical(own(diag(3)), diag(3))
  expect_length(own$weights, 1)
  model <- keras_model_sequential() |> layer_dense(2)
  model$build(c(NA, 3))
  expect_identical(model$count_params(), 8)
  expect_input_error(layer_dense(units = 1)$build(3), "batch axis first")
})

test_that("a weight by its name is a variable", {
  model <- scalar_model()
  kernel <- model$layers[[1]]$kernel
  kernel$assign(matrix(3))
  expect_identical(c(predict(model, 2)), 6)
  fit(model, 1, 0.5)
  expect_output(print(kernel), "variable '.*/kernel' \\(1, 1\\).*2.5")
})

test_that("a model's methods count from 0, as in Python", {
  model <- keras_model_sequential()
  model$add(keras_input(1))
  model$add(layer_dense(units = 1, name = "a", kernel_initializer = "zeros"))
  model$add(layer_dense(units = 1, name = "b"))
  expect_identical(model$get_layer(index = 1L)$name, "b")
  model$pop()
  model$compile(optimizer = "sgd", loss = "mse")
  expect_identical(model$evaluate(1, 2, return_dict = FALSE), 4)
  model$fit(1, 2, epochs = 3, initial_epoch = 1)
  expect_length(model$history$metrics$loss, 2)
  path <- withr::local_tempfile()
  model$save(path)
  expect_identical(load_model(path)$predict(1), predict(model, 1))
})

test_that("a layer knows its calls, and is stored without them", {
  layer <- layer_dense(units = 2)
  expect_input_error(get_output_at(layer, 1), "does not know")
  inputs <- list(keras_input(3), layer_dense(keras_input(c(4, 999)), 3))
  for (input in inputs) layer(input)
  layer(diag(3))
  gc()
  expect_identical(count_params(keras_model(inputs[[1]], layer$output)), 8)
  expect_identical(dim(get_input_at(layer, 2)), c(NA, 4L, 3L))
  expect_identical(get_output_shape_at(layer, 2), c(NA, 4L, 2L))
  expect_input_error(get_input_shape_at(layer, 3), "at most 2")
  expect_input_error(unserialize(serialize(layer, NULL))$output, "no tensors of its own")
  added <- layer_dense(units = 1)
  model <- keras_model_sequential(2) |> added()
  expect_identical(added$output, model$output)
  expect_identical(added$output$name, added$name)
})
