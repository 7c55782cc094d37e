# Its output is the activation of its input.
passing <- function(units, activation, ...) {
  keras_model_sequential(units) |>
    layer_dense(units, activation, kernel_initializer = "identity") |>
    compile("sgd", ...)
}

metrics_on <- function(model, x, y) unlist(evaluate(model, x, y, batch_size = 7))

test_that("metrics on logits are those on their probabilities, in training too", {
  set.seed(1)
  x <- noise(40, 3)
  classes <- max.col(x + noise(40, 3)) - 1
  cases <- list(
    list(x[, 1], classes == 0, "sigmoid", loss_binary_crossentropy, list(
      "accuracy", "binary_accuracy", "auc", metric_auc(from_logits = TRUE), "precision", "mse",
      metric_recall(thresholds = 0.7), "false_negatives", "binary_crossentropy"
    )),
    list(x, (x + noise(40, 3) > 0) + 0, "sigmoid", loss_binary_crossentropy, list("acc", "auc")),
    list(x, to_categorical(classes), "softmax", loss_categorical_crossentropy, list(
      "accuracy", metric_auc(class_id = 2), "categorical_crossentropy", "mse"
    )),
    list(x, classes, "softmax", loss_sparse_categorical_crossentropy, list(
      "accuracy", metric_recall(class_id = 0), "sparse_categorical_crossentropy"
    ))
  )
  for (case in cases) {
    names(case) <- c("x", "y", "activation", "loss", "metrics")
    raw <- passing(NCOL(case$x), "linear", case$loss(from_logits = TRUE), case$metrics)
    bounded <- passing(NCOL(case$x), case$activation, case$loss(), case$metrics)
    expect_close(metrics_on(raw, case$x, case$y), metrics_on(bounded, case$x, case$y))
    # One batch each, which is evaluated before its step.
    trained <- lapply(c(raw, bounded), function(m) fit(m, case$x, case$y, batch_size = 40)$metrics)
    expect_close(trained[[1]], trained[[2]])
    expect_close(get_weights(raw), get_weights(bounded))
  }
})

test_that("a threshold of 0 still applies to the logits", {
  metrics <- list(metric_binary_accuracy(threshold = 0), metric_precision(thresholds = 0))
  model <- passing(1, "linear", loss_binary_crossentropy(from_logits = TRUE), metrics)
  expect_close(metrics_on(model, c(-1, -0.2, 0.2, 1), c(0, 0, 1, 1))[-1], c(1, 1))
})

test_that("an activation is never applied twice", {
  loss <- loss_sparse_categorical_crossentropy(from_logits = TRUE)
  expect_warning(model <- passing(2, "softmax", loss), "softmax", class = "minnow_warning")
  expect_close(metrics_on(model, 5 * diag(2), 0:1), log1p(exp(-5)), 1e-4)
  # Without its activation, the same compiled model gives logits.
  model <- keras_model_sequential(2) |>
    layer_dense(2, kernel_initializer = "identity") |>
    layer_activation("softmax")
  expect_warning(compile(model, "sgd", loss), "from_logits")
  pop_layer(model)
  expect_close(metrics_on(model, 5 * diag(2), 0:1), log1p(exp(-5)), 1e-4)
})

test_that("the activation is seen through nesting, dropout and reshaping", {
  input <- keras_input(2)
  head <- keras_model_sequential() |> layer_dense(2, "sigmoid")
  bounded <- head(input) |> layer_dropout(0.1) |> layer_reshape(c(2, 1))
  raw <- layer_dense(input, 2)
  expect_identical(last_activation(bounded), "sigmoid")
  expect_identical(last_activation(layer_concatenate(head(input), head(raw))), "sigmoid")
  expect_identical(last_activation(raw + layer_dense(input, 2)), "linear")
  expect_identical(last_activation(layer_rescaling(head(input) + head(raw), 0.5)), "unknown")
})

test_that("precision and recall are those of one class", {
  set.seed(1)
  for (units in 2:3) {
    x <- 2 * noise(50, units)
    y <- max.col(x + 2 * noise(50, units)) - 1
    # Of two classes, the second is the positive one.
    class_id <- if (units == 3) 1
    metrics <- list(
      metric_precision(class_id = class_id), metric_recall(class_id = class_id),
      metric_true_negatives(class_id = class_id)
    )
    said <- exp(x[, 2]) / rowSums(exp(x)) > 0.5
    wanted <- c(mean(y[said] == 1), mean(said[y == 1]), sum(!said & y != 1))
    for (loss in c("categorical_crossentropy", "sparse_categorical_crossentropy")) {
      expect_close(metrics_on(passing(units, "softmax", loss, metrics), x, factor(y))[-1], wanted)
    }
  }
  sparse <- "sparse_categorical_crossentropy"
  expect_input_error(passing(3, "softmax", sparse, "recall"), "a `class_id` from 0 to 2")
  expect_input_error(passing(3, "softmax", sparse, metric_auc(class_id = 3)), "from 0 to 2")
})

test_that("accuracy on sigmoids is by label, unless each sample has one class", {
  set.seed(1)
  x <- noise(30, 3)
  model <- passing(3, "sigmoid", "binary_crossentropy", "accuracy")
  labels <- (x + noise(30, 3) > 0) + 0
  expect_close(metrics_on(model, x, labels)[2], mean((x > 0) == labels))
  classes <- max.col(x + noise(30, 3))
  for (y in list(diag(3)[classes, ], 0.9 * diag(3)[classes, ] + 0.1 / 3)) {
    expect_close(metrics_on(model, x, y)[2], mean(max.col(x) == classes))
  }
  model <- passing(1, "sigmoid", "binary_crossentropy", "categorical_accuracy")
  expect_close(metrics_on(model, c(-1, 1), c(1, 1))[2], 0.5)
})

test_that("a binary IoU reads the second of two exclusive units, and warns of more", {
  second <- c(0.9, 0.8, 0.3, 0.6, 0.1, 0.1, 0.2, 0.4)
  y <- c(1, 1, 1, 0, 0, 0, 0, 0)
  softmax <- function(units) {
    keras_model_sequential(units) |>
      layer_activation("softmax") |>
      compile("sgd", "sparse_categorical_crossentropy", metric_binary_iou(target_class_ids = 1))
  }
  p <- cbind(1 - second, second, deparse.level = 0)
  expect_close(evaluate(softmax(2), log(p), y, verbose = 0)[[2]], 2 / 4)
  expect_close(metric_binary_iou(target_class_ids = 1)(to_categorical(y), p), 2 / 4)
  expect_warning(softmax(3), "Use `metric_iou")
})
