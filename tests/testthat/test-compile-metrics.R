set.seed(1)

evaluated <- function(predicted, target, ..., sample_weight = NULL) {
  model <- keras_model_sequential() |> layer_activation("linear") |> compile("sgd", "mse", ...)
  evaluate(model, predicted, target, batch_size = 2, sample_weight = sample_weight)[-1]
}

test_that("metrics are over the whole pass, not the mean of batches", {
  p <- c(0.1, 0.4, 0.35, 0.8, 0.7)
  y <- c(0, 0, 1, 1, 0)
  metrics <- list(
    "acc", "auc", metric_precision(), metric_recall(thresholds = 0.3),
    metric_root_mean_squared_error, metric_binary_accuracy(threshold = 0.75)
  )
  expect_equal(
    evaluated(p, y, metrics),
    list(
      acc = 0.6, auc = 4 / 6, precision = 0.5, recall = 1,
      root_mean_squared_error = sqrt(mean((p - y)^2)), binary_accuracy = 0.8
    ),
    tolerance = 1e-6
  )
})

test_that("only weighted metrics see the sample weights", {
  got <- evaluated(1:3, c(0, 0, 0), "mae", weighted_metrics = "mae", sample_weight = c(0, 1, 3))
  expect_equal(got, list(mae = 2, weighted_mae = 11 / 4))
})

test_that("a metric that does not suit the targets is refused", {
  model <- keras_model_sequential(2) |> layer_dense(3)
  expect_input_error(compile(model, "sgd", "sparse_categorical_crossentropy", "mae"), "'mae' needs")
  expect_input_error(metric_precision(top_k = 2), "`top_k`")
})

test_that("the four counts are those of the confusion table", {
  kinds <- c("true_positives", "false_positives", "true_negatives", "false_negatives")
  metrics <- c(as.list(kinds), metric_true_positives(thresholds = 0.8, name = "sure"))
  model <- compile(
    layer_activation(keras_model_sequential(), "linear"), loss = "mse", metrics = metrics
  )
  evaluated <- evaluate(
    model, rep(c(0.9, 0.6, 0.5, 0.1), 1:4), rep(c(1, 0, 0, 1), 1:4), batch_size = 3
  )
  expect_equal(unname(unlist(evaluated[-1])), c(1:4, 1))
})
