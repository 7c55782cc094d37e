# The response has a step and an interaction, so no linear model comes near its noise of 0.1.
stepped <- function(rows) {
  data <- data.frame(a = runif(rows), b = rnorm(rows), group = sample(c("u", "v"), rows, TRUE))
  data$y <- 2 * (data$a > 0.5) + ifelse(data$group == "u", data$b, -data$b) + rnorm(rows, sd = 0.1)
  data
}

quick_fit <- function(data, ..., hidden = 8) {
  minnow(y ~ ., data, ..., effort = "quick", hidden = hidden, folds = 2)
}

task_of <- function(data, folds = rep_len(1:2, nrow(data))) {
  x <- data[names(data) != "y"]
  columns <- Map(learn_column, x, names(x))
  new_tabular_task(
    encode_inputs(columns, x, nrow(x)), code_counts(columns), new_response(data$y), folds
  )
}

rmse_of <- function(fit, data) sqrt(mean((predict(fit, data) - data$y)^2))

test_that("the networks learn what the linear model can't, and the estimate of the error holds", {
  set.seed(1)
  fit <- quick_fit(stepped(300), hidden = 16)
  error <- rmse_of(fit, stepped(300))
  expect_lt(error, 0.45)
  expect_gt(sqrt(response_error(fit$response, fit$linear_oof)), 0.95)
  expect_equal(sqrt(response_error(fit$response, fit$oof)), error, tolerance = 0.3)
  expect_identical(fit$members$name, c("binned", "smooth", "linear"))
  expect_equal(sum(fit$members$weight), 1)
})

test_that("a raw table of 30 rows fits by every setting, and any row can be predicted", {
  set.seed(1)
  data <- data.frame(
    y = c("yes", "no"), size = c(NA, rexp(29) * 1e9), day = as.Date("2020-01-01") + 17 * 1:30,
    town = c(rep(c("a", "b", "c"), 6), letters[4:15]), same = 1, key = paste0("k", 1:30)
  )
  expect_output(
    fit <- minnow(y ~ ., data, hidden = 2, folds = 2, verbose = 2),
    "constant column: `same`.*identifier column: `key`.*Trained 12 models"
  )
  new <- data.frame(size = c(NA, Inf), day = c(NA, "2040-05-05"), town = c("z", NA))
  expect_warning(both <- predict(fit, new), "`day` are beyond the training range")
  expect_equal(rowSums(both), c(1, 1), ignore_attr = TRUE)
  expect_warning(expect_close(predict(fit, new[2, ]), both[2, ]), "beyond the training range")
  expect_identical(dim(predict(fit, new[0, ])), c(0L, 2L))
})

test_that("each of many levels gets its own embedding", {
  set.seed(1)
  data <- data.frame(level = paste0("level", 1:60), y = rnorm(300, rnorm(60), 0.01))
  fit <- quick_fit(data, hidden = 4)
  eta <- network_eta(
    model_state(fit$bags[[1]]$models[[1]]), encode_inputs(fit$encoder, data, 300), test_device
  )
  expect_gt(cor(c(eta), data$y), 0.9)
})

test_that("set.seed() repeats a fit, on workers too", {
  set.seed(1)
  data <- stepped(40)
  seeded <- function(seed) withr::with_seed(seed, quick_fit(data, hidden = 2))
  wanted <- seeded(1)
  expect_false(identical(seeded(2)$oof, wanted$oof))
  former <- future::plan("multisession", workers = 2)
  withr::defer(future::plan(former))
  fit <- seeded(1)
  expect_identical(fit$oof, wanted$oof)
  expect_identical(predict(fit, data), predict(wanted, data))
})

test_that("the folds of a setting start from different weights, and from the base rate", {
  set.seed(1)
  task <- task_of(transform(stepped(40), y = a > 0.8))
  task$settings <- tabular_portfolio(task, "quick", 4, NULL)
  trial_of <- tabular_trials(task)
  models <- lapply(1:2, function(i) trial_of(i)$model)
  expect_false(identical(get_weights(handle_of(models[[1]])), get_weights(handle_of(models[[2]]))))
  expect_close(network_eta(models[[2]], task$inputs, "CPU"), rep(response_base(task$response), 40))
  rows <- lapply(trial_of(2)$sources, `[[`, "listed")
  expect_identical(rows, list(training = seq(1L, 39L, 2L), validation = seq(2L, 40L, 2L)))
})

test_that("case weights decide between rows that disagree", {
  set.seed(1)
  data <- data.frame(x = rep(1:20, 2), y = rep(c(0, 10), each = 20))
  fit <- minnow(
    y ~ x, data,
    weights = rep(c(9, 1), each = 20), effort = "quick", hidden = 2, folds = rep(1:2, 20)
  )
  expect_lt(max(fit$members$error), 10)
  expect_equal(mean(predict(fit, data)), 1, tolerance = 0.2)
})

test_that("a wide table's columns are screened on the training rows alone", {
  set.seed(1)
  data <- data.frame(matrix(rnorm(60 * 300), 60))
  data$y <- ifelse(1:60 <= 30, data$X7, data$X250)
  task <- task_of(data)
  expect_identical(screened_columns(task, 1:30, 1), list(numbers = 7L))
  expect_identical(screened_columns(task, 31:60, 1), list(numbers = 250L))
  data$y <- data$X7 + data$X250
  expect_lt(rmse_of(quick_fit(data, hidden = 2), data), sd(data$y))
})

