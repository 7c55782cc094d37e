set.seed(1)
x <- noise(20, 3)
y <- x[, 1]

test_that("validation_split holds out the last rows", {
  split <- regressor(metrics = "mae")
  given <- copy_model(split)
  history <- fit(split, x, y, epochs = 2, batch_size = 4, validation_split = 0.26)
  held_out <- list(x[15:20, ], y[15:20])
  wanted <- fit(given, x[1:14, ], y[1:14], epochs = 2, batch_size = 4, validation_data = held_out)
  expect_identical(untimed(history), untimed(wanted))
  expect_named(history$metrics, c("loss", "mae", "val_loss", "val_mae"))
  expect_close(history$metrics$val_loss[2], evaluate(split, held_out[[1]], held_out[[2]])$loss)
})

test_that("a split that leaves a class on one side gets a warning", {
  expect_warning(
    fit(classifier(), iris[1:4], iris$Species, validation_split = 0.2),
    "one side only: \"setosa\", \"versicolor\"",
    class = "minnow_warning"
  )
  mixed <- iris[order(1:150 %% 50), ]
  expect_silent(fit(classifier(), mixed[1:4], mixed$Species, validation_split = 0.2))
})

test_that("all data is checked before the first update", {
  model <- regressor()
  before <- get_weights(model)
  bad <- list(x, replace(y, 20, Inf))
  expect_input_error(
    fit(model, x, y, validation_data = bad), "`validation_data\\[\\[2\\]\\]` has Inf"
  )
  expect_input_error(fit(model, bad[[1]], bad[[2]], batch_size = 2, shuffle = FALSE), "row 20")
  expect_input_error(fit(model, x, y, validation_split = 0.99), "leaves one side")
  expect_input_error(fit(model, x, y, 8, 1, 0, NULL, 2), "has no name")
  expect_input_error(fit(model, x, y, epoch = 2), "Did you mean `epochs`")
  expect_input_error(fit(model, x, y, batch_size = 0), "`batch_size`")
  expect_identical(get_weights(model), before)
})

test_that("fit() leaves R's random numbers alone", {
  model <- stateful_model(3)
  seed <- .Random.seed
  fit(model, x, y)
  expect_identical(.Random.seed, seed)
})

test_that("short epochs go on through the data", {
  short <- regressor()
  whole <- copy_model(short)
  fit(short, x, y, batch_size = 4, steps_per_epoch = 2, epochs = 2)
  fit(short, x, y, batch_size = 4, steps_per_epoch = 2, epochs = 3)
  fit(whole, x, y, batch_size = 4, epochs = 2)
  expect_same_weights(short, whole)
})

test_that("initial_epoch and validation_freq choose the epochs", {
  validated <- function(...) {
    history <- fit(regressor(), x, y, epochs = 6, validation_split = 0.5, ...)
    history$epochs[!is.na(history$metrics$val_loss)]
  }
  expect_identical(validated(initial_epoch = 5), c(5, 6))
  expect_identical(validated(validation_freq = 3), c(3, 6))
  expect_identical(validated(validation_freq = c(1, 4)), c(1, 4))
  expect_length(fit(regressor(), x, y, epochs = 0)$epochs, 0)
})

test_that("a step that diverges is not applied, and the error says where", {
  model <- scalar_model(optimizer_sgd(1e4))
  twin <- copy_model(model)
  expect_error(
    fit(model, c(1, 1), c(1, 1), batch_size = 1, epochs = 10),
    "diverged in epoch 3, batch 2(.|\n)*learning rate",
    class = "minnow_diverged_error"
  )
  expect_length(get_history(model)$epochs, 2)
  expect_identical(model$optimizer$iterations, 5)
  fit(twin, 1, 1, epochs = 5)
  expect_same_weights(model, twin)
  expect_error(fit(scalar_model(), 1, 1e30), "huge scale", class = "minnow_diverged_error")
})

test_that("an interrupt leaves the model at a whole step, with its history", {
  skip_without_sigint()
  ready <- withr::local_tempfile()
  model <- stateful_model(3)
  train_on <- function(model, x, y, ready) {
    signal <- callback_csv_logger(ready)
    tryCatch(
      fit(model, x, y, batch_size = 1, epochs = 1e8, callbacks = signal),
      interrupt = function(condition) model
    )
  }
  process <- in_new_process(train_on, model, x, y, ready, background = TRUE)
  withr::defer(process$kill())
  wait_for(\() file.exists(ready), process)
  process$interrupt()
  process$wait()
  stopped <- process$get_result()
  steps <- stopped$optimizer$iterations
  expect_length(get_history(stopped)$epochs, steps %/% 20)
  fit(model, x, y, batch_size = 1, steps_per_epoch = steps)
  expect_same_weights(stopped, model)
})

test_that("a time limit stops training within an epoch, and all memory comes back", {
  model <- regressor()
  withr::defer(setTimeLimit())
  expect_error(
    {
      setTimeLimit(elapsed = 0.3, transient = TRUE)
      fit(model, x, y, steps_per_epoch = 2e9)
    },
    "time limit"
  )
  expect_gt(model$optimizer$iterations, 0)
  expect_identical(nrow(memory_allocations(device_of(model))), 0L)
})
