test_that("models that share a function with a memory take turns, and a message says so", {
  local_settings()
  set_threads(3)
  models <- replicate(3, scalar_model())
  current <- 0
  stopper <- callback_lambda(
    on_train_begin = function(logs) current <<- current + 1,
    on_epoch_end = function(epoch, logs) models[[current]]$stop_training <- epoch == 20 * current
  )
  expect_message(
    histories <- fit_many(models, 1, 1, epochs = 99, callbacks = stopper),
    "one at a time.*`current`"
  )
  expect_identical(lengths(lapply(histories, `[[`, "epochs")), c(20L, 40L, 60L))
})

test_that("the trials of a search take turns too", {
  local_settings()
  set_threads(3)
  state <- new.env()
  counting <- callback_learning_rate_scheduler(function(epoch, rate) {
    state$calls <- if (epoch == 0) 1 else state$calls + 1
    rate / state$calls
  })
  expect_message(search <- small_search(callbacks = counting), "one at a time.*`state`")
  plain <- callback_learning_rate_scheduler(function(epoch, rate) rate / (epoch + 1))
  expect_same_search(search, expect_silent(small_search(callbacks = plain)))
})

test_that("functions that only collect, or that are a model's own, hold nobody up", {
  seen <- list()
  collector <- callback_lambda(on_epoch_end = function(epoch, logs) {
    seen[[length(seen) + 1]] <<- diag(2)[, 1] * logs$seen
  })
  own <- function() {
    best <- Inf
    callback_lambda(on_epoch_end = function(epoch, logs) if (logs$loss < best) best <<- logs$loss)
  }
  expect_false(must_take_turns(list(list(collector, own()), list(collector, own()))))
  expect_message(must_take_turns(rep(list(list(own())), 2)), "`best`")
})
