steady <- function(lines) gsub("[0-9.]+m?s\\b", "<time>", lines)

test_that("away from a console there is one line for each epoch", {
  withr::local_options(cli.dynamic = FALSE)
  model <- scalar_model(metrics = "mae")
  expect_snapshot(transform = steady, {
    fit(model, 1, 1, epochs = 2, validation_data = list(1, 2), verbose = "auto")
    results <- evaluate(model, 1, 1, verbose = 1)
    prediction <- predict(model, 1, verbose = 1)
  })
  expect_silent(fit(model, 1, 1, verbose = 0))
  expect_input_error(fit(model, 1, 1, verbose = 3), "`verbose`")
})

test_that("on a console a slow epoch has a bar with the time left", {
  withr::local_options(cli.dynamic = TRUE, cli.width = 120)
  slow <- callback_lambda(on_train_batch_end = \(batch, logs) Sys.sleep(0.55 * (batch == 2)))
  shown <- function(verbose) {
    train <- \() fit(scalar_model(), 1:3, 1:3, batch_size = 1, callbacks = slow, verbose = verbose)
    paste(capture_messages(expect_output(train(), "Epoch 1/1 - .* - loss")), collapse = "")
  }
  expect_match(shown(1), "Epoch 1/1.* [12]/3 - ETA: .* - loss: ")
  expect_identical(shown(2), "")
  expect_identical(cli::cli_progress_num(), 0L)
})

test_that("a metric's name is shown as it is", {
  withr::local_options(cli.dynamic = TRUE, cli.width = 120)
  bar <- progress_bar(2)
  shown <- capture_messages({
    bar$show("Epoch", 1, 1, c(`{stop()}` = 1))
    bar$close()
  })
  expect_match(paste(shown, collapse = ""), "{stop()}: 1", fixed = TRUE)
})

test_that("times are written for people", {
  expect_identical(
    vapply(c(0.0421, 3.14, 59.99, 125, 7260), format_seconds, ""),
    c("42ms", "3.1s", "1m 0s", "2m 5s", "2h 1m")
  )
})
