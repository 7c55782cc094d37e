test_that("a Callback() hears of every event, with the model and the parameters", {
  heard <- character()
  hooks <- lapply(stats::setNames(nm = callback_hooks), function(hook) {
    function(...) heard <<- c(heard, paste(c(hook, Filter(is.integer, list(...))), collapse = " "))
  })
  callback <- Callback("All", public = hooks, )()
  model <- scalar_model()
  fit(model, 1:2, 1:2, validation_data = list(1, 1), callbacks = c(callback))
  expect_identical(callback$params$steps, 1)
  expect_identical(callback$model, model)
  predict(model, 1, callbacks = callback)
  expect_identical(sub("on_", "", heard), c(
    "train_begin", "epoch_begin 1", "train_batch_begin 1", "train_batch_end 1", "test_begin",
    "test_batch_begin 1", "test_batch_end 1", "test_end", "epoch_end 1", "train_end",
    "predict_begin", "predict_batch_begin 1", "predict_batch_end 1", "predict_end"
  ))
})

test_that("it reads and sets weights and the rate, and stops training", {
  steering <- Callback(
    "Steering",
    initialize = function(rate) {
      super$initialize()
      private$rate <- rate
    },
    on_epoch_begin = function(epoch, logs = NULL) {
      optimizer <- self$model$optimizer
      optimizer$learning_rate <- private$rate * epoch
    },
    on_batch_end = function(batch, logs = NULL) {
      self$seen <- c(self$seen, self$model$get_weights()[[1]])
      self$model$set_weights(list(matrix(0)))
      self$model$stop_training <- self$count == 2
    },
    count = active_property(function() length(self$seen))
  )(0.125)
  model <- scalar_model()
  fit(model, 1, 1, epochs = 9, callbacks = steering)
  expect_identical(steering$seen, c(0.25, 0.5))
  # Outside a fit, a copy is only a copy.
  optimizer <- model$optimizer
  optimizer$learning_rate <- 3
  expect_identical(model$optimizer$learning_rate, 0.25)
})

test_that("keras 2's R6 callbacks count from 0", {
  losses <- R6::R6Class("Losses", inherit = KerasCallback, public = list(
    seen = NULL,
    on_batch_end = function(batch, logs = list()) self$seen <- c(self$seen, batch, logs[["loss"]]),
    on_test_end = function(logs) self$seen <- logs$loss
  ))$new()
  model <- scalar_model(optimizer_sgd(0))
  fit(model, 1:2, c(2, 2), batch_size = 1, callbacks = list(losses, callback_progbar_logger()))
  expect_identical(losses$seen, c(0, 4, 1, 4))
  evaluate(model, 1, 3, callbacks = losses)
  expect_identical(losses$seen, 9)
})

test_that("one object serves several models", {
  names <- character()
  record <- Callback("Names", on_epoch_end = function(...) names <<- c(names, self$model$name))()
  models <- list(scalar_model(), scalar_model())
  fit_many(models, 1, 1, epochs = 2, callbacks = record)
  expect_identical(sort(names), sort(rep(vapply(models, `[[`, "", "name"), 2)))
})
