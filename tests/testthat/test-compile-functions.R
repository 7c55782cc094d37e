set.seed(1)

linear <- function(loss, inputs = 3, units = 1, ...) {
  keras_model_sequential(inputs) |>
    layer_dense(units) |>
    compile(optimizer_sgd(0.1), loss, ...)
}

test_that("a loss in R trains as the built-in one does, however it reduces", {
  x <- noise(10, 3)
  y <- noise(10, 2)
  weights <- runif(10)
  start <- linear("mse", units = 2)
  losses <- list(
    \(y, p) (y - p)^2, \(y, p) op_mean((y - p)^2, -1),
    loss_class = Loss("Squares", \(y, p) (y - p)^2)()
  )
  for (given in list(NULL, weights)) {
    builtin <- copy_model(start)
    history <- fit_in_order(builtin, x, y, sample_weight = given)
    for (loss in c(losses, if (is.null(given)) \(y, p) mean((y - p)^2))) {
      own <- with_weights_of(linear(loss, units = 2), start)
      expect_close(fit_in_order(own, x, y, sample_weight = given)$metrics, history$metrics)
      expect_close(get_weights(own), get_weights(builtin))
    }
  }
})

test_that("a loss gets the targets in the shape that they have", {
  x <- noise(6, 3)
  y <- noise(6, 2)
  gaussian <- \(y, p) p[, 2] + ((y - p[, 1]) / exp(p[, 2]))^2 / 2
  model <- expect_silent(linear(gaussian, units = 2))
  expect_close(evaluate(model, x, y[, 1]), mean(gaussian(y[, 1], predict(model, x))))
  weighted <- \(y, p) y[, 2]^2 * abs(y[, 1] - p[, 1])
  model <- linear(weighted)
  for (copy in c(model, stored_copies(model))) {
    expect_close(evaluate(copy, x, y), mean(weighted(y, predict(model, x))))
  }
  fit(model, x, data.frame(size = y[, 1], weight = y[, 2]))
  expect_null(colnames(predict(model, x)))
  expect_input_error(
    evaluate(copy_model(model), x, noise(6, 3)), "`compile\\(\\)` with the function"
  )
  expect_input_error(fit(model, x, y, validation_data = list(x, noise(6, 3))), "validation_data")
  expect_input_error(fit(model, x, y[, 1]), "y\\[, 2\\]")
  expect_input_error(linear(weighted, metrics = "mae"), "custom_metric")
})

test_that("a loss in R takes factors and class numbers, beside the built-in metrics", {
  x <- scale(iris[1:4])
  builtin <- classifier(inputs = 4)
  numbers <- as.integer(iris$Species) - 1
  one_hot <- \(y, p) -op_sum(y * log(p), -1)
  sparse <- \(y, p) one_hot(op_one_hot(y, 3, zero_indexed = TRUE), p)
  for (case in list(list(one_hot, iris$Species), list(sparse, numbers))) {
    own <- with_weights_of(classifier(loss = case[[1]], inputs = 4), builtin)
    expect_close(evaluate(own, x, case[[2]]), evaluate(builtin, x, numbers))
    fit(own, x, case[[2]], epochs = 5)
    expect_gt(mean(predict(own, x, type = "class") == case[[2]]), 0.7)
  }
})

test_that("masked steps are left out of a loss in R, or it warns", {
  x <- array(c(1, 2, 3, 0, 0, 0), c(2, 3, 1))
  build <- function(loss) {
    keras_model_sequential(c(NA, 1)) |>
      layer_masking() |>
      layer_dense(1, kernel_initializer = "ones") |>
      compile("sgd", loss)
  }
  expect_close(evaluate(build(\(y, p) abs(y - p)), x, x * 0 - 1), mean(c(2, 3, 4)))
  expect_warning(build(\(y, p) op_sum(abs(y - p), 2:3)), "masked count too")
})

test_that("losses that would mislead say so", {
  expect_warning(linear(\(y, p) round(p) != y), "no gradient")
  expect_warning(
    fit(linear(\(y, p) mean(abs(y - p))), noise(4, 3), 1:4, sample_weight = 1:4),
    "one number for a batch"
  )
  expect_input_error(linear(\(y, p) pmax(y - p, 0)), "op_maximum")
  expect_input_error(linear(NULL), "`loss` is missing")
})

test_that("a loss that couples rows runs out of memory where another is split", {
  local_settings()
  build <- function(loss, first = identity) {
    keras_model_sequential(2) |>
      first() |>
      layer_dense(500, activation = "tanh") |>
      layer_dense(1) |>
      compile("sgd", loss)
  }
  x <- noise(1024, 2)
  set_memory_limit("CPU", "2MB")
  run <- function(...) fit(build(...), x, x[, 1], batch_size = 1024, device = "CPU")
  expect_message(run(\(y, p) abs(y - p)), "parts")
  expect_error(run(\(y, p) y * (p - log(cumsum(exp(p[, 1]))[, NULL]))), class = "minnow_oom_error")
  # These would count once for each part.
  with_weight <- function(use) {
    Layer("Own", \() self$w <- self$add_weight(shape(), "ones"), \(x) c(use(self, x), x)[[2]])()
  }
  for (use in c(\(self, x) list(self$add_loss(self$w^2)), \(self, x) self$w$assign_add(1))) {
    expect_error(run("mse", with_weight(use)), class = "minnow_oom_error")
  }
})

