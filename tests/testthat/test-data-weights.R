x <- cbind(1:6, 6:1)
y <- factor(c("a", "b", "b", "a", "b", "a"))

train <- function(...) {
  set.seed(1)
  model <- classifier(2)
  history <- fit(model, x, y, ...)
  list(weights = get_weights(model), history = history$metrics)
}

test_that("class weights are sample weights, by level or by number", {
  wanted <- train(sample_weight = ifelse(y == "b", 3, 1))
  expect_identical(train(class_weight = list(b = 3)), wanted)
  expect_identical(train(class_weight = c(`1` = 3, `0` = 1)), wanted)
  expect_false(identical(train(), wanted))
})

test_that("class weights leave the validation loss alone, and sample weights do not", {
  model <- compile(classifier(2), optimizer_sgd(0), "sparse_categorical_crossentropy")
  plain <- evaluate(model, x[4:6, ], y[4:6])$loss
  held_out <- function(...) fit(model, x, y, validation_split = 0.5, ...)$metrics$val_loss
  expect_close(held_out(class_weight = list(a = 5)), plain)
  expect_close(held_out(sample_weight = rep(1:2, each = 3)), 2 * plain)
})

test_that("each output can have its own sample weights", {
  model <- branching_model()
  data <- branching_data()
  plain <- evaluate(model, data$x, data$y)
  weighted <- evaluate(model, data$x, data$y, sample_weight = list(kind = rep(2, 12)))
  expect_close(weighted[2:3], c(plain$size_loss, 2 * plain$kind_loss))
})

test_that("bad weights are refused", {
  expect_input_error(train(sample_weight = 1:2), "a number for each of the 6 rows")
  expect_input_error(train(sample_weight = c(1, -1, 1, 1, 1, 1)), "negative weight in row 2")
  expect_input_error(train(class_weight = list(c = 1)), "The classes are \"a\", \"b\"")
  expect_input_error(fit(classifier(2), 1:2, factor(1:2), class_weight = c(`1` = 2)), "could be")
  expect_input_error(train(class_weight = 1:2), "each named by")
  expect_input_error(fit(regressor(2), x, 1:6, class_weight = list(`0` = 1)), "one class for each")
})

test_that("class weights go by number where one-hot columns are named by digits", {
  y <- to_categorical(iris$Species)
  loss <- function(names, weights) {
    set.seed(1)
    model <- classifier(loss = "categorical_crossentropy")
    fit(model, iris[1:4], `colnames<-`(y, names), class_weight = weights)$metrics$loss
  }
  weights <- list("1" = 10, "2" = 5)
  right <- loss(NULL, weights)
  for (names in list(1:3, 2:0)) {
    expect_warning(found <- loss(names, weights), "read as class numbers")
    expect_identical(found, right)
  }
  expect_identical(expect_silent(loss(1:3, c(weights, "0" = 1))), right)
  expect_identical(expect_silent(loss(1:3, list("2" = 10, "3" = 5))), right)
})

test_that("a weight for every level settles whether digits are levels or class numbers", {
  y <- factor(rep(c(1, 0), c(30, 120)), c(1, 0))
  weights <- function(...) {
    set.seed(1)
    model <- layer_dense(keras_model_sequential(4), 1, activation = "sigmoid")
    fit(compile(model, "sgd", "binary_crossentropy"), iris[1:4], y, ...)
    get_weights(model)
  }
  expect_input_error(weights(class_weight = list("1" = 4)), "a weight for every level")
  expect_identical(
    weights(class_weight = list("1" = 4, "0" = 1)), weights(sample_weight = ifelse(y == 1, 4, 1))
  )
})

test_that("each step can have a weight, and a class can be left out", {
  set.seed(1)
  x <- noise(4, 3, 2)
  y <- matrix(c(0, 1, 2, -1), 4, 3, byrow = TRUE)
  weights <- matrix(runif(12), 4)
  tagger <- function(...) {
    keras_model_sequential(shape(NA, 2), name = "tagger") |>
      layer_dense(3, kernel_initializer = initializer_random_normal(0, 1, seed = 1)) |>
      compile(optimizer_sgd(1), loss_sparse_categorical_crossentropy(from_logits = TRUE, ...))
  }
  known <- pmax(y, 0)
  logits <- predict(tagger(), x)
  costs <- loss_sparse_categorical_crossentropy(known, logits, from_logits = TRUE)
  expect_close(evaluate(tagger(), x, known, sample_weight = weights)$loss, mean(costs * weights))
  ignoring <- tagger(ignore_class = -1)
  expected <- mean((costs * weights)[y >= 0])
  expect_close(evaluate(ignoring, x, y, sample_weight = weights)$loss, expected)
  expect_close(evaluate(ignoring, x, y)$loss, mean(costs[y >= 0]))
  loss <- loss_sparse_categorical_crossentropy(from_logits = TRUE, ignore_class = -1)
  expect_close(loss(y, logits, weights), expected)

  weighted <- tagger()
  fit(weighted, x, known, sample_weight = (y >= 0) / mean(y >= 0), validation_data = list(x, known))
  fit(ignoring, x, y)
  expect_close(get_weights(ignoring), get_weights(weighted))
  for (copy in stored_copies(ignoring)) expect_close(evaluate(copy, x, y), evaluate(ignoring, x, y))
  expect_input_error(fit(weighted, x, known, sample_weight = t(weights)), "shape \\(4, 3\\)")
})

test_that("a step of the user's own gets negative weights, with a warning", {
  model <- Model("Signed", test_step = function(data) list(loss = mean(data[[3]])))()
  expect_warning(
    logs <- evaluate(compile(model), diag(2), diag(2), sample_weight = c(-3, 1)), "negative weight"
  )
  expect_equal(logs$loss, -1)
})
