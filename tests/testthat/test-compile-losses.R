loss_of <- function(loss, predicted, target, ...) {
  model <- keras_model_sequential() |> layer_activation("linear") |> compile("sgd", loss)
  evaluate(model, predicted, target, ...)$loss
}

test_that("losses give their formulas' values", {
  p <- c(0.2, 0.9, 0.6)
  y <- c(1, 1, 0.5)
  expect_close(loss_of("mape", p, y), 100 * mean(abs(p - y) / y))
  expect_close(loss_of(loss_quantile(0.9), p, y), mean(pmax(0.9 * (y - p), -0.1 * (y - p))))
  entropy <- -mean(y * log(p) + (1 - y) * log(1 - p))
  expect_close(loss_of(loss_binary_crossentropy, p, y), entropy)
  expect_close(loss_of(loss_binary_crossentropy(from_logits = TRUE), qlogis(p), y), entropy)
  expect_close(loss_of(loss_mean_squared_error(reduction = "sum"), p, y), sum((p - y)^2))
  expect_close(loss_of("MAE", p, y, sample_weight = 1:3), mean(1:3 * abs(p - y)))
})

test_that("the quantile loss finds the quantile", {
  set.seed(1)
  model <- compile(scalar_model(), optimizer_sgd(1), loss_quantile(0.8))
  fit(model, rep(1, 101), 0:100 / 10, epochs = 150, batch_size = 101)
  expect_close(weight_value(model), 8, 0.02)
})

test_that("a confident mistake costs its full loss", {
  model <- keras_model_sequential(2) |>
    layer_activation("softmax") |>
    compile("sgd", "sparse_categorical_crossentropy")
  expect_close(evaluate(model, c(100, 0), 1)$loss, 100)
})

test_that("losses that can't run are refused with the reason", {
  expect_input_error(loss_of("hinges", 1, 1), "The names are \"mse\"")
  expect_input_error(loss_categorical_crossentropy(axis = 2), "`axis`")
  expect_input_error(loss_quantile(1), "below 1")
})

test_that("class weights of a focal loss whose names are out of order are pointed out", {
  alpha <- c(virginica = 1, setosa = 0.1, versicolor = 0.2)
  expect_warning(loss_categorical_focal_crossentropy(alpha = alpha), "by position")
  expect_silent(loss_categorical_focal_crossentropy(alpha = alpha[levels(iris$Species)]))
})