test_that("a small table's folds stop together, and a large one's each by itself", {
  curves <- function(...) lapply(list(...), function(curve) list(curve = curve))
  expect_identical(pooled_epoch(curves(c(9, 3, 2, 3, 6, 7, 8), c(9, 3, 3, 3, 6, 0, 8))), 3)
  expect_identical(pooled_epoch(curves(7:1, 8:2)), NA_real_)
  shorter <- shortened_setting(list(epochs = 100, rate = 1), 55)
  expect_equal(shorter$epochs * shorter$rate / 2, 0.7 * (10 * 0.55 + 45 * 0.75))
  set.seed(1)
  for (rows in c(999, 1000)) {
    task <- task_of(stepped(rows))
    task$settings <- tabular_portfolio(task, "quick", 2, NULL)
    expect_length(tabular_trials(task)(1)$callbacks, rows - 999)
  }
})

test_that("the work grows no faster than the rows", {
  work <- function(rows) {
    task <- list(folds = integer(rows), inputs = list())
    sum(vapply(tabular_portfolio(task, "normal", NULL, NULL), function(setting) {
      setting$epochs * sum(setting$hidden * c(200, utils::head(setting$hidden, -1)))
    }, 0))
  }
  expect_true(all(diff(vapply(10^(2:7), work, 0)) <= 0))
})

test_that("the blend finds the better member, and tempers overconfidence", {
  set.seed(1)
  truth <- matrix(rnorm(4000))
  response <- new_response(factor(runif(4000) < plogis(truth)))
  blend <- fit_blend(list(3 * truth, matrix(rnorm(4000, sd = 3))), response)
  expect_gt(blend$weights[1], 0.85)
  expect_equal(blend$calibration$scale * blend$weights[1], 1 / 3, tolerance = 0.15)
})

test_that("a time limit that has passed leaves the linear model", {
  set.seed(1)
  data <- stepped(40)
  fit <- quick_fit(data, time_limit = 1e-6)
  expect_true(fit$is_cut)
  expect_identical(fit$members$name, "linear")
  expect_true(all(is.finite(predict(fit, data))))
})

test_that("only a tight time limit shortens training", {
  task <- list(folds = rep_len(1:5, 1e5), inputs = list(numbers = matrix(0, 0, 50)))
  epochs <- function(limit) {
    task$clock <- start_clock(limit)
    tabular_portfolio(task, "normal", NULL, NULL)[[1]]$epochs
  }
  expect_identical(c(epochs(1), epochs(3600)), c(1, epochs(Inf)))
  expect_gt(epochs(Inf), 1)
})

test_that("an interrupt keeps what has finished, and passes on if nothing has", {
  interrupt <- function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  expect_warning(until_interrupt(function() TRUE, interrupt()), "interrupted")
  passed <- tryCatch(until_interrupt(function() FALSE, interrupt()), interrupt = function(e) "on")
  expect_identical(passed, "on")
})

test_that("the settings for devices and memory hold", {
  set.seed(1)
  data <- stepped(40)
  expect_input_error(quick_fit(data, device = "abacus"), "device")
  local_settings()
  set_session(session_config(memory_limit = "1MB"))
  expect_error(quick_fit(data, hidden = c(512, 512)), class = "minnow_oom_error")
})

test_that("members that are far worse than the best get no weight", {
  withr::local_seed(1)
  truth <- 3 * rlnorm(500, 0, 1.5)
  response <- new_response(truth + rnorm(500))
  eta <- function(values) matrix((values - response$family$centre) / response$family$scale)
  oofs <- c(lapply(11:15, function(most) eta(pmin(truth, 10 * most))), list(eta(truth)))
  expect_identical(fit_blend(oofs, response)$weights, c(0, 0, 0, 0, 0, 1))
})

test_that("folds in which a few rows decide the loss do not choose their own epoch", {
  set.seed(1)
  five <- rep_len(1:5, 2000)
  y <- rnorm(2000)
  expect_equal(informative_rows(new_response(rep(c("a", "b"), 1000))), 2000)
  expect_equal(informative_rows(new_response(1:2000 <= 20)), 4 * 20 * 0.99)
  expect_false(has_small_folds(new_response(y), five))
  expect_true(has_small_folds(new_response(y), rep_len(1:100, 2000)))
  expect_true(has_small_folds(new_response(y > 2.3), five))
  expect_true(has_small_folds(new_response(as.double(y > 2.3), "poisson"), five))
  expect_true(has_small_folds(new_response(exp(3 * y)), five))
  expect_true(has_small_folds(new_response(y, weights = exp(3 * rnorm(2000))), five))
  expect_true(has_small_folds(new_response(survival::Surv(runif(2000), y > 2.3)), five))
})

test_that("a fold for each subject does not make a coin toss look predictable", {
  set.seed(1)
  subject <- rep(1:40, each = 25)
  data <- data.frame(matrix(rnorm(10000), 1000), y = rep(c("no", "yes"), 20)[subject])
  fit <- minnow(y ~ ., data, folds = subject, effort = "quick", hidden = 16, device = "CPU")
  expect_lt(mean(predict(fit, type = "class") == data$y), 0.56)
})
