set.seed(1)
x <- noise(10, 3)
y <- x[, 1]

test_that("a generator trains, evaluates and predicts as its rows do", {
  # Too wide for a GPU's fused kernel, which takes no generator and agrees only to rounding.
  model <- keras_model_sequential(3) |>
    layer_dense(8000, activation = "tanh") |>
    layer_dense(1) |>
    compile(optimizer_adam(0.001), "mse")
  twin <- copy_model(model)
  history <- fit(model, batches_of(x, y, 4), epochs = 3, validation_data = batches_of(x, y, 3))
  wanted <- fit(
    twin, x, y,
    batch_size = 4, epochs = 3, shuffle = FALSE, validation_data = list(x, y),
    validation_batch_size = 3
  )
  expect_same_weights(model, twin)
  expect_identical(history$metrics, wanted$metrics)
  expect_identical(predict(model, batches_of(x, y, 4)), predict(model, x, batch_size = 4))
  expect_identical(
    evaluate(model, batches_of(x, y, 4), steps = 1), evaluate(model, x[1:4, ], y[1:4])
  )
})

test_that("an endless generator is called once for each step, and may change its batch size", {
  calls <- 0
  endless <- function() {
    calls <<- calls + 1
    list(y = numeric(calls), x = noise(calls, 3))
  }
  model <- regressor()
  fit(model, endless, epochs = 2, steps_per_epoch = 10)
  expect_identical(c(calls, model$optimizer$iterations), c(20, 20))
})

test_that("steps that end with the pass do not make the next epoch empty", {
  model <- regressor()
  fit(model, batches_of(x, y, 5), epochs = 3, steps_per_epoch = 2)
  expect_identical(model$optimizer$iterations, 6)
})

test_that("a bad batch is named, and leaves the model at the step before it", {
  model <- regressor()
  spoiled <- replace(x, 16, NA)
  expect_input_error(
    fit(model, batches_of(spoiled, y, 4)), "Batch 2 of `x`(.|\n)*NA in row 2, column 2"
  )
  expect_identical(model$optimizer$iterations, 1)
  expect_input_error(fit(model, \() x), "must be `list\\(x, y\\)`")
  expect_input_error(fit(model, \() NULL), "gave no batch")
  expect_input_error(fit(model, once(list(x, y)), epochs = 2), "run out of batches")
  expect_input_error(fit(model, \() list(x, y), validation_split = 0.5), "`validation_split`")
  expect_error(fit(model, \() stop("my own error")), "my own error")
})

test_that("a generator sees the current model, and its changes hold", {
  model <- scalar_model()
  seen <- NULL
  curious <- function() {
    seen <<- c(seen, weight_value(model))
    if (length(seen) == 3) set_weights(model, list(matrix(-1)))
    list(1, 1)
  }
  fit(model, curious, steps_per_epoch = 4)
  expect_close(seen, c(0, 0.2, 0.36, -0.6))
  expect_input_error(fit(model, curious, batch_size = 2), "`batch_size`")
})
