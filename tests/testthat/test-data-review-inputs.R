set.seed(1)

test_that("a long text that pads the others gets a warning where padding counts", {
  text <- rep(c("good fine movie", "bad awful movie", "good", "bad"), 2)
  y <- rep(1:0, 4)
  long <- strrep("good fine movie ", 50)
  trained <- function(pool = layer_global_average_pooling_1d, mask_zero = FALSE, ...) {
    words <- adapt(layer_text_vectorization(...), text)
    model <- keras_model_sequential(1) |>
      words() |>
      layer_embedding(9, 2, mask_zero = mask_zero) |>
      pool() |>
      layer_dense(1) |>
      compile("adam", "mse")
    fit(model, text, y)
    model
  }
  model <- trained()
  expect_warning(predict(model, c(text, long)), "padded to 150 tokens, where training had 3")
  expect_warning(evaluate(model, c(text, long), c(y, 1), batch_size = 1), "padded to 150")
  expect_warning(fit(model, text, y, validation_data = list(c("bad", long), 0:1)), "padded to 150")
  expect_silent(predict(model, long))
  expect_silent(predict(model, c(text, "a good fine movie")))
  expect_silent(fit(model, c(text, long), c(y, 1)))
  steady <- list(
    trained(mask_zero = TRUE), trained(output_sequence_length = 4),
    trained(layer_global_max_pooling_1d)
  )
  for (model in steady) {
    expect_equal(expect_silent(predict(model, c("bad", long)))[1], predict(model, "bad")[1])
  }
})

test_that("a variance of 0 gets a warning once another value comes, even in a repeated call", {
  scaler <- adapt(layer_normalization(), cbind(1:2, 5))
  set_weights(scaler, list(c(1.5, 5), c(0.25, 0), 0))
  model <- scaler(keras_model_sequential(2))
  for (i in 1:2) expect_silent(predict(model, cbind(9, 5)))
  expect_warning(predict(model, cbind(9, 6)), "variance 0 for feature 2")
  windows <- timeseries_dataset_from_array(cbind(1:4, c(5, 5, 5, 6)), NULL, 2)
  expect_warning(predict(scaler(keras_model_sequential(c(2, 2))), windows), "feature 2")
  set_weights(scaler, list(c(1.5, 5), c(0.25, 1), 0))
  expect_equal(expect_silent(c(predict(model, cbind(2, 6)))), c(1, 1))
})

test_that("fractions for an input that has integers in Keras get a warning", {
  config <- to_keras(model_state(layer_dense(keras_model_sequential(2), 1)))
  config$config$layers[[1]]$config$dtype <- "int32"
  imported <- handle_of(model_from_keras(from_json(to_json(config))))
  ensure_weights(model_state(imported))
  for (model in list(imported, load_model(save_model(imported)))) {
    for (i in 1:2) expect_silent(predict(model, cbind(1, 2)))
    expect_warning(predict(model, cbind(1.5, 2)), "cuts off the fractions")
  }
})

test_that("a random layer before an output of images gets a warning in training", {
  x <- noise(2, 3, 3, 1)
  model <- keras_model_sequential(c(3, 3, 1)) |> layer_random_flip() |> layer_conv_2d(1, 1)
  expect_silent(evaluate(compile(model, "sgd", "mse"), x, x))
  expect_warning(fit(model, x, x), "targets are images")
  expect_silent(fit(compile(layer_global_average_pooling_2d(model), "sgd", "mse"), x, 1:2))
})

