expect_predicts_as_lm <- function(formula, forget = NULL) {
  wanted <- unname(predict(lm(formula, mtcars), mtcars[1:3, ]))
  fit <- unserialize(serialize(minnow(formula, mtcars, hidden = integer()), NULL))
  forget
  testthat::expect_equal(predict(fit, mtcars[1:3, ]), wanted, tolerance = 1e-6)
}

test_that("each function of a formula keeps its own variables", {
  raise <- function(k) {
    force(k)
    function(x) x^k
  }
  square <- raise(2)
  root <- raise(0.5)
  k <- 3
  expect_predicts_as_lm(mpg ~ square(wt) + root(hp) + I(drat^k))
  each_square <- Vectorize(square)
  each_root <- Vectorize(root)
  expect_predicts_as_lm(mpg ~ each_square(wt) + each_root(hp))
})

test_that("functions may call themselves and each other", {
  halve <- function(x, times) if (times == 0) x else again(sqrt(x), times - 1)
  again <- function(x, times) halve(x, times)
  expect_predicts_as_lm(mpg ~ halve(hp, 2))
})

test_that("an environment is kept as it was, and so is a function that a package made", {
  settings <- list2env(list(k = 2))
  expect_predicts_as_lm(mpg ~ I(wt^settings$k), forget = settings$k <- 5)
  expect_predicts_as_lm(mpg ~ I(wt^get("k", envir = settings)), forget = settings$k <- 3)
  for (make in c(stats::approxfun, stats::splinefun)) {
    curve <- make(c(0, 3, 6), c(0, 5, 6))
    expect_predicts_as_lm(mpg ~ curve(wt))
  }
})
