test_that("models that are joined with their columns or classes in other orders are pointed out", {
  trained <- function(x = iris[1:4], y = iris$Species) {
    model <- classifier()
    fit(model, x, y)
    model
  }
  first <- trained()
  with_first <- function(second) {
    input <- keras_input(4)
    keras_model(input, layer_rescaling(first(input) + second(input), 0.5))
  }
  expect_warning(predict(with_first(trained(iris[4:1])), iris), "has the columns \"Sepal.Length\"")
  expect_warning(
    predict(with_first(trained(y = stats::relevel(iris$Species, 3))), iris),
    "outputs \"setosa\", .* another \"virginica\""
  )
  second <- trained()
  expect_equal(
    expect_silent(predict(with_first(second), iris[4:1])),
    (predict(first, iris) + predict(second, iris)) / 2, tolerance = 1e-6
  )
})

test_that("named moments that undo a model's targets in another order are pointed out", {
  y <- mtcars[c("mpg", "disp")]
  x <- scale(mtcars[c("wt", "hp")])
  model <- regressor(2, 2)
  fit(model, x, as.data.frame(scale(y)))
  undone <- function(y) {
    scaler <- layer_normalization(mean = colMeans(y), variance = sapply(y, var), invert = TRUE)
    predict(keras_model(model$input, scaler(model$output)), x)
  }
  expect_silent(undone(y))
  expect_warning(undone(y[2:1]), "joined by position")
})

test_that("a named scale and offset are matched to the columns, and to each other", {
  model <- keras_model_sequential(2) |> layer_rescaling(c(b = 2, a = 3), c(a = 10, b = 20))
  x <- data.frame(a = 1, b = 100)
  expect_equal(c(expect_silent(predict(model, x))), c(220, 13))
  expect_equal(c(predict(load_model(save_model(model)), x)), c(220, 13))
  expect_equal(c(layer_rescaling(x, 1, c(b = 20, a = 10))), c(120, 11))
})

test_that("inputs that are concatenated in another order than a layer knows are pointed out", {
  scaled <- function(order, x = list(wt = mtcars["wt"], hp = mtcars["hp"])) {
    inputs <- list(wt = keras_input(1, name = "wt"), hp = keras_input(1, name = "hp"))
    scaler <- adapt(layer_normalization(), mtcars[c("hp", "wt")])
    colMeans(predict(keras_model(inputs, scaler(layer_concatenate(inputs[order]))), x))
  }
  expect_warning(scaled(1:2), "joined by position")
  expect_warning(scaled(1:2, as.list(mtcars[c("wt", "hp")])), "joined by position")
  expect_equal(expect_silent(scaled(2:1)), c(0, 0), tolerance = 1e-5)
})

test_that("a model that gets another's predictions in the wrong order is pointed out", {
  x <- as.data.frame(scale(mtcars[c("wt", "hp")]))
  second <- regressor(2)
  fit(second, x, mtcars$mpg, epochs = 1)
  chain <- function(y) {
    first <- regressor(2, 2)
    fit(first, x, y, epochs = 1)
    input <- keras_input(2)
    predict(keras_model(input, second(first(input))), x)
  }
  expect_warning(chain(x[2:1]), "joined by position")
  expect_silent(chain(x))
})
