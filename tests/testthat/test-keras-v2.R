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
