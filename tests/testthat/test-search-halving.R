rates <- list(rate = c(0.0001, 0.3, 0.001, 0.03, 0.0003, 0.1, 0.003, 0.01, 0.05))

rate_search <- function(..., epochs = 18, grid = rates, build = build_regressor,
                        x = many_x, y = many_y) {
  set.seed(1)
  grid_search(build, grid, x, y, 2, epochs = epochs, batch_size = 8, ...)
}

finalists <- function(search) search$summary$candidate[is.na(search$summary$dropped_at)]

test_that("rungs grow by the factor, and hundreds of candidates take a tenth of the epochs", {
  plan <- function(count, epochs, ...) {
    task <- list(candidates = vector("list", count), options = fit_options(epochs = epochs))
    plan_rungs(halving(...), task)
  }
  expect_equal(plan(243, 100), data.frame(epochs = c(3, 9, 27, 81, 100), candidates = 3^(5:1)))
  expect_equal(plan(5, 50, 2, 4), data.frame(epochs = c(4, 8, 16, 50), candidates = c(5, 3:1)))
  expect_equal(plan(3, 100, min_epochs = 1), data.frame(epochs = c(1, 100), candidates = c(3, 1)))
  expect_equal(plan(1, 7), data.frame(epochs = 7, candidates = 1))
  for (epochs in c(32, 50, 64, 81, 96, 243, 1000)) {
    rungs <- plan(1000, epochs)
    expect_lt(sum(diff(c(0, rungs$epochs)) * rungs$candidates), 100 * epochs)
  }
  expect_warning(plan(9, 1), "drops nothing")
  expect_input_error(halving(1), "`factor` must be a number that is above 1")
  expect_input_error(rate_search(halving = 3), "`halving` must be TRUE, FALSE or")
})

test_that("each rung keeps those that are best after its epochs", {
  for (direction in c("minimize", "maximize")) {
    search <- rate_search(halving = TRUE, metric = "mae", direction = direction)
    alive <- 1:9
    order <- NULL
    for (epochs in c(2, 6, 18)) {
      straight <- rate_search(epochs = epochs, metric = "mae", direction = direction)
      ranked <- straight$summary[straight$summary$candidate %in% alive, ]
      rung <- search$rungs[search$rungs$epochs == epochs, ]
      expect_identical(rung$candidate, sort(alive))
      expect_equal(rung$mae, ranked$mae[order(ranked$candidate)])
      alive <- utils::head(ranked$candidate, length(alive) %/% 3)
      left <- setdiff(ranked$candidate, alive)
      rows <- straight$results$candidate %in% left
      expect_identical(search$results[rows, ], straight$results[rows, ])
      order <- c(left, order)
    }
    expect_identical(search$summary$candidate, order)
    expect_identical(search$summary$dropped_at, c(NA, 6L, 6L, rep(2L, 6)))
  }
})

test_that("a survivor ends bit for bit as if it had trained straight through", {
  normalized <- function(rate) {
    keras_model_sequential() |>
      layer_dense(4, kernel_regularizer = regularizer_l2(0.01)) |>
      layer_batch_normalization() |>
      layer_dropout(0.2) |>
      layer_dense(1) |>
      compile(optimizer_adam(learning_rate_schedule_cosine_decay(rate, 50)), "mse")
  }
  centre <- function(x, y) {
    means <- colMeans(x)
    function(x) sweep(x, 2, means)
  }
  cases <- list(
    list(build = normalized, preprocess = centre),
    list(callbacks = list(
      callback_reduce_lr_on_plateau(factor = 0.5, patience = 2, min_delta = 0.02, cooldown = 1),
      callback_early_stopping(patience = 7, min_delta = 0.02, restore_best_weights = TRUE)
    )),
    list(callbacks = callback_learning_rate_scheduler(function(epoch, rate) rate * 0.9))
  )
  for (case in cases) {
    run <- function(...) do.call(rate_search, c(case, list(keep = c("models", "predictions"), ...)))
    search <- run(halving = halving(1.5, 2))
    straight <- run()
    expect_gt(max(search$rungs$rung), 4)
    rows <- which(search$results$candidate %in% finalists(search))
    expect_identical(search$results[rows, ], straight$results[rows, ])
    expect_identical(search$predictions[rows], straight$predictions[rows])
    for (row in rows) expect_same_training(search$models[[row]], straight$models[[row]])
  }
})

