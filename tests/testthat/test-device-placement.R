set.seed(1)

test_that("work runs on the device that was asked for, and says so", {
  model <- regressor()
  expect_identical(device_of(model), NA_character_)
  expect_identical(fit(model, noise(4, 3), noise(4))$device, test_device)
  expect_identical(device_of(model), test_device)
  predict(model, noise(4, 3), device = "cpu")
  expect_identical(device_of(model), "CPU:0")
  evaluate(model, noise(4, 3), noise(4))
  expect_identical(device_of(model), test_device)
})

test_that("a device that is not there is an error, never the CPU", {
  model <- regressor()
  expect_device_error(fit(model, noise(4, 3), noise(4), device = "GPU:99"), NULL)
  expect_identical(model$optimizer$iterations, 0)
  expect_device_error(use_device("GPU:99"), NULL)
  expect_false(prefer_gpu("GPU:99"))
  expect_input_error(require_gpu("CPU"), "must be a GPU")
})

test_that("a choice of device ends with its block, even after an error", {
  expect_identical(with_device("auto", get_session()$device), "auto")
  expect_error(with_device("auto", stop("mine")), "mine")
  expect_identical(get_session()$device, test_device)
})

test_that("placement is logged for each layer on request", {
  local_settings()
  model <- keras_model_sequential(2) |> layer_dense(1, name = "only")
  expect_false(set_log_device_placement())
  expect_message(predict(model, diag(2)), paste("Layer 'only' runs on", test_device))
  set_log_device_placement(FALSE)
  expect_silent(predict(model, diag(2)))
})
