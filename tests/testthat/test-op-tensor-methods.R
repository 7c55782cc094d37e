set.seed(1)

test_that("R's operators and Math functions give on tensors what they give on numbers", {
  x <- matrix(c(0.2, 0.45, 0.7, 0.9, 0.31, 0.55), 3)
  formulas <- list(
    \(x) -x^2 / (1 + x) - 3 * x, \(x) (7 * x) %% 2 + (7 * x) %/% 2, \(x) log(x, 3) + round(x, 1),
    \(x) (x > 0.4 & x <= 0.7) + 2 * (x < 0.3 | !(x != 0.9)) + (x >= 0.5) + (x == x),
    \(x) gamma(x) + gamma(-x) + signif(123 * x, 2), \(x) acosh(1 + x),
    \(x) is.na(x) + is.finite(x / 0) + 2 * is.infinite(x / 0)
  )
  same <- setdiff(
    c(getGroupMembers("Math"), "log2"), c("acosh", "cumsum", "cumprod", "cummax", "cummin")
  )
  for (f in c(formulas, lapply(same, get))) expect_close(in_lambda(f, x), f(x))
  for (f in c(cumsum, cumprod, cummax, cummin)) {
    expect_close(in_lambda(\(x) f(x[, 2]), x), f(x[, 2]))
  }
  expect_input_error(in_lambda(cumsum, x), "op_cumsum")
})

test_that("summaries are over the whole batch", {
  x <- matrix(c(1, -2, 3, 0.5, 4, 2), 3)
  for (f in c(sum, mean, max, min, prod, \(x) any(x > 3), \(x) all(x > 0), \(x) max(x, 9))) {
    expect_close(in_lambda(\(x) x * f(x), x), x * f(x))
  }
  expect_close(in_lambda(\(x) x * range(x), x), t(t(x) * range(x)))
})

test_that("the same maths makes a functional model, which is stored as data", {
  a <- keras_input(3)
  b <- keras_input(1)
  w <- matrix(1:6, 3)
  size <- op_sum(a, axis = -1)
  outputs <- list(exp(a[, 2:3] / 4) * b - a %*% w, a - mean(a), size, t(t(a) * 2) + a)
  expect_identical(outputs[[1]]$shape, c(NA, 2L))
  expect_identical(dim(size), NA_integer_)
  model <- keras_model(c(a, b), outputs)
  x <- list(noise(5, 3), noise(5, 1))
  expected <- list(
    exp(x[[1]][, 2:3] / 4) * c(x[[2]]) - x[[1]] %*% w, x[[1]] - mean(x[[1]]), rowSums(x[[1]]),
    3 * x[[1]]
  )
  for (copy in c(model, stored_copies(model))) expect_close(predict(copy, x), expected)
  expect_input_error(keras_model(a, sum(a)), "a result for each sample")
})

test_that("plain arrays are computed at once, and broadcast from the last axis", {
  x <- matrix(1:6, 2)
  expect_equal(op_add(x, c(10, 20, 30)), x + rep(c(10, 20, 30), each = 2))
  expect_identical(op_greater(x, 3), x > 3)
  expect_equal(op_exp(apply(op_negative(x), 1, max)), array(exp(c(-1, -2))), tolerance = 1e-6)
})

test_that("a part of a tensor can be replaced", {
  x <- noise(3, 4)
  zeroed <- function(x) {
    x[, 2] <- 0
    x
  }
  expect_close(in_lambda(zeroed, x), zeroed(x))
})