test_that("a candidate that has ended trains no more, and wins if its metric stays the best", {
  # The second leads after two epochs, and then its rate is spoiled.
  spoil <- callback_learning_rate_scheduler(function(epoch, rate) if (epoch > 3) 5 else rate)
  grid <- data.frame(rate = c(0.01, 0.03, 0), epochs = c(2, 6, 6))
  search <- rate_search(grid = grid, halving = halving(3, 2), callbacks = spoil)
  expect_identical(search$rungs$candidate, c(1:3, 2L))
  expect_identical(search$summary$candidate, 1:3)
  expect_identical(search$summary$epochs_run, c(2, 6, 2))
  expect_identical(search$summary$dropped_at, c(NA, NA, 2L))
})

test_that("a candidate that fails is dropped, and a finalist that fails does not win", {
  calls <- 0
  build <- function(rate) {
    calls <<- calls + 1
    if (rate == 0.001 || calls %in% getOption("minnow.test.fail")) stop("no luck")
    build_regressor(rate = rate)
  }
  expect_warning(search <- rate_search(build = build, halving = TRUE), "2 of 18 trials failed")
  expect_identical(search$summary$candidate[9], 3L)
  withr::local_options(minnow.test.fail = 2 + 18 + 6 + 1)
  calls <- 0
  expect_warning(hurt <- rate_search(build = build, halving = TRUE), "3 of 18 trials failed")
  expect_identical(hurt$summary$candidate, search$summary$candidate[c(2:8, 1, 9)])
  expect_s3_class(hurt$best_model, "minnow_model")
})

test_that("a checkpoint resumes from any point of any rung, and trains only what is left", {
  calls <- 0
  build <- function(rate) {
    calls <<- calls + 1
    build_regressor(rate = rate)
  }
  stopping <- callback_early_stopping(patience = 20, restore_best_weights = TRUE)
  search <- function(folder, halving = TRUE) {
    rate_search(build = build, halving = halving, callbacks = stopping, checkpoint = folder)
  }
  whole <- withr::local_tempdir()
  wanted <- search(whole)
  expect_identical(readRDS(file.path(whole, "search.rds"))$format, 2)
  suffixes <- c("", "-rung-2", "-rung-3")
  rungs <- lapply(suffixes, function(suffix) {
    paths <- dir(whole, paste0("^trials-[0-9]+", suffix, ".rds"), full.names = TRUE)
    do.call(c, lapply(paths, readRDS))
  })
  expect_identical(lengths(rungs), c(18L, 6L, 2L))
  for (done in c(7, 18, 19, 23, 25, 26)) {
    folder <- withr::local_tempdir()
    file.copy(file.path(whole, "search.rds"), folder)
    counts <- pmin(lengths(rungs), done - c(0, 18, 24))
    for (i in which(counts > 0)) {
      kept <- sample(rungs[[i]], counts[i])
      saveRDS(kept, file.path(folder, paste0("trials-", names(kept)[1], suffixes[i], ".rds")))
    }
    calls <- 0
    resumed <- search(folder)
    expect_identical(calls, 26 - done + 3)
    expect_same_search(resumed, wanted)
    expect_identical(resumed[c("summary", "rungs")], wanted[c("summary", "rungs")])
  }
  expect_file_error(search(whole, FALSE), "differs in: halving")
  expect_file_error(search(whole, halving(2)), "differs in: halving")
})

test_that("an interrupt in a later rung leaves the results of the one before", {
  calls <- 0
  build <- function(rate) {
    calls <<- calls + 1
    if (calls == 2 + 18 + 2) interrupt_self()
    build_regressor(rate = rate)
  }
  expect_warning(search <- rate_search(build = build, halving = TRUE), "before the end of its")
  expect_identical(search$results, rate_search(epochs = 2)$results)
  expect_identical(search$summary$dropped_at, rep(2L, 9))
})
