frame <- data.frame(
  size = c(1.5, 2, 3), colour = factor(c("red", "blue", "red"), c("red", "green", "blue")),
  ripe = c(TRUE, FALSE, TRUE)
)
encoded <- cbind(c(1.5, 2, 3), c(1, 0, 1), 0, c(0, 1, 0), c(1, 0, 1))

trained_echo <- function() {
  model <- keras_model_sequential() |> layer_activation("linear") |> compile("sgd", "mse")
  fit(model, frame, encoded)
  model
}

test_that("factors are one-hot encoded with the stored levels, and columns matched by name", {
  model <- trained_echo()
  expect_identical(predict(model, frame), encoded)
  later <- data.frame(note = "x", ripe = FALSE, colour = factor("blue"), size = 2)
  expect_identical(predict(model, later), encoded[2, , drop = FALSE])
  later$colour <- "blue"
  expect_identical(predict(model, later), encoded[2, , drop = FALSE])
  expect_identical(predict(model, encoded), encoded)
  expect_identical(predict(load_model(save_model(model)), frame[3:1]), encoded)
})

test_that("tibbles, matrix columns and matrices with the same names work", {
  skip_if_not_installed("tibble")
  model <- regressor()
  x <- tibble::tibble(a = 1:4, b = noise(4, 2))
  expect_identical(predict(model, x), predict(model, cbind(x$a, x$b)))
  fit(model, mtcars[1:3], mtcars["wt"])
  expect_identical(predict(model, as.matrix(mtcars[3:1])), predict(model, mtcars))
})

test_that("bad columns are named", {
  model <- trained_echo()
  with_column <- function(...) predict(model, transform(frame, ...))
  expect_input_error(predict(model, frame[-1]), "has no column `size`")
  expect_input_error(
    with_column(colour = "pink"), "unknown level \"pink\" in row 1, column `colour`"
  )
  expect_input_error(with_column(colour = 1:3), "a factor, as it was in training")
  expect_input_error(with_column(size = factor(1:3)), "Column `size` of `x` is of class <factor>")
  expect_input_error(with_column(size = c("1", "two", "3")), "\"two\" in row 2, column `size`")
  expect_input_error(with_column(size = Sys.Date()), "<Date>")
  expect_input_error(
    with_column(size = c(1, 2, NA), ripe = c(TRUE, NA, NA)), "row 2, column `ripe`"
  )
  expect_input_error(predict(model, cbind(frame, size = 1)), "two columns named `size`")
  expect_input_error(predict(regressor(), frame), "a column for each level")
})

test_that("a fit that is refused teaches the model no columns", {
  model <- regressor(1)
  expect_input_error(fit(model, data.frame(a = 1), NA_real_), "`y` has NA")
  fit(model, data.frame(b = 1), 1)
  expect_input_error(predict(model, data.frame(a = 1)), "no column `b`")
})

test_that("a model cut from another knows its columns", {
  model <- trained_echo()
  expect_identical(predict(keras_model(model$input, model$output), droplevels(frame[3:1])), encoded)
})

test_that("names are matched whatever holds them, and a moved name is an error", {
  skip_if_not_installed("Matrix")
  x <- as.matrix(mtcars[1:2, 1:3])
  for (trained_on in list(x, as.data.frame(x))) {
    model <- regressor()
    fit(model, trained_on, 1:2)
    wanted <- predict(model, unname(x))
    for (given in list(x[, 3:1], mtcars[1:2, ], Matrix::Matrix(x[, 3:1], sparse = TRUE))) {
      expect_identical(predict(model, given), wanted)
    }
    expect_identical(predict(model, x[1, 3:1]), predict(model, unname(x[1, ])))
    expect_warning(renamed <- predict(model, `colnames<-`(x, c("a", "cyl", "c"))), "`mpg`, so `a`")
    expect_identical(renamed, wanted)
    expect_input_error(predict(model, `colnames<-`(x, c("cyl", "b", "c"))), "another place")
  }
})

test_that("a data frame of targets is matched by name, and names the predictions", {
  model <- regressor(2, 2)
  fit(model, iris[1:2], iris[3:4])
  expect_identical(evaluate(model, iris, iris[4:3]), evaluate(model, iris, iris[3:4]))
  expect_identical(evaluate(model, iris, as.matrix(iris[4:3])), evaluate(model, iris, iris[3:4]))
  expect_identical(colnames(predict(load_model(save_model(model)), iris)), names(iris)[3:4])
})

test_that("the columns of a matrix within a data frame are matched by name", {
  set.seed(1)
  m <- `colnames<-`(noise(8, 3), c("a", "b", "c"))
  frame <- function(inner) data.frame(z = 1:8, m = I(inner), f = gl(2, 4))
  model <- regressor(6)
  fit(model, frame(m), 1:8)
  expected <- predict(model, unname(cbind(1:8, m, diag(2)[gl(2, 4), ])))
  dummies <- stats::model.matrix(~ . - 1, frame(m[, 3:1]))
  for (one in list(model, load_model(save_model(model)))) {
    for (x in list(frame(m), frame(m[, 3:1]), frame(cbind(d = 0, m)), frame(unname(m)), dummies)) {
      for (again in 1:2) expect_equal(expect_silent(predict(one, x)), expected)
    }
  }
  expect_warning(predict(model, frame(cbind(m[, 1:2], d = 0))), "`x\\$m` has no column `c`")
  expect_input_error(predict(model, frame(cbind(m[, 2:1], d = 0))), "`b` in another place")
  expect_warning(predict(model, data.matrix(cbind(z = 1, m[, 3:1], f1 = 1, f2 = 0))), "`ma`")

  model <- regressor(3, 4)
  fit(model, m, frame(m)[1:2])
  expected <- evaluate(model, m, unname(cbind(1:8, m)))
  expect_equal(expect_silent(evaluate(model, m, frame(m[, 3:1])[2:1])), expected)
})
