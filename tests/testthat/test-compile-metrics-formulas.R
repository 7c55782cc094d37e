for (case in recorded_cases("metrics", metric_makers)) {
  test_that(paste(case$class, "has Keras's value, over any batches"), {
    y <- case$arrays[[1]]
    predicted <- case$arrays[[2]]
    is_sparse <- length(dim(y)) == 1 && ncol(predicted) > 1
    loss <- if (is_sparse) "sparse_categorical_crossentropy" else "mse"
    expect_close(metric_value(case$made, y, predicted, loss, batch_size = 7), case$plain)
    weighted <- metric_value(case$made, y, predicted, loss, sample_weight = case$weights)
    expect_close(weighted, case$weighted)
    is_error <- grepl("Error|Divergence|Hinge", case$class)
    expect_identical(higher_is_better(list(config = fields_in(case$made)), "mode"), !is_error)
  })
}

test_that("a metric function computes when it is given values", {
  shares <- rbind(c(0.2, 0.7, 0.1), c(0.3, 0.3, 0.4), c(0.5, 0.1, 0.4))
  classes <- c(1, 0, 1)
  one_hot <- diag(3)[classes + 1, ]
  expect_equal(c(metric_categorical_accuracy(one_hot, shares)), c(1, 0, 0))
  expect_equal(c(metric_sparse_categorical_accuracy(classes, shares)), c(1, 0, 0))
  expect_equal(c(metric_top_k_categorical_accuracy(one_hot, shares, k = 2)), c(1, 1, 0))
  ids <- rbind(c(2, 1, 0), c(1, 2, 0), c(1, 0, 2))
  sorted <- metric_sparse_top_k_categorical_accuracy(classes, ids, 2, from_sorted_ids = TRUE)
  expect_equal(c(sorted), c(1, 0, 1))
  expect_equal(metric_binary_accuracy(one_hot, shares, 0.35), 1 * (one_hot == (shares > 0.35)))
  expect_close(metric_pearson_correlation(cars$speed, cars$dist), cor(cars$speed, cars$dist))
  for (kind in c("mean_absolute_error", "huber", "log_cosh", "categorical_focal_crossentropy")) {
    values <- function(prefix) get(paste0(prefix, kind))(one_hot, shares)
    expect_identical(values("metric_"), values("loss_"))
  }
})

test_that("metrics for classes take the targets that the loss takes, and its logits", {
  set.seed(1)
  logits <- noise(40, 3)
  shares <- exp(logits) / rowSums(exp(logits))
  y <- factor(sample(3, 40, TRUE))
  for (metric in c(
    metric_f1_score(threshold = 0.4), metric_top_k_categorical_accuracy(k = 2),
    metric_mean_iou(num_classes = 3), metric_precision_at_recall(recall = 0.5, class_id = 1)
  )) {
    wanted <- metric_value(metric, diag(3)[y, ], shares)
    loss <- loss_sparse_categorical_crossentropy(from_logits = TRUE)
    expect_close(metric_value(metric, y, logits, loss), wanted)
  }
  labels <- 1 * (noise(40, 3) > 0)
  loss <- loss_binary_crossentropy(from_logits = TRUE)
  expect_close(metric_value("dice", labels, logits, loss, batch_size = 40), {
    loss_dice(labels, plogis(logits))
  })
})

test_that("one unit, or two, are read as two classes", {
  y <- c(1, 1, 0, 0, 1)
  p <- c(0.9, 0.3, 0.6, 0.1, 0.8)
  expect_close(metric_value("f1_score", y, p), 2 / 3)
  expect_close(metric_value(metric_mean_iou(num_classes = 2), y, p), (1 / 2 + 1 / 3) / 2)
  metric <- metric_recall_at_precision(precision = 0.9)
  expect_close(metric_value(metric, y, cbind(1 - p, p), "sparse_categorical_crossentropy"), 2 / 3)
})

test_that("R-squared is that of lm(), leaves out masked steps, and bears constant targets", {
  line <- stats::lm(dist ~ speed, cars)
  adjusted <- metric_value(metric_r2_score(num_regressors = 1), cars$dist, unname(fitted(line)))
  expect_close(adjusted, summary(line)$adj.r.squared)
  expect_equal(metric_value("r2_score", c(2, 2), c(2, 2)), 1)
  expect_equal(metric_value("r2_score", c(2, 2), c(2, 3)), 0)
  model <- keras_model_sequential() |> layer_masking() |> compile("sgd", "mse", "r2_score")
  steps <- function(...) array(c(...), c(1, 4, 1))
  expect_close(evaluate(model, steps(1, 2, 4, 0), steps(1, 2, 3, 50))$r2_score, 0.5)
})

test_that("metrics have Keras's names, and a wrapped function gets its arguments", {
  power <- metric_mean_wrapper(fn = \(y_true, y_pred, p) abs(y_true - y_pred)^p, p = 3, name = "p")
  model <- passing_model("mse", list(
    power, metric_log_cosh_error(), metric_mean_iou(num_classes = 2), "cosine_similarity", "msle"
  ))
  results <- evaluate(model, c(3, 1), c(1, 1))
  expect_named(results, c("loss", "p", "logcosh", "mean_io_u", "cosine_similarity", "msle"))
  expect_close(results[c("p", "cosine_similarity")], c(4, 1))
})

test_that("a metric that can't mean anything says why", {
  expect_input_error(metric_value("pearson_correlation", 1:3, 1:3), "only one value")
  expect_close(metric_value(metric_pearson_correlation(axis = 1), c(1, 2, 3), c(1, 3, 2)), 0.5)
  expect_input_error(metric_value(metric_mean_iou(num_classes = 3), diag(2), diag(2)), "2 units")
  metric <- metric_precision_at_recall(recall = 0.5, class_id = 2)
  expect_input_error(metric_value(metric, diag(2), diag(2)), "from 0 to 1")
  expect_input_error(metric_mean_iou(), "`num_classes` is missing")
  expect_input_error(metric_iou(num_classes = 2, target_class_ids = 2), "from 0 to 1")
  expect_input_error(metric_f1_score(average = "mean"), "`average`")
})
