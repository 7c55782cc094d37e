test_that("a regression predicts on the targets' own scale, whatever that of the data", {
  set.seed(1)
  x <- data.frame(a = 1e4 + 100 * rnorm(200), kind = factor(sample(c("p", "q"), 200, TRUE)))
  y <- data.frame(large = 50 * x$a, small = (x$kind == "p") / 1000)
  model <- minnow_mlp(x, y, hidden_units = c(8, 8), epochs = 40)
  predicted <- predict(model, rev(x))
  expect_identical(colnames(predicted), names(y))
  expect_true(all(colMeans((predicted - as.matrix(y))^2) < 0.02 * vapply(y, var, 0)))
})

test_that("a level that training never saw does not blow a prediction up", {
  set.seed(1)
  x <- data.frame(kind = factor(rep(c("p", "q"), 20), c("p", "q", "r")))
  model <- minnow_mlp(x, rep(0:1, 20), epochs = 5)
  expect_warning(predicted <- predict(model, data.frame(kind = "r")), "no training row had")
  expect_lt(abs(predicted), 10)
})

test_that("a classifier keeps its levels, and heeds weights, the penalty and dropout", {
  set.seed(1)
  labels <- as.character(iris$Species)
  model <- minnow_mlp(iris[1:4], labels, weights = as.numeric(labels != "virginica"), dropout = 0.1)
  classes <- predict(model, iris, type = "class")
  expect_identical(c(table(classes)), c(setosa = 50L, versicolor = 100L, virginica = 0L))
  expect_identical(model$layers[[3]]$rate, 0.1)
  expect_lt(max(abs(get_weights(minnow_mlp(iris[1:4], labels, penalty = 10))[[4]])), 0.01)
})

test_that("bad arguments are named", {
  expect_input_error(minnow_mlp(cars[1], cars$dist, penalty = -1), "`penalty`")
  expect_input_error(minnow_mlp(cars[1], cars$dist, hidden_units = 0), "`hidden_units`")
  expect_input_error(minnow_mlp(cars[1], cars$dist, validation_data = cars), "`validation_data`")
  expect_input_error(minnow_mlp(cars[1], replace(cars$dist, 3, NA)), "`y` has NA in row 3")
  expect_input_error(minnow_mlp(cars[1], as.character(cars$dist)), "read as text")
  expect_input_error(minnow_mlp(cars[1], factor(paste0(cars$speed, ",5"))), "decimal commas")
  expect_input_error(minnow_mlp(cars[1], c("y", rep(0:1, 24), 0)), "header")
  expect_input_error(minnow_mlp(cars[1], rep("a", 50)), "only one class")
  saving <- callback_model_checkpoint(tempfile(), "loss")
  expect_input_error(minnow_mlp(cars[1], cars$dist, callbacks = saving), "standardised")
})

test_that("a validation split is at random, within classes, and keeps copies together", {
  set.seed(1)
  split <- function(x, y, ...) mlp_data(x, as_table(x, NULL, NULL, "x"), y, NULL, 0.2, ...)
  data <- split(iris[1:4], iris$Species)
  expect_equal(c(table(data$validation_data$y)), c(10, 10, 10), ignore_attr = TRUE)
  x <- noise(50, 2)[rep(1:50, 3), ]
  data <- split(x, x[, 1, drop = FALSE])
  expect_length(intersect(data$y, data$validation_data$y), 0)
  expect_identical(nrow(data$x), 120L)
  expect_identical(split(x, x, shuffle = FALSE)$validation_split, 0.2)
  model <- expect_silent(
    minnow_mlp(iris[1:4], iris$Species, epochs = 20, weights = rep(1, 150), validation_split = 0.3)
  )
  expect_lt(get_history(model)$metrics$val_loss[20], 0.5)
})

test_that("data that float32 would blur is pointed out, and the remedy works", {
  set.seed(1)
  seconds <- 1704067200 + 1:200
  y <- (1:200) / 200
  expect_warning(minnow_mlp(data.frame(seconds), y, epochs = 1), "`seconds`.*Subtract 170406")
  expect_warning(minnow_mlp(y, seconds, epochs = 1), "of `y`")
  x <- data.frame(seconds = seconds - 1704067000)
  expect_lt(max(abs(predict(expect_silent(minnow_mlp(x, y)), x) - y)), 0.05)
})

test_that("a row of weight 0 changes nothing", {
  predictions <- function(outlier) {
    set.seed(1)
    cars[1, ] <- outlier
    model <- minnow_mlp(cars[1], cars$dist, weights = c(0, rep(1, 49)), epochs = 5)
    predict(model, cars[-1, ])
  }
  expect_equal(predictions(9999), predictions(4), tolerance = 1e-5)
})

test_that("the loss of a penalised regression goes with the square of the targets' unit", {
  loss <- function(unit) {
    set.seed(1)
    y <- mtcars$mpg / unit
    evaluate(minnow_mlp(mtcars[-1], y, penalty = 0.01, epochs = 5), mtcars[-1], y)$loss
  }
  expect_equal(loss(100) * 100^2, loss(1), tolerance = 1e-3)
})

test_that("weights too small to learn from are pointed out", {
  weights <- rep(1e-8, 50)
  expect_warning(minnow_mlp(cars[1], cars$dist, weights = weights, epochs = 1), "so small")
  expect_no_warning(minnow_mlp(cars[1], cars$dist, weights = weights / mean(weights), epochs = 1))
})
