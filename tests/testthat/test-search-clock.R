# nolint start: object_usage_linter.
# The clock moves only in `build`, by `step(calls)` seconds. A GPU would be left behind by that.
timed_search <- function(time_limit, ..., step = function(calls) 10, epochs = 9,
                         grid = list(units = 1:9, rate = c(0.001, 0.01, 0.05))) {
  time <- 0
  calls <- 0
  local_binding("now", function() time)
  build <- function(units, rate) {
    calls <<- calls + 1
    time <<- time + step(calls)
    build_regressor(units, rate)
  }
  set.seed(1)
  search <- grid_search(
    build, grid, many_x, many_y, 2, ...,
    epochs = epochs, time_limit = time_limit, device = "CPU"
  )
  replace(search, "seconds", time)
}

# As if the best model took 25 seconds to train.
local_slow_refit <- function(frame = parent.frame()) {
  local_binding("estimate_refit", function(task, trial, ...) if (trial$fold > 0) 25, frame)
}
# nolint end

test_that("a time limit gives the best so far, trained in full, and says what is untried", {
  local_slow_refit()
  whole <- timed_search(Inf)
  expect_null(whole$untried)
  expect_no_warning(search <- timed_search(as.difftime(7, units = "mins")))
  expect_lte(search$seconds, 420)
  expect_true(search$out_of_time)
  tried <- is.na(search$results$error)
  expect_identical(search$results[tried, ], whole$results[tried, ])
  expect_match(search$results$error[!tried], "time limit")
  expect_identical(search$untried$candidate, setdiff(1:27, search$results$candidate[tried]))
  expect_gte(nrow(search$untried), 8)
  # The grid's last setting gets its turn too.
  expect_setequal(search$results$rate[tried], whole$results$rate)
  complete <- search$summary$candidate[search$summary$folds == 2]
  expect_identical(complete, intersect(whole$summary$candidate, complete))
  expect_length(get_history(search$best_model)$epochs, 9)
})

test_that("a limit that is not reached changes nothing, and a checkpoint gets the rest done", {
  local_slow_refit()
  for (halving in c(FALSE, TRUE)) {
    whole <- timed_search(Inf, halving = halving)
    folder <- withr::local_tempdir()
    expect_true(timed_search(500, halving = halving, checkpoint = folder)$out_of_time)
    search <- timed_search(1e4, halving = halving, checkpoint = folder)
    expect_same_search(search, whole)
    expect_false(search$out_of_time)
    expect_identical(nrow(search$untried), 0L)
  }
})

test_that("with halving, the first rung leaves time for the others", {
  local_slow_refit()
  search <- timed_search(700, halving = TRUE)
  expect_lte(search$seconds, 700)
  expect_gte(nrow(search$untried), 9)
  expect_identical(search$summary$epochs_run[1], 9)
  expect_identical(search$summary$dropped_at[1], NA_integer_)
  # It does not end before it has a candidate for them.
  late <- timed_search(700, halving = TRUE, step = function(calls) if (calls == 3) 400 else 1)
  expect_identical(late$summary$epochs_run[1], 9)
})

test_that("a limit within a later rung ranks by what all the better candidates finished", {
  local_binding("estimate_refit", function(task, trial, ...) if (trial$fold > 0) 200)
  search <- timed_search(1000, halving = TRUE, step = function(calls) if (calls == 57) 800 else 1)
  expect_true(search$out_of_time)
  expect_identical(search$results, timed_search(Inf, epochs = 1)$results)
  expect_identical(search$summary$dropped_at, rep(1L, 27))
  expect_length(get_history(search$best_model)$epochs, 9)
})

test_that("the best model is given as it stands if its training outlasts the limit", {
  time <- 0
  local_binding("now", function() time)
  calls <- 0
  build <- function(units) {
    calls <<- calls + 1
    build_regressor(units)
  }
  late <- callback_lambda(on_epoch_end = function(epoch, logs) {
    if (calls == 5 && epoch == 2) {
      time <<- 1000
      Sys.sleep(0.2)
    }
  })
  expect_warning(
    search <- grid_search(
      build, list(units = 2), many_x, many_y, 2,
      epochs = 20, callbacks = late, time_limit = 100
    ),
    "ended the best model's training after [2-9] epochs"
  )
  expect_true(search$out_of_time)
  expect_true(all(is.finite(predict(search, many_x))))
})

test_that("the best model is trained even if making the result has used up its time", {
  time <- 0
  local_binding("now", function() time)
  local_binding("warn_of_unlike_losses", function(...) time <<- 101)
  search <- expect_no_warning(
    grid_search(build_regressor, list(units = 2), many_x, many_y, 2, epochs = 3, time_limit = 100)
  )
  expect_length(get_history(search$best_model)$epochs, 3)
})

test_that("no result in time is a warning, and a wrong limit an error", {
  expect_warning(search <- timed_search(5), "No candidate gave a result within `time_limit`")
  expect_identical(nrow(search$untried), 27L)
  expect_input_error(predict(search, many_x), "no best model")
  expect_input_error(timed_search(0), "`time_limit` must be a number that is above 0")
  expect_input_error(timed_search("1h"), "`time_limit` must be a number")
})

test_that("the time for the best model follows from a trial's epochs and rows", {
  task <- list(rows = 100, folds = list(list(training = 1:80)), callbacks = list())
  trial <- list(fold = 1, settings = list(first_epoch = 3, epochs = 90))
  outcome <- list(history = list(epochs = 1:9, timing = list(data = 2, compute = 10)))
  expect_equal(estimate_refit(task, trial, outcome), 2 * 9 * 1.25)
  expect_equal(estimate_refit(task, trial, c(outcome, paused = TRUE)), 2 * 90 * 1.25)
})
