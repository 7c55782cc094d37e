test_that("comparisons and logic are base R's", {
  pairs <- expand.grid(a = c(-Inf, -1, 0, 2), b = c(-1, 0, 2, Inf))
  cases <- list(
    c(op_equal, `==`), c(op_not_equal, `!=`), c(op_less, `<`), c(op_less_equal, `<=`),
    c(op_greater, `>`), c(op_greater_equal, `>=`), c(op_logical_and, `&`), c(op_logical_or, `|`),
    c(op_logical_xor, xor)
  )
  for (case in cases) expect_identical(c(case[[1]](pairs$a, pairs$b)), case[[2]](pairs$a, pairs$b))
  expect_identical(c(op_logical_not(pairs$a)), !pairs$a)
})

test_that("values that are not finite are told apart and replaced", {
  x <- c(-Inf, -1, 0, Inf, NaN, NA)
  expect_identical(c(op_isnan(x)), is.na(x))
  expect_identical(c(op_isinf(x)), is.infinite(x))
  expect_identical(c(op_isfinite(x)), is.finite(x))
  expect_identical(c(op_signbit(c(-Inf, -1, -0, 0, 3))), c(TRUE, TRUE, TRUE, FALSE, FALSE))
  expect_each_close(op_nan_to_num(x), c(-3.402823e38, -1, 0, 3.402823e38, 0, 0))
  expect_each_close(op_nan_to_num(x, 7, 8, 9), c(9, -1, 0, 8, 7, 7))
  expect_each_close(op_heaviside(x, 0.3), c(0, 0, 0.3, 1, NaN, NaN))
})

test_that("closeness is relative to the second tensor", {
  a <- c(1, 1, Inf, 1, NaN, 0)
  b <- c(1.000001, 1.001, Inf, Inf, NaN, 1e-9)
  expect_identical(c(op_isclose(a, b)), c(TRUE, FALSE, TRUE, FALSE, FALSE, TRUE))
  expect_identical(c(op_isclose(a, b, 0.01, 0, TRUE)), c(TRUE, TRUE, TRUE, FALSE, TRUE, FALSE))
  expect_identical(c(op_isclose(c(1, 2), c(2, 1), rtol = 0.6)), c(TRUE, FALSE))
})

test_that("a choice passes values, types and gradients from its branch", {
  expect_ops(x = spread(-3, 3), list(
    where = c(\(x) op_where(x > 0, x^2, -x), \(x) ifelse(x > 0, x^2, -x)),
    guarded = c(\(x) op_sqrt(op_where(x > 0, x, 0)), \(x) sqrt(pmax(x, 0))),
    select = c(
      \(x) op_select(list(x < -1, x < 1), list(x^2, 2 * x), 5),
      \(x) ifelse(x < -1, x^2, ifelse(x < 1, 2 * x, 5))
    )
  ))
  expect_identical(c(op_where(c(TRUE, FALSE), 1L, 2L)), 1:2)
  expect_identical(c(op_where(c(2, 0), FALSE, TRUE)), c(FALSE, TRUE))
  expect_input_error(op_where(TRUE), "needs both `x1` and `x2`")
  expect_input_error(op_select(list(TRUE), list(1, 2)), "`choicelist` must be")
})
