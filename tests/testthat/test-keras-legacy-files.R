test_that("a model comes back whole from the older format, and from bytes", {
  data <- branching_data()
  model <- branching_model()
  fit(model, data$x, data$y)
  path <- withr::local_tempfile(fileext = ".hdf5")
  save_model_hdf5(model, path, include_optimizer = FALSE)
  expect_null(load_model_hdf5(path)$optimizer)
  save_model_hdf5(model, path)
  copies <- list(load_model_hdf5(path), unserialize_model(serialize_model(model)))
  for (each in c(copies, model)) fit(each, data$x, data$y)
  for (copy in copies) expect_identical(predict(copy, data$x), predict(model, data$x))
})

test_that("Keras's part of such a file stands on its own", {
  inner <- keras_model_sequential() |>
    layer_batch_normalization(name = "d\u00e9j\u00e0") |>
    layer_dense(2)
  model <- keras_model_sequential(3) |> inner() |> layer_dense(1, name = "head")
  fit(compile(model, "adam", "mae"), diag(3), 1:3)
  path <- withr::local_tempfile(fileext = ".h5")
  save_model_hdf5(model, path)
  file <- hdf5r::H5File$new(path, "r+")
  file$attr_delete("minnow")
  file$close_all()
  copy <- load_model(path)
  expect_same_weights(copy, model)
  expect_identical(copy$layers[[1]]$layers[[1]]$name, "d\u00e9j\u00e0")
  expect_identical(copy$optimizer$kind, "adam")
})

test_that("weights are matched by name if asked", {
  build <- function(name, units) {
    keras_model_sequential(2) |> layer_dense(3, name = "body") |> layer_dense(units, name = name)
  }
  source <- build("head", 1)
  path <- withr::local_tempfile(fileext = ".h5")
  save_model_weights_hdf5(source, path)
  other <- build("new_head", 4)
  expected <- c(get_weights(source)[1:2], get_weights(other)[3:4])
  expect_identical(get_weights(load_model_weights_hdf5(other, path, by_name = TRUE)), expected)
  wider <- build("head", 4)
  expect_file_error(load_model_weights_hdf5(wider, path, by_name = TRUE), "\"head\" have other")
  expect_warning(load_model_weights_hdf5(wider, path, TRUE, by_name = TRUE), "skipped")
  expect_identical(get_weights(wider)[1:2], expected[1:2])
})

test_that("a checkpoint has a period", {
  path <- file.path(withr::local_tempdir(), "{epoch}.hdf5")
  model <- scalar_model()
  checkpoint <- callback_model_checkpoint(path, save_weights_only = TRUE, period = 2)
  fit(model, 1, 1, epochs = 4, callbacks = checkpoint)
  expect_identical(dir(dirname(path)), c("2.hdf5", "4.hdf5"))
  expect_same_weights(load_model_weights(scalar_model(), file.path(dirname(path), "4.hdf5")), model)
})

test_that("a folder holds a model and its weights", {
  folder <- file.path(withr::local_tempdir(), "a", "b/")
  model <- regressor()
  save_model_weights_tf(model, folder)
  save_model_tf(model, folder)
  expect_same_weights(load_model_tf(folder), model)
  expect_same_weights(load_model_weights_tf(regressor(), folder), model)
})
