# In a new process, since train() attaches packages that mask others' names.
skip_if(system.file(package = "caret") == "", "caret is not installed")

tuned_by_caret <- function(x, y, ...) {
  in_new_process(x = x, y = y, control = list(...), fun = function(x, y, control) {
    set.seed(1)
    tuned <- caret::train(
      x, y,
      method = minnow_caret(), trControl = do.call(caret::trainControl, c("cv", 2, control)),
      tuneLength = 2, epochs = 30
    )
    list(
      results = tuned$results, predicted = predict(tuned, x),
      probabilities = if (is.factor(y)) predict(tuned, x, type = "prob")
    )
  })
}

test_that("caret tunes a classifier, with probabilities", {
  tuned <- tuned_by_caret(iris[1:4], iris$Species, classProbs = TRUE)
  expect_identical(nrow(tuned$results), 4L)
  expect_gt(mean(tuned$predicted == iris$Species), 0.9)
  expect_named(tuned$probabilities, levels(iris$Species))
})

test_that("caret tunes a regression by random search", {
  tuned <- tuned_by_caret(mtcars[-1], mtcars$mpg, search = "random")
  expect_lt(sqrt(mean((tuned$predicted - mtcars$mpg)^2)), 3)
})
