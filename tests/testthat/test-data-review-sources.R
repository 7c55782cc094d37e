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
