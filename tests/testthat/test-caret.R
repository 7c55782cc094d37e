# Without a time zone, loading caret asks systemd for one. It also matches names partly.
withr::local_timezone("UTC")
withr::local_options(warnPartialMatchDollar = FALSE)
skip_if_not_installed("caret")

train <- function(..., search = "grid", probabilities = FALSE) {
  control <- caret::trainControl("cv", 2, search = search, classProbs = probabilities)
  suppressPackageStartupMessages(
    caret::train(..., method = minnow_caret(), trControl = control, tuneLength = 2, epochs = 30)
  )
}

test_that("caret tunes a classifier, with probabilities", {
  set.seed(1)
  tuned <- train(Species ~ ., iris, probabilities = TRUE)
  expect_identical(nrow(tuned$results), 4L)
  expect_gt(mean(predict(tuned, iris) == iris$Species), 0.9)
  expect_named(predict(tuned, iris, type = "prob"), levels(iris$Species))
})

test_that("caret tunes a regression by random search", {
  set.seed(1)
  tuned <- train(mtcars[-1], mtcars$mpg, search = "random")
  expect_lt(sqrt(mean((predict(tuned, mtcars) - mtcars$mpg)^2)), 3)
})
