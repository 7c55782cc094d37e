# The weight goes 0.2, 0.36, 0.488, 0.59, ..., so the validation loss is least in epoch 3.
overshoot <- function(..., model = scalar_model()) {
  history <- fit(model, 1, 1, epochs = 9, validation_data = list(1, 0.5), callbacks = list(...))
  list(epochs = length(history$epochs), weight = weight_value(model), metrics = history$metrics)
}

test_that("early stopping waits for its patience, and can restore the best weights", {
  expect_close(overshoot(callback_early_stopping(patience = 2))[1:2], c(5, 1 - 0.8^5))
  restoring <- callback_early_stopping(patience = 2, restore_best_weights = TRUE)
  expect_close(overshoot(restoring)[1:2], c(5, 0.488))
  expect_close(overshoot(restoring)[1:2], c(5, 0.488))
  patient <- callback_early_stopping(patience = 99, restore_best_weights = TRUE)
  expect_close(overshoot(patient)[1:2], c(9, 0.488))
})

test_that("early stopping honours its other settings", {
  epochs <- function(...) overshoot(callback_early_stopping(...))$epochs
  expect_identical(epochs(min_delta = 0.05), 3L)
  expect_identical(epochs(start_from_epoch = 5), 7L)
  expect_identical(epochs(mode = "max"), 2L)
  expect_identical(epochs(patience = 3, baseline = 0), 4L)
  expect_output(epochs(verbose = 1), "Epoch 4: early stopping")
})

test_that("a metric's direction comes from its kind, not its name", {
  model <- scalar_model(metrics = metric_binary_accuracy(name = "hits"))
  history <- fit(model, 1, 1, epochs = 9, callbacks = callback_early_stopping("hits", patience = 5))
  expect_identical(history$metrics$hits, rep(c(0, 1), c(4, 5)))
})

test_that("watching a metric that is not there is a warning that lists those that are", {
  expect_warning(
    result <- overshoot(callback_early_stopping("val_acc")), "one of \"loss\", \"val_loss\"",
    class = "minnow_warning"
  )
  expect_identical(result$epochs, 9L)
})

test_that("a plateau lowers the rate, down to its floor, and the model keeps it", {
  model <- scalar_model()
  plateau <- callback_reduce_lr_on_plateau(factor = 0.5, patience = 1, cooldown = 2, min_lr = 0.02)
  rates <- overshoot(plateau, model = model)$metrics$learning_rate
  expect_equal(rates, c(0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.025, 0.025, 0.02))
  expect_identical(model$optimizer$learning_rate, 0.02)
})

test_that("validation data is advised only where it would help", {
  watch <- function(monitor, ...) {
    fit(build_fixed(), many_x, many_y, callbacks = callback_early_stopping(monitor), ...)
  }
  expect_warning(watch("val_loss"), "Give validation data")
  expect_silent(watch("val_loss", validation_split = 0.2))
  expect_warning(watch("val_acc", validation_split = 0.2), "Watch one of")
})
