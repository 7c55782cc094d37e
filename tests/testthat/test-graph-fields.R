test_that("fields can be read", {
  model <- regressor(metrics = "mae")
  expect_identical(model$input_shape, c(NA, 3L))
  expect_identical(model$layers[[1]]$activation, "tanh")
  expect_identical(model[["metrics_names"]], c("loss", "mae"))
  expect_identical(model$weights, get_weights(model))
  expect_identical(utils::.DollarNames(model, "^opt"), "optimizer")
  expect_input_error(model$colour, "has no field `colour`")
  expect_input_error(keras_model_sequential()$output, "does not know the shape")
})

test_that("trainable and the learning rate can be set, and nothing else", {
  model <- scalar_model()
  model$optimizer$learning_rate <- 0.25
  fit(model, 1, 1)
  expect_close(weight_value(model), 0.5)
  expect_identical(model$optimizer$iterations, 1)
  model$layers[[1]]$trainable <- FALSE
  expect_length(model$trainable_weights, 0)
  expect_input_error(model$name <- "other", "can't be set")
  expect_input_error(model$optimizer$momentum <- 0.5, "Only an optimizer's `learning_rate`")
  expect_input_error(model$optimizer$learning_rate <- -1, "at least 0")
})
