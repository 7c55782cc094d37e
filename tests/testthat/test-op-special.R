erf <- function(x) 2 * stats::pnorm(x * sqrt(2)) - 1

test_that("special functions have base R's values and slopes", {
  expect_ops(x = spread(-0.95, 0.95), list(
    tan = c(op_tan, tan), arcsin = c(op_arcsin, asin), arccos = c(op_arccos, acos),
    arctanh = c(op_arctanh, atanh), erfinv = c(op_erfinv, \(x) qnorm((x + 1) / 2) / sqrt(2))
  ))
  expect_ops(x = spread(-4, 4), list(
    sin = c(op_sin, sin), cos = c(op_cos, cos), arctan = c(op_arctan, atan),
    sinh = c(op_sinh, sinh), cosh = c(op_cosh, cosh), tanh = c(op_tanh, tanh),
    arcsinh = c(op_arcsinh, asinh), deg2rad = c(op_deg2rad, \(x) x * pi / 180),
    arctan2 = c(\(x) op_arctan2(x, 3 - x^2), \(x) atan2(x, 3 - x^2)),
    logaddexp = c(\(x) op_logaddexp(x, -x / 2), \(x) log(exp(x) + exp(-x / 2))),
    erf = c(op_erf, erf), erfc = c(op_erfc, \(x) 1 - erf(x))
  ))
  expect_ops(x = spread(1.1, 9), list(
    arccosh = c(op_arccosh, acosh), lgamma = c(op_lgamma, lgamma), digamma = c(op_digamma, digamma)
  ))
})

test_that("small and large arguments keep their digits", {
  small <- c(-1e-20, 1e-7, 1e-3)
  for (f in c(op_sinh, op_arcsinh, op_arctanh, op_arcsin, op_tan)) {
    expect_each_close(f(small), small, floor = 0)
  }
  large <- c(1, 1 + 2^-20, 1e6, 2e6, 1e30, Inf)
  expect_each_close(op_arcsinh(-large), asinh(-large))
  expect_each_close(op_arccosh(large), acosh(large), floor = 1e-9)
  expect_each_close(op_arccos(c(-1, 1 - 2^-20, 1, 2)), c(pi, acos(1 - 2^-20), 0, NaN), floor = 1e-9)
  expect_each_close(op_arcsin(c(-1, 1, -2)), c(-pi / 2, pi / 2, NaN))
  expect_each_close(
    op_logaddexp(c(1000, -Inf, Inf, -Inf, NaN), c(1000, -Inf, Inf, 2, Inf)),
    c(1000 + log(2), -Inf, Inf, 2, NaN)
  )
})

test_that("op_arctan2() is atan2() on the axes and at infinity", {
  points <- expand.grid(y = c(-Inf, -2, 0, 2, Inf, NaN), x = c(-Inf, -2, 0, 2, Inf, NaN))
  expect_each_close(op_arctan2(points$y, points$x), atan2(points$y, points$x))
})

test_that("slopes hold where a formula changes its branch", {
  x <- rbind(c(0, 1e10))
  expect_each_close(slopes_of(op_arcsinh, x), 1 / sqrt(1 + x^2), floor = 0)
  zero <- matrix(0)
  expect_each_close(slopes_of(\(x) op_arctan2(2, x), zero), matrix(-0.5))
  expect_each_close(slopes_of(\(x) op_arctan2(x, -2), zero), matrix(-0.5))
  expect_each_close(slopes_of(\(x) op_logaddexp(x, 0), zero), matrix(0.5))
  expect_each_close(slopes_of(\(x) gradients(op_logaddexp(x, 0), x), zero), matrix(0.25))
})