test_that("metrics in R are averaged over samples, and a Metric() over the whole pass", {
  x <- noise(10, 3)
  y <- noise(10, 2)
  slope <- Metric(
    "Slope",
    initialize = function(scale, ...) {
      super$initialize(...)
      self$scale <- scale
      self$cross <- self$add_variable(shape(2), "zeros")
      self$squares <- self$add_variable(shape(), "zeros")
    },
    update_state = function(y_true, y_pred, sample_weight = NULL) {
      self$cross$assign(self$cross + op_sum(y_true * y_pred, 1))
      self$squares$assign_add(sum(sample_weight))
    },
    result = function() self$scale * self$cross[2] / self$squares
  )
  worst <- custom_metric("worst", \(y, p) op_max(abs(y - p), -1))
  model <- linear(
    "mse", units = 2, metrics = list(worst, slope(3, name = "cross"), ratio = \(y, p) exp(p - y))
  )
  p <- predict(model, x)
  expected <- list(
    worst = mean(apply(abs(y - p), 1, max)), cross = 3 * mean((y * p)[, 2]),
    ratio = mean(exp(p - y))
  )
  for (copy in c(model, stored_copies(model))) {
    expect_equal(evaluate(copy, x, y, batch_size = 4)[-1], expected, tolerance = 1e-5)
  }
  highest <- Metric(
    "Highest", \() self$top <- self$add_variable(shape(), "zeros"),
    \(y, p) self$top$assign(op_maximum(self$top, max(p))), \() self$top
  )
  expect_input_error(linear("mse", metrics = highest()), "only add to its totals")
})

test_that("a model with its own loss holds no code, and trains in fleets and searches", {
  x <- noise(12, 3)
  y <- noise(12, 1)
  pinball <- function(q) {
    \(y, p) op_maximum(q * (y - p), (q - 1) * (y - p)) + 0 * nchar("in the code")
  }
  models <- lapply(c(0.1, 0.1, 0.9), \(q) linear(pinball(q)))
  expect_false(mentions(models[[1]], "in the code"))
  alone <- lapply(models, copy_model)
  fit_many(models, x, c(y), batch_size = 4, epochs = 2)
  for (i in 1:3) {
    fit(alone[[i]], x, y, batch_size = 4, epochs = 2)
    expect_same_weights(models[[i]], alone[[i]])
  }
  search <- grid_search(
    \(q) linear(pinball(q), NULL, metrics = "mae"), list(q = c(0.2, 0.5)), x, y, folds = 2,
    epochs = 1, metric = "mae"
  )
  expect_true(all(is.finite(search$results$loss)))
})

test_that("a vector and a column of targets or weights never pair every row with every other", {
  x <- noise(6, 3)
  y <- rnorm(6)
  for (loss in c(\(y, p) (y - p[, 1, drop = FALSE])^2, \(y, p) (y - p[, 1])^2)) {
    model <- linear(loss, units = 2)
    for (given in list(y, cbind(y))) {
      expect_close(expect_silent(evaluate(model, x, given)), mean((y - predict(model, x)[, 1])^2))
    }
  }
  for (errors in c(\(y, p) (y - p)^2, \(y, p) op_mean((y - p)^2, -1))) {
    total <- Metric(
      "Total", \() self$sum <- self$add_variable(),
      \(y, p, sample_weight) self$sum$assign_add(sum(errors(y, p) * sample_weight)), \() self$sum
    )
    model <- linear("mse", weighted_metrics = total())
    expected <- sum((y - predict(model, x))^2 * 1:6)
    expect_close(evaluate(model, x, y, sample_weight = 1:6)$total, expected)
  }
  hits <- \(y, p) y == op_argmax(p, -1, keepdims = TRUE, zero_indexed = TRUE)
  loss <- loss_sparse_categorical_crossentropy(from_logits = TRUE)
  model <- linear(loss, units = 3, metrics = list(hits, "acc"))
  for (given in list(rep(0:2, 2), cbind(rep(0:2, 2)))) {
    logs <- evaluate(model, x, given)
    expect_equal(logs$custom_metric, logs$acc)
  }
})

test_that("the direction of the user's own metric is never guessed in silence", {
  x <- noise(8, 3)
  build <- \() linear("mse", metrics = list(fit = \(y, p) -abs(y - p), my_error = \(y, p) y - p))
  stop_on <- \(...) fit(build(), x, x[, 1], callbacks = callback_early_stopping(...))
  expect_warning(stop_on("fit"), "better when lower(.|\n)*`mode`")
  expect_no_warning(stop_on("fit", mode = "max"))
  expect_no_warning(stop_on("my_error"))
  expect_warning(grid_search(build, list(epochs = 1), x, x[, 1], 2, metric = "fit"), "`direction`")
})

test_that("a search takes a metric over the same batches for each candidate", {
  x <- noise(16, 3)
  rmse <- \(y, p) sqrt(mean((y - p)^2))
  build <- \() linear("mse", metrics = list(rmse = rmse, metric_root_mean_squared_error()))
  found <- grid_search(build, list(batch_size = c(1, 4)), x, x[, 1], 2)$results
  expect_close(found$rmse, found$root_mean_squared_error)
  named_error <- \() linear("mse", metrics = list(error = rmse))
  expect_input_error(grid_search(named_error, list(epochs = 1), x, x[, 1]), "another name")
})