test_that("every batch of a generator is reviewed, and every model of a fleet or a search", {
  scaled <- function(variance = 0) {
    scaler <- adapt(layer_normalization(), cbind(1:2, 5))
    set_weights(scaler, list(c(1.5, 5), c(0.25, variance), 0))
    keras_model_sequential(2) |> scaler() |> layer_dense(1) |> compile("adam", "mse")
  }
  x <- cbind(1:8, rep(5:6, each = 4))
  y <- rep(0:1, 4)
  once <- function(code) expect_identical(grepl("variance 0", capture_warnings(code)), TRUE)
  once(predict(scaled(), batches_of(x, y, 2)))
  once(evaluate(scaled(), batches_of(x, y, 2)))
  once(fit(scaled(), batches_of(x, y, 2), epochs = 2))
  once(fit(scaled(), x[1:4, ], y[1:4], validation_data = batches_of(x, y, 2)))
  once(fit_many(list(scaled(1), scaled(), scaled()), x, y))
  once(fit_many(list(scaled(1), scaled()), x[1:4, ], y[1:4], validation_data = list(x, y)))
  once(grid_search(scaled, list(variance = 1:0), x, y, folds = 2))
  expect_silent(fit_many(list(scaled(1), scaled(2)), x, y))
})

pooled_text <- function(text, ...) {
  keras_model_sequential(1) |>
    adapt(layer_text_vectorization(), text)() |>
    layer_embedding(9, 2, ...) |>
    layer_global_average_pooling_1d() |>
    layer_dense(1) |>
    compile("adam", "mse")
}

test_that("validation text is padded as it will be after the fit, even in the first", {
  text <- c("a b c d e f", "f e d", "a", "b c")
  short <- c("a b", "f")
  for (held_out in list(list(short, 0:1), batches_of(cbind(short), 0:1, 1))) {
    model <- pooled_text(text)
    history <- fit(model, text, 1:4, validation_data = held_out)
    expect_close(history$metrics$val_loss, evaluate(model, short, 0:1)$loss)
  }
  models <- list(pooled_text(text, mask_zero = TRUE), pooled_text(text))
  history <- fit_many(models, text, 1:4, validation_data = list(short, 0:1))[[2]]
  expect_close(history$metrics$val_loss, evaluate(models[[2]], short, 0:1)$loss)
  expect_warning(
    fit_many(models, text, 1:4, validation_data = list(c("a", strrep("b ", 50)), 0:1)), "padded to"
  )
  expect_warning(adapt(models[[2]]$layers[[1]], "z z z a"), "numbers its words anew")

  whole <- pooled_text(text)
  halves <- copy_model(whole)
  fit(whole, batches_of(cbind(text), 1:4, 2), epochs = 2)
  for (i in 1:2) fit(halves, batches_of(cbind(text), 1:4, 2))
  expect_same_weights(whole, halves)
})

test_that("the trained padding goes with the weights, and into nested and cut models", {
  skip_if_not_installed("hdf5r")
  text <- c("a b c d e f", "f e d", "a", "b c")
  model <- pooled_text(text)
  fit(model, text, 1:4)
  loaded <- lapply(c(".safetensors", ".weights.h5"), function(type) {
    path <- withr::local_tempfile(fileext = type)
    save_model_weights(model, path)
    load_model_weights(pooled_text(text), path)
  })
  input <- keras_input(1, dtype = "string")
  cut <- function(model) keras_model(model$input, model$output)
  clone <- clone_model(model)
  set_weights(clone, get_weights(model))
  others <- list(
    clone, keras_model(input, model(input)), cut(model), cut(load_model(save_model(model))),
    load_model(save_model(cut(model))), keras_model_sequential(layers = list(model))
  )
  for (other in c(loaded, others)) expect_equal(predict(other, "a b"), predict(model, "a b"))
})

test_that("a lone column with the name of another input or output is pointed out", {
  inputs <- list(p = keras_input(1), q = keras_input(1))
  model <- keras_model(inputs, list(z = layer_dense(inputs$p, 1), a = layer_dense(inputs$q, 1))) |>
    compile("sgd", "mse")
  data <- data.frame(p = 1, q = 2, a = 3, z = 4)
  expect_warning(predict(model, list(data["q"], data["p"])), "has `q`, but goes to `p`")
  x <- list(data["p"], data["q"])
  expect_warning(evaluate(model, x, list(data["a"], data["z"])), "has `a`, but goes to `z`")
  expect_silent(evaluate(model, x, list(z = data["a"], a = data["z"])))
})
