test_that("lr is the rate, and decay divides it", {
  model <- scalar_model(optimizer_sgd(lr = 0.1, decay = 1))
  fit(model, 1, 1, epochs = 2)
  expect_close(weight_value(model), 0.2 + 0.05 * 2 * 0.8)
  expect_identical(optimizer_adam(epsilon = NULL), optimizer_adam())
  expect_input_error(optimizer_adam(0.1, lr = 0.1), "not both")
})

test_that("a model in keras 2's spellings is told of the defaults that it leans on, once", {
  old <- function(...) {
    compile(layer_dense(keras_model_sequential(), 1, input_shape = 1), ..., loss = "mse")
  }
  model <- old()
  expect_message(fit(model, 1, 1), "keras 2 trained for 10")
  expect_silent(fit(model, 1, 1))
  expect_silent(fit(old(), 1, 1, epochs = 1))
  expect_message(old("adadelta"), "keras 2's was 1")
  expect_silent(old(optimizer_adadelta(1)))
  expect_message(fit(scalar_model(optimizer_sgd(lr = 0.1)), 1, 1), "epochs")
  expect_silent(fit(scalar_model("adadelta"), 1, 1))
  withr::defer(the$speaks_keras2 <- NULL)
  k_clear_session()
  expect_message(fit(scalar_model(), 1, 1), "epochs")
})

test_that("the old layers are the new ones", {
  make <- function(both, lstm, gru, each) {
    set.seed(1)
    keras_model_sequential() |>
      layer_embedding(5, 2, input_length = 3) |>
      both(lstm(units = 2, return_sequences = TRUE)) |>
      each(layer_dense(units = 2)) |>
      gru(2)
  }
  expect_same_weights(
    make(bidirectional, layer_cudnn_lstm, layer_cudnn_gru, time_distributed),
    make(layer_bidirectional, layer_lstm, layer_gru, layer_time_distributed)
  )
})

test_that("predict_classes() counts from 0, whatever the labels were", {
  model <- classifier()
  fit(model, iris[1:4], iris$Species, epochs = 2)
  expect_identical(
    predict_classes(model, iris), as.integer(predict(model, iris, type = "class")) - 1L
  )
})

test_that("losses have their former names", {
  losses <- list(loss_logcosh, loss_kullback_leibler_divergence, loss_cosine_proximity)
  values <- vapply(losses, function(loss) evaluate(passing_model(loss), 0.25, 1)$loss, 0)
  expect_close(values, c(log(cosh(0.75)), log(4), -1))
})

test_that("a list of layers, `input_dim` and `weights` make a model as in keras 2", {
  model <- keras_model_sequential(list(
    layer_dense(units = 1, input_dim = 2, weights = list(rbind(2, 3), 1)),
    layer_activation(activation = "relu")
  ))
  expect_identical(model$input_shape, c(NA, 2L))
  expect_equal(predict(model, diag(2), verbose = 0), rbind(3, 4))
})

test_that("arguments go by keras 2's positions, past those that have names", {
  model <- keras_model_sequential(1) |> layer_dense(1) |> compile("sgd", "mse")
  history <- expect_silent(fit(model, 1:6 / 6, 1:6, 2, 3, 0))
  expect_equal(history$params[c("epochs", "steps")], list(epochs = 3, steps = 3))
  expect_length(fit(model, 1:6 / 6, 1:6, batch_size = 2, 2, 0)$epochs, 2)
  expect_identical(
    expect_silent(evaluate(model, 1:2, 1:2, 2, 0, c(0, 3))),
    evaluate(model, 1:2, 1:2, batch_size = 2, verbose = 0, sample_weight = c(0, 3))
  )
  expect_identical(nrow(predict(model, 1:6, 2, 0, 1)), 2L)
  expect_input_error(predict(model, 1:6, 2, stepz = 1), "Did you mean `steps`")
})

test_that("callbacks know keras 2's names of metrics, hooks and the rate", {
  model <- keras_model_sequential(1) |>
    layer_dense(1, "sigmoid") |>
    compile(optimizer_sgd(0.5), "binary_crossentropy", metrics = "accuracy")
  rates <- NULL
  halve <- callback_lambda(on_batch_end = function(batch, logs) {
    rates <<- c(rates, k_get_value(model$optimizer$lr))
    model$optimizer$lr <- model$optimizer$lr / 2
  })
  folder <- withr::local_tempdir()
  best <- callback_model_checkpoint(
    file.path(folder, "{epoch}.safetensors"), "val_acc",
    save_best_only = TRUE
  )
  # Whatever it predicts, one of the two is right.
  history <- expect_silent(fit(
    model, 1:4, c(0, 0, 1, 1),
    epochs = 5, validation_data = list(c(9, 9), 0:1), verbose = 0,
    callbacks = list(halve, best, callback_early_stopping("val_acc", patience = 2))
  ))
  expect_equal(rates, c(0.5, 0.25, 0.125))
  expect_identical(list.files(folder), "1.safetensors")
  expect_identical(levels(plot(history, metrics = "acc")$data$metric), "accuracy")
})
