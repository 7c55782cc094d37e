set.seed(1)

# The outcome of one trial, which is held out on the last rows.
run_trial <- function(model, options, callbacks, pause_epoch = NULL, carried = NULL) {
  model <- model_state(model)
  data <- shared_data(many_x, many_y)(model)
  sources <- fit_sources(data, options, 1:50)
  sources$held_out <- table_source(data$evaluation_tables, 10, 10, listed = 51:60)
  settings <- c(options$settings, pause_epoch = pause_epoch)
  trial <- new_trial(model, data, sources, settings, callbacks, carried = carried)
  result <- NULL
  keep <- function(i, trial, outcome) result <<- note_restored_epoch(trial, outcome)
  run_fleet(1, function(i) trial, keep, NULL, new_work_estimate, ignore)
  result
}

through_disk <- function(value) unserialize(serialize(value, NULL))

test_that("a trial that pauses ends bit for bit as one that does not", {
  monitors <- list(
    callback_reduce_lr_on_plateau(patience = 2, min_delta = 0.03, cooldown = 1, factor = 0.7),
    callback_terminate_on_nan(),
    callback_early_stopping(patience = 4, min_delta = 0.03, restore_best_weights = TRUE)
  )
  jitter <- callback_learning_rate_scheduler(function(epoch, rate) rate * stats::runif(1, 0.9, 1))
  stopped_at <- NULL
  for (i in 1:6) {
    options <- fit_options(
      7, 20, 0.2, steps_per_epoch = if (i %% 2 == 0) 4, validation_freq = 1 + (i %% 3 == 0)
    )
    callbacks <- c(if (i > 3) list(jitter), monitors)
    straight <- varied_model(i)
    wanted <- run_trial(straight, options, callbacks)
    stopped_at[i] <- length(wanted$history$epochs)
    model <- varied_model(i)
    outcome <- NULL
    for (pause in c(1, 2, 3, 5, 6, 9, 14, 17)) {
      outcome <- run_trial(model, options, callbacks, pause, through_disk(outcome$carried))
      expect_identical(outcome$paused, pause < stopped_at[i])
      model <- through_disk(model)
    }
    outcome <- run_trial(model, options, callbacks, carried = outcome$carried)
    expect_identical(outcome$metrics, wanted$metrics)
    expect_same_training(model, straight)
  }
  expect_true(any(stopped_at < 14) && any(stopped_at > 9))
})

test_that("a pause gives the held-out metrics of the present weights, and does not end training", {
  events <- NULL
  callbacks <- list(
    callback_early_stopping("loss", patience = 9, mode = "max", restore_best_weights = TRUE),
    callback_lambda(
      on_train_begin = function(logs) events <<- c(events, "begin"),
      on_epoch_end = function(epoch, logs) events <<- c(events, epoch),
      on_train_end = function(logs) events <<- c(events, "end")
    )
  )
  model <- varied_model(2)
  paused <- run_trial(model, fit_options(10, 4), callbacks, pause_epoch = 3)
  expect_identical(paused$metrics, run_trial(varied_model(2), fit_options(10, 3), list())$metrics)
  expect_null(paused$history$restored_epoch)
  ended <- run_trial(model, fit_options(10, 4), callbacks, 4, paused$carried)
  expect_identical(ended$history$restored_epoch, 1)
  expect_false(ended$paused)
  again <- run_trial(model, fit_options(10, 4), callbacks, carried = ended$carried)
  expect_identical(again$metrics, ended$metrics)
  expect_identical(events, c("begin", 1:4, "end"))
})

test_that("a model whose own step logs no loss has its epochs, in the fleet as alone", {
  pull <- Model(
    "Pull",
    initialize = function() self$place <- self$add_weight(shape(1), "zeros"),
    train_step = function(data) {
      gap <- mean((self$place - data)^2)
      self$optimizer$apply(gradients(gap, list(self$place)), list(self$place))
      list(gap = gap)
    }
  )
  models <- replicate(2, compile(pull(), "sgd"))
  callbacks <- list(
    callback_learning_rate_scheduler(function(epoch, rate) 0.2),
    callback_early_stopping("gap", min_delta = 0.1, mode = "min", restore_best_weights = TRUE)
  )
  together <- fit_many(models[1], matrix(1), epochs = 9, callbacks = callbacks)[[1]]
  alone <- fit(models[[2]], matrix(1), epochs = 9, callbacks = callbacks)
  expect_equal(together$epochs, 1:4)
  expect_identical(untimed(together), untimed(alone))
})
