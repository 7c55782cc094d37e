test_that("four epochs equal two, saveRDS(), a new process and two more, bit for bit", {
  set.seed(1)
  x <- noise(50, 4)
  y <- noise(50, 1)
  whole <- stateful_model()
  halved <- copy_model(whole)
  losses <- fit(whole, x, y, epochs = 4, batch_size = 16)$metrics$loss
  fit(halved, x, y, epochs = 2, batch_size = 16)
  path <- withr::local_tempfile()
  saveRDS(halved, path)
  resumed <- in_new_process(path = path, x = x, y = y, function(path, x, y) {
    model <- readRDS(path)
    fit(model, x, y, epochs = 2, batch_size = 16)
    model
  })
  expect_same_weights(resumed, whole)
  expect_identical(get_history(resumed)$metrics$loss, losses[3:4])
})

test_that("a stored model holds nothing of the place where it was made", {
  make <- function() {
    secret <- stats::runif(1e5)
    model <- regressor()
    fit(model, noise(4, 3), secret[1:4], callbacks = callback_lambda(on_train_end = \(logs) secret))
    model
  }
  expect_lt(length(serialize(make(), NULL)), 1e4)
})

test_that("models that are stored together still share their layers", {
  inner <- keras_model_sequential(1) |> layer_dense(1)
  both <- unserialize(serialize(list(inner, keras_model_sequential(layers = list(inner))), NULL))
  set_weights(both[[1]], list(matrix(2), 1))
  expect_identical(predict(both[[2]], 3), matrix(7))
})

test_that("a model from a newer minnow is refused", {
  model <- regressor()
  environment(model)$format <- 99
  expect_file_error(predict(model, 1:3), "newer version")
})

test_that("a stored model holds no layer of another model that shares one with it", {
  shared <- layer_dense(units = 2)
  keras_model_sequential(500) |> layer_dense(500) |> layer_dense(2) |> shared()
  expect_lt(length(serialize(shared(keras_model_sequential(2)), NULL)), 1e4)
})
