set.seed(1)

program_layer <- function(object, fn, keeps_mask = TRUE) {
  call <- function(inputs, arguments) {
    outputs <- fn(inputs)
    if (keeps_mask) primitive("with_mask", outputs, primitive("mask", inputs)) else outputs
  }
  make_layer(object, "own", list(), list(), definition = new_definition(call = call))
}

halves <- function(x) {
  lapply(c(0, 2), function(start) primitive("slice", x, start, 2, 1, axis = -1))
}

test_that("a traced function gives what R gives", {
  x <- matrix(c(1, 2, 3, 0.5, 4, 2), 2)
  formula <- function(x) -(x^2 - 3) / (+x + 1) * x
  expect_equal(program_layer(x, formula), formula(x), tolerance = 1e-5)
  total <- function(x) primitive("sum", x, axes = engine_axes(2), keepdims = TRUE)
  expect_equal(program_layer(x, total), cbind(rowSums(x)))
})

test_that("a program is plain data, which every format keeps", {
  model <- keras_model_sequential(3) |>
    layer_dense(4) |>
    program_layer(function(x) primitive("maximum", primitive("tanh", x), -Inf) * 2 + 0.1)
  leaves <- rapply(state_of(get_layer(model, index = 2))$config, typeof)
  expect_setequal(leaves, c("character", "double"))
  x <- noise(5, 3)
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(model, path)
  expect_identical(predict(load_model(path), x), predict(model, x))
  expect_identical(predict(unserialize(serialize(model, NULL)), x), predict(model, x))
})

test_that("a program keeps an open axis open, and passes a mask on if it is told to", {
  pooled <- function(keeps_mask) {
    keras_model_sequential(c(NA, 1)) |>
      layer_masking() |>
      program_layer(function(x) x + 1, keeps_mask = keeps_mask) |>
      layer_global_average_pooling_1d()
  }
  expect_identical(dim(program_layer(keras_input(c(NA, 3)), function(x) x * 2)), c(NA, NA, 3L))
  x <- array(c(2, 0, 4), c(1, 3, 1))
  expect_equal(predict(pooled(TRUE), x)[1], 4)
  expect_warning(expect_equal(predict(pooled(FALSE), x)[1], 3), "drops the mask")
})

test_that("a node has as many outputs as its program, in nested and stored models too", {
  input <- keras_input(4)
  parts <- layer_lambda(input, halves)
  inner <- keras_model(input, layer_concatenate(parts[[2]], layer_activation(parts[[1]], "relu")))
  model <- keras_model_sequential(4) |>
    inner() |>
    layer_rescaling(2)
  x <- rbind(c(-1, 2, 3, 4))
  expect_equal(predict(model, x), rbind(c(6, 8, 0, 4)))
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(model, path)
  expect_equal(predict(load_model(path), x), rbind(c(6, 8, 0, 4)))
})

test_that("a program that does not suit its input is refused by the layer's name", {
  expect_input_error(layer_lambda(keras_input(3), halves), "layer 'lambda.*outside an axis")
  expect_input_error(layer_lambda(keras_input(3), sum), "for each sample")
})

# Every part that a weight's group or a program can have.
grouped_model <- function(multiplier) {
  input <- keras_input(3)
  hidden <- layer_dense(units = 4, kernel_constraint = op_relu)
  state <- state_of(hidden)
  state$config$kernel_rate_multiplier <- multiplier
  state$config$bias_weight_decay <- 0
  parts <- layer_lambda(hidden(input), halves)
  schedule <- new_schedule("table", 0.1, values = c(0.1, 0.2, 0), steps = c(0, 2, 4))
  keras_model(input, layer_dense(parts[[1]] + parts[[2]], 1)) |>
    compile(optimizer_sgd(schedule, weight_decay = 0.1), "mse")
}

test_that("programs, groups and a table of rates train in a fleet as they do alone", {
  x <- noise(8, 3)
  y <- noise(8, 1)
  models <- lapply(c(0, 0.5, 2), grouped_model)
  start <- get_weights(models[[1]])
  alone <- lapply(models, copy_model)
  fit_many(models, x, y, batch_size = 4, epochs = 2)
  for (i in seq_along(models)) {
    fit(alone[[i]], x, y, batch_size = 4, epochs = 2)
    expect_identical(get_weights(models[[i]]), get_weights(alone[[i]]))
    expect_gte(min(get_weights(models[[i]])[[1]]), 0)
  }
  expect_identical(get_weights(models[[1]])[[1]], pmax(start[[1]], 0))
  # The table has come to a rate of 0.
  trained <- get_weights(models[[3]])
  fit(models[[3]], x, y, epochs = 1)
  expect_identical(get_weights(models[[3]]), trained)
})

test_that("a loss can call a frozen model, and follows its weights", {
  set.seed(1)
  features <- keras_model_sequential(2) |> layer_dense(3, activation = "tanh")
  loss <- function(y_true, y_pred) op_mean((features(y_true) - features(y_pred))^2, axis = -1)
  model <- keras_model_sequential(2) |> layer_dense(2)
  x <- noise(4, 2)
  y <- noise(4, 2)
  expect_input_error(evaluate(compile(model, "sgd", loss), x, y), "has frozen")
  freeze_weights(features)
  compile(model, "sgd", loss)
  expected <- function() mean((predict(features, y) - predict(features, predict(model, x)))^2)
  expect_close(evaluate(model, x, y)$loss, expected())
  set_weights(features, lapply(get_weights(features), `+`, 0.3))
  fit(model, x, y)
  for (copy in c(model, stored_copies(model))) expect_close(evaluate(copy, x, y)$loss, expected())
})
