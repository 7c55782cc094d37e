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
