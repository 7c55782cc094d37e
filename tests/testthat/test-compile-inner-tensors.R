coded_model <- function() {
  set.seed(1)
  input <- keras_input(3)
  code <- layer_dense(input, 2, "tanh")
  list(model = keras_model(input, layer_dense(code, 3)), code = code, input = input)
}

test_that("a loss and a metric that read an inner tensor train as an added loss does", {
  made <- coded_model()
  x <- matrix(rnorm(60), 20)
  size <- function(y_true, y_pred) k_sum(k_square(made$code), axis = -1)
  loss <- function(y_true, y_pred) loss_mean_squared_error(y_true, y_pred) + 0.1 * size()
  compile(made$model, "adam", loss, metrics = list("mae", custom_metric("size", size)))
  codes <- predict(keras_model(made$input, made$code), x, verbose = 0)
  errors <- predict(made$model, x, verbose = 0) - x
  weights <- runif(20)
  expect_equal(
    evaluate(made$model, x, x, batch_size = 8, sample_weight = weights, verbose = 0),
    list(
      loss = mean(weights * (rowMeans(errors^2) + 0.1 * rowSums(codes^2))),
      mae = mean(abs(errors)), size = mean(rowSums(codes^2))
    ),
    tolerance = 1e-5
  )
  twin <- keras_model_sequential(3) |>
    layer_dense(2, "tanh", activity_regularizer = regularizer_l2(0.1)) |>
    layer_dense(3) |>
    compile("adam", "mse")
  set_weights(twin, get_weights(made$model))
  train <- function(model) {
    fit(
      model, x, x,
      batch_size = 8, epochs = 2, shuffle = FALSE, validation_split = 0.2, verbose = 0
    )$metrics[c("loss", "val_loss")]
  }
  expect_equal(train(made$model), train(twin), tolerance = 1e-5)

  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(made$model, path)
  loaded <- load_model(path)
  expect_equal(train(loaded), train(twin), tolerance = 1e-5)
  expect_equal(get_weights(loaded), get_weights(twin), tolerance = 1e-5)
  compile(loaded, "adam", "mae")
  expect_equal(
    evaluate(loaded, x, x, verbose = 0)$loss, mean(abs(predict(loaded, x, verbose = 0) - x)),
    tolerance = 1e-5
  )
})

test_that("the loss sees the random numbers that made the prediction", {
  input <- keras_input(4)
  noisy <- layer_dropout(input, 0.5)
  model <- keras_model(input, layer_dense(noisy, 4, kernel_initializer = "identity"))
  compile(model, "sgd", function(y_true, y_pred) abs(y_pred - noisy))
  x <- matrix(1, 8, 4)
  expect_identical(fit(model, x, x, epochs = 1, verbose = 0)$metrics$loss, 0)
})

test_that("a tensor of another model is refused", {
  other <- coded_model()$code
  model <- compile(coded_model()$model, "sgd", function(y_true, y_pred) y_pred * sum(other))
  expect_input_error(evaluate(model, diag(3), diag(3)), "not within the model")
})

test_that("an ensemble does not take over such a loss", {
  made <- coded_model()
  compile(made$model, "sgd", function(y_true, y_pred) abs(y_true - y_pred) + sum(made$code^2))
  joined <- ensemble(list(made$model, copy_model(made$model)))
  expect_input_error(evaluate(joined, diag(3), diag(3)), "not been compiled")
})

test_that("a functional model adds the mean of a tensor to its loss, and is stored with it", {
  made <- coded_model()
  x <- matrix(rnorm(12), 4)
  before <- predict(made$model, x, verbose = 0)
  made$model$add_loss(k_sum(made$code^2, axis = -1))
  made$model$add_loss(k_sum(abs(made$model$output)))
  compile(made$model, "sgd")
  codes <- predict(keras_model(made$input, made$code), x, verbose = 0)
  expected <- mean(rowSums(codes^2)) + sum(abs(before))
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(made$model, path)
  for (model in list(made$model, load_model(path))) {
    expect_identical(predict(model, x, verbose = 0), before)
    losses <- fit(model, x, epochs = 2, verbose = 0)$metrics$loss
    expect_equal(losses[1], expected, tolerance = 1e-5)
    expect_lt(losses[2], losses[1])
  }
  expect_input_error(keras_model_sequential(3)$add_loss(made$code), "functional model")
})
