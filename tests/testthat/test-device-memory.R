wide_model <- function(optimizer = optimizer_adam()) {
  set.seed(1)
  keras_model_sequential(50) |>
    layer_dense(300, activation = "relu") |>
    layer_dense(2) |>
    compile(optimizer, "mse")
}

during_fit <- function(model, x, y, look, ...) {
  seen <- NULL
  fit(model, x, y, ..., callbacks = callback_lambda(on_epoch_end = \(epoch, logs) seen <<- look()))
  seen
}

test_that("the plan is within 5% of the peak, and lists what is held", {
  x <- noise(130, 50)
  y <- noise(130, 2)
  for (optimizer in list(optimizer_sgd(), optimizer_adam(amsgrad = TRUE))) {
    for (batch_size in c(16, 128)) {
      model <- wide_model(optimizer)
      plan <- memory_plan(model, batch_size)
      reset_memory_stats(test_device)
      held <- during_fit(model, x, y, \() memory_allocations(test_device), batch_size = batch_size)
      peak <- get_memory_info(test_device)$peak - sum(held$bytes[held$kind == "data"])
      expect_equal(sum(plan$bytes) / peak, 1, tolerance = 0.05)
      expect_setequal(held$kind, c(plan$kind, "data"))
    }
  }
  expect_input_error(memory_plan(keras_model_sequential(2) |> layer_dense(1)), "compile")
})

test_that("growth and limits change between calls, and the limit always holds", {
  local_settings()
  model <- wide_model()
  x <- noise(40, 50)
  y <- noise(40, 2)
  for (limit in c(8, 3, 20, 2) * 2^20) {
    for (grows in c(FALSE, TRUE)) {
      set_memory_limit(test_device, limit)
      set_memory_growth(test_device, grows)
      expect_lte(get_memory_info(test_device)$reserved, limit)
      inside <- during_fit(model, x, y, \() get_memory_info(test_device))
      after <- get_memory_info(test_device)
      expect_true(inside$current > 0 && inside$reserved <= limit && after$current == 0)
      expect_identical(after$reserved == limit, !grows)
    }
  }
})

test_that("settings can change in the middle of training", {
  local_settings()
  set_memory_growth(test_device, FALSE)
  set_memory_limit(test_device, "32MB")
  x <- noise(40, 50)
  y <- noise(40, 2)
  plain <- wide_model()
  fit(plain, x, y, epochs = 2)
  model <- wide_model()
  during_fit(model, x, y, epochs = 2, function() {
    set_memory_limit(test_device, "4MB")
    clear_session()
  })
  expect_same_weights(model, plain)
  expect_lte(get_memory_info(test_device)$reserved, 4 * 2^20)
})

test_that("data ten times the limit is streamed, to the same result", {
  local_settings()
  x <- noise(2600, 2048)
  y <- noise(2600)
  train <- function() {
    set.seed(1)
    model <- regressor(2048)
    reset_memory_stats(test_device)
    fit(model, x, y, batch_size = 50)
    list(weights = get_weights(model), peak = get_memory_info(test_device)$peak)
  }
  kept <- train()
  set_memory_limit(test_device, "2MB")
  expect_silent(streamed <- train())
  expect_gt(kept$peak, 20 * 2^20)
  expect_lte(streamed$peak, 2 * 2^20)
  expect_identical(streamed$weights, kept$weights)
})

test_that("clear_session() gives everything back, and models still predict", {
  model <- regressor()
  x <- noise(4, 3)
  before <- predict(model, x)
  clear_session()
  info <- get_memory_info(test_device)
  expect_identical(info$reserved + info$context, 0)
  expect_identical(predict(model, x), before)
})

test_that("setters take lists, a fraction is of total memory, and both at once are refused", {
  local_settings()
  cpu <- list_physical_devices("CPU")
  set_memory_limit(cpu, fraction = 0.25)
  expect_equal(get_memory_limit(cpu[[1]]) / cpu[[1]]$memory_total, 0.25)
  before <- get_session()
  set_memory_growth(list(), FALSE)
  expect_identical(get_session(), before)
  expect_input_error(set_memory_limit("CPU", "1GB", 0.5), "not both")
  expect_input_error(set_memory_growth("CPU", NA), "`enable` must be")
})
