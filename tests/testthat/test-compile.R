set.seed(1)

test_that("settings apply to every output, or to those that they name", {
  model <- branching_model()
  names_for <- function(...) compile(model, "sgd", "mse", ...)$metrics_names[-(1:3)]
  expect_identical(names_for("mae"), c("size_mae", "kind_mae"))
  expect_identical(names_for(list(kind = c("mae", "mse"))), c("kind_mae", "kind_mse"))
  expect_identical(names_for(list("mae", list())), "size_mae")
  expect_input_error(names_for(list(colour = "mae")), "\"colour\", which is not an output")
  expect_input_error(compile(model, "sgd", list(colour = "mse")), "not an output")
})

test_that("metrics get names of their own", {
  expect_identical(regressor(metrics = c("mae", "mae"))$metrics_names, c("loss", "mae", "mae_1"))
  expect_identical(regressor(metrics = list(error = "mae"))$metrics_names, c("loss", "error"))
  expect_identical(
    regressor(metrics = c("mae", metric_recall()))$metrics_names, c("loss", "mae", "recall")
  )
})

test_that("compiling again keeps the weights and resets the optimizer, unless it fails", {
  model <- scalar_model(optimizer_sgd(0.1, momentum = 0.9))
  fit(model, 1, 1)
  expect_input_error(compile(model, "sgd"), "`loss` is missing")
  expect_identical(model$optimizer$iterations, 1)
  compile(model, model$optimizer, "mse", jit_compile = TRUE, steps_per_execution = 8)
  fit(model, 1, 1)
  expect_close(weight_value(model), 0.2 + 0.16)
  expect_input_error(fit(keras_model_sequential(1), 1, 1), "has not been compiled")
})

test_that("a metric that does not suit a sparse loss leads to one that works", {
  model <- keras_model_sequential(4) |> layer_dense(3, "softmax")
  expect_input_error(
    compile(model, "sgd", "sparse_categorical_crossentropy", "mae"),
    "Use the loss \"categorical_crossentropy\", with a factor"
  )
  compile(model, "sgd", "categorical_crossentropy", "mae")
  expect_named(evaluate(model, iris[1:4], iris$Species), c("loss", "mae"))
})

test_that("an output without a loss is not trained on", {
  input <- keras_input(1)
  head <- function(name) layer_dense(input, 1, name = name, kernel_initializer = "zeros")
  for (loss in list(list(NULL, "mse"), list(b = "mse"))) {
    model <- keras_model(input, list(head("a"), head("b"))) |> compile(optimizer_sgd(0.1), loss)
    fit(model, 1, list(1, 1))
    expect_close(unlist(get_weights(model)), c(0, 0, 0.2, 0.2))
  }
  for (y in list(list(NULL, 1:30), list(b = 1:30))) {
    expect_close(expect_silent(evaluate(model, numeric(30), y))$loss, mean((1:30 - 0.2)^2))
  }
  expect_silent(fit(model, sin(1:200), list(b = cos(1:200))))
  expect_input_error(compile(model, loss = list(NULL, NULL)), "`loss` is missing")
})
