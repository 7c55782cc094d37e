history_of <- function(...) {
  fit(scalar_model(metrics = "mae"), 1, 1, validation_data = list(1, 0), ...)
}

test_that("a history prints, and becomes a data frame padded to the epochs asked for", {
  history <- history_of(epochs = 3, callbacks = callback_early_stopping(), device = "CPU")
  expect_snapshot({
    history
    as.data.frame(history)
  })
  expect_null(get_history(scalar_model()))
})

test_that("a history is drawn with base graphics", {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  plot(history_of(epochs = 3), method = "base")
  expect_gt(length(grDevices::recordPlot()[[1]]), 10)
  expect_identical(graphics::par("mfrow"), c(1L, 1L))
  expect_input_error(plot(history_of(epochs = 0)), "no metrics")
  expect_input_error(plot(history_of(), metrics = "auc"), "`metrics` must be one of")
})

test_that("a history is drawn with ggplot2", {
  skip_if_not_installed("ggplot2")
  for (epochs in c(1, 3, 12)) {
    expect_silent(
      built <- ggplot2::ggplot_build(plot(history_of(epochs = epochs), metrics = "mae"))
    )
    expect_close(built$data[[1]]$y, c(0.8^(1:epochs - 1), 1 - 0.8^(1:epochs)))
  }
})

test_that("autoplot() draws a history and a search, with their names as text", {
  skip_if_not_installed("ggplot2")
  history <- history_of(epochs = 3)
  expect_close(ggplot2::layer_data(ggplot2::autoplot(history, metrics = "mae"))$y[1:3], 0.8^(0:2))
  grid <- list(`a^2 + {b}` = c(1, 2), epochs = c(2, 1))
  search <- grid_search(\(...) regressor(1), grid, cars$speed, cars$dist, 2)
  drawn <- ggplot2::autoplot(search)
  expect_identical(ggplot2::layer_data(drawn)$y, rep(search$summary$loss, 2))
  built <- ggplot2::ggplot_build(drawn)$layout
  expect_setequal(as.character(built$layout$setting), names(grid))
  for (panel in built$panel_params) expect_identical(panel$x$get_labels(), c("1", "2"))
})

test_that("a history has the epoch whose weights were restored", {
  set.seed(1)
  x <- noise(40, 3)
  y <- noise(40)
  validation <- list(noise(20, 3), noise(20))
  variants <- list(list(), list(min_delta = 0.02), list(start_from_epoch = 7), list(mode = "max"))
  for (variant in variants) {
    settings <- c(variant, patience = 3, restore_best_weights = TRUE)
    stopping <- do.call(callback_early_stopping, settings)
    model <- regressor()
    twin <- copy_model(model)
    shared <- list(x, y, epochs = 30, validation_data = validation, validation_freq = 2)
    history <- do.call(fit, c(model, shared, list(callbacks = stopping)))
    restored <- history$metrics$val_loss[history$restored_epoch]
    expect_close(evaluate(model, validation[[1]], validation[[2]])$loss, restored)
    do.call(fit_many, c(list(list(twin)), shared, list(callbacks = stopping)))
    expect_identical(untimed(get_history(twin)), untimed(history))
  }
  expect_output(print(history), sprintf("Best epoch \\(%d\\)", history$restored_epoch))
  expect_null(fit(model, x, y, callbacks = callback_early_stopping("loss"))$restored_epoch)
})
