test_that("a loaded model is the saved one, and trains on exactly", {
  set.seed(1)
  model <- freeze_weights(branching_model(), which = "size_head")
  data <- branching_data()
  fit(model, data$x, data$y, epochs = 3, validation_data = unname(data), validation_freq = 2)
  path <- withr::local_tempfile()
  expect_invisible(save_model(model, path))
  loaded <- load_model(path)
  expect_identical(save_model(loaded), save_model(model))
  expect_identical(get_history(loaded), get_history(model))
  expect_identical(loaded$optimizer, model$optimizer)
  expect_identical(predict(loaded, data$x, type = "class"), predict(model, data$x, type = "class"))
  expect_identical(
    untimed(fit(loaded, data$x, data$y, batch_size = 5)),
    untimed(fit(model, data$x, data$y, batch_size = 5))
  )
  expect_same_weights(loaded, model)
  expect_null(load_model(path, compile = FALSE)$optimizer)
})

test_that("models that are empty, not built or without weights can be saved", {
  models <- list(
    keras_model_sequential(), classifier(), layer_flatten(keras_model_sequential(c(2, 2))),
    layer_normalization(keras_model_sequential(2, name = "\"\u00e9\\["), mean = 0.1, variance = 1:2)
  )
  for (model in models) {
    loaded <- load_model(save_model(model))
    expect_identical(format(loaded), format(model))
    x <- if (identical(model, models[[3]])) noise(1, 2, 2) else noise(1, 2)
    expect_identical(predict(loaded, x), predict(model, x))
  }
})

test_that("a file is replaced only on request, and never in a format that can't be written", {
  path <- withr::local_tempfile()
  first <- save_model(regressor(), path)
  expect_file_error(save_model(regressor(), path), "already exists")
  expect_same_weights(load_model(path), first)
  expect_same_weights(save_model(regressor(), path, overwrite = TRUE), load_model(path))
  expect_file_error(save_model(first, "model.weights.h5"), "ends in \".keras\"")
  expect_file_error(load_model_weights(first, "model.weights.H5"), "no such file")
  expect_file_error(save_model(first, file.path(tempfile(), "model")), "Can't write")
  expect_file_error(load_model(tempfile()), "no such file")
  expect_file_error(load_model(tempdir()), "It is a folder")
})

test_that("weights load in order, all or nothing", {
  path <- withr::local_tempfile()
  model <- save_model_weights(regressor(), path)
  expect_same_weights(load_model_weights(regressor(), path), model)
  expect_file_error(load_model(path), "weights only")
  expect_file_error(load_model_weights(scalar_model(), path), "has 4 weights, but the model has 1")
  wider <- regressor(outputs = 2)
  before <- get_weights(wider)
  expect_file_error(load_model_weights(wider, path), "has the shape \\(5, 2\\)")
  expect_identical(get_weights(wider), before)
  expect_warning(load_model_weights(wider, path, skip_mismatch = TRUE), "Skipped")
  expect_identical(get_weights(wider), c(get_weights(model)[1:2], before[3:4]))
})

test_that("a full disk leaves the former file whole, and nothing beside it", {
  skip_on_os("windows")
  folder <- withr::local_tempdir()
  path <- file.path(folder, "model")
  former <- save_model(regressor(), path)
  script <- withr::local_tempfile(lines = c(
    "library(minnow)",
    "large <- layer_dense(keras_model_sequential(1000), 1000)",
    "tryCatch(save_model(large, commandArgs(TRUE), TRUE), minnow_file_error = \\(e) cat('refused'))"
  ))
  command <- paste("ulimit -f 1000;", shQuote(file.path(R.home("bin"), "Rscript")), script, path)
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = NA)
  expect_identical(system(command, intern = TRUE), "refused")
  expect_same_weights(load_model(path), former)
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "model")
})

test_that("a process that is killed while it saves leaves a whole file", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "model")
  model <- save_model(layer_dense(keras_model_sequential(1000), 1000), path)
  process <- in_new_process(path, background = TRUE, fun = function(path) {
    model <- load_model(path)
    repeat save_model(model, path, overwrite = TRUE)
  })
  withr::defer(process$kill())
  wait_for(\() length(list.files(folder, "tmp$", all.files = TRUE)) > 0, process)
  process$kill()
  expect_same_weights(load_model(path), model)
})

test_that("a model is saved whatever its history, and whatever the options", {
  model <- regressor()
  fit(model, noise(2, 3), 1:2, epochs = 0)
  withr::local_options(scipen = -9, OutDec = ",", digits = 3)
  loaded <- load_model(save_model(model))
  expect_identical(get_history(loaded), get_history(model))
  expect_silent(format(loaded))
  expect_same_weights(loaded, model)
})

test_that("text survives in the C locale, and text that is not valid is refused", {
  native <- function(text) rawToChar(charToRaw(text))
  x <- setNames(data.frame(1:2, addNA(factor(c(NA, NA)))), c(native("gr\u00f6sse"), "none"))
  y <- c(native("caf\u00e9"), native("th\u00e9"))
  withr::local_locale(LC_CTYPE = "C")
  model <- classifier(2)
  fit(model, x, y)
  loaded <- load_model(save_model(model))
  expect_identical(evaluate(loaded, x, y), evaluate(model, x, y))
  expect_identical(colnames(predict(loaded, x)), c("caf\u00e9", "th\u00e9"))
  expect_input_error(fit(classifier(2), 1:2, c("a", "caf\xe9")), "not valid in this locale")
})
