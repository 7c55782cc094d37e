test_that("arithmetic has base R's values and slopes", {
  expect_ops(x = spread(-3, 3), list(
    add = c(\(x) op_add(x, 1:4), \(x) x + col(x)),
    subtract = c(\(x) op_subtract(2, x), \(x) 2 - x),
    multiply = c(\(x) op_multiply(x, x), \(x) x^2),
    divide = c(\(x) op_divide(x, 4 + x), \(x) x / (4 + x)),
    divide_no_nan = c(\(x) op_divide_no_nan(x, op_relu(x)), \(x) (x > 0) + 0),
    mod = c(\(x) op_mod(x, 0.7), \(x) x %% 0.7),
    divisor = c(\(x) op_mod(5, x), \(x) 5 %% x),
    negative = c(op_negative, `-`), reciprocal = c(op_reciprocal, \(x) 1 / x),
    square = c(op_square, \(x) x^2), cbrt = c(\(x) op_cbrt(op_power(x, 3)), identity),
    exp = c(op_exp, exp), exp2 = c(op_exp2, \(x) 2^x), expm1 = c(op_expm1, expm1),
    abs = c(op_abs, abs),
    maximum = c(\(x) op_pmax(x, -x / 2), \(x) pmax(x, -x / 2)),
    minimum = c(\(x) op_pmin(x, 1), \(x) pmin(x, 1)),
    clip = c(\(x) op_clip(x, -1, 2), \(x) pmin(pmax(x, -1), 2))
  ))
  expect_ops(x = spread(0.1, 5), list(
    power = c(\(x) op_power(x, x), \(x) x^x), sqrt = c(op_sqrt, sqrt),
    rsqrt = c(op_rsqrt, \(x) x^-0.5), log = c(op_log, log), log2 = c(op_log2, log2),
    log10 = c(op_log10, log10), log1p = c(op_log1p, log1p)
  ))
})

test_that("step functions have base R's values, and a slope of zero with a warning", {
  x <- spread(-3, 3)
  steps <- list(
    floor_divide = c(\(x) op_floor_divide(x, -0.7), \(x) x %/% -0.7),
    sign = c(op_sign, sign), floor = c(op_floor, floor), ceil = c(op_ceil, ceiling),
    trunc = c(op_trunc, trunc), round = c(op_round, round),
    decimals = c(\(x) op_round(x, 2), \(x) round(x, 2)),
    tens = c(\(x) op_round(x * 20, -1), \(x) round(x * 20, -1))
  )
  for (name in names(steps)) {
    expect_warning(expect_op(steps[[name]][[1]], steps[[name]][[2]], x, name), "that is zero")
  }
})

test_that("integers stay exact integers", {
  a <- rep(c(-7L, 7L, 0L, 16777215L), each = 3)
  b <- rep(c(-3L, 1L, 49L), 4)
  expect_identical(c(op_mod(a, b)), a %% b)
  expect_identical(c(op_floor_divide(a, b)), a %/% b)
  expect_identical(c(op_maximum(a, b)), pmax(a, b))
  expect_identical(c(op_add(c(TRUE, FALSE), TRUE)), c(2L, 1L))
  expect_identical(c(op_add(1:2, 0.5)), c(1.5, 2.5))
})

test_that("the edges of rounding and remainders are right", {
  expect_identical(c(op_round(c(0.5, 1.5, 2.5, -0.5))), c(0, 2, 2, 0))
  expect_each_close(op_round(c(3e38, Inf, NaN), 3), c(3e38, Inf, NaN))
  expect_each_close(op_mod(c(5, -5, 1), c(Inf, Inf, 0)), c(5, Inf, NaN))
  expect_true(all(op_mod(1:200, 0.1) >= 0))
  expect_each_close(op_clip(c(NaN, 3, -3), NULL, 1), c(NaN, 1, -3))
  expect_input_error(op_round(1, 0.5), "`decimals` must be a whole number")
})

test_that("a stopped gradient leaves the value", {
  x <- spread(-3, 3)
  expect_each_close(slopes_of(\(x) x * op_stop_gradient(x), x), x)
})
