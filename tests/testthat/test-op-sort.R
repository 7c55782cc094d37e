x <- spread(-1, 1, c(3, 4, 5))

test_that("sorting and quantiles agree with R's", {
  expect_ops(x = x, list(
    sort = list(op_sort, \(x) by_line(x, sort)),
    inner = list(\(x) op_sort(x, 2), \(x) aperm(apply(x, c(1, 3), sort), c(2, 1, 3))),
    top = list(\(x) op_top_k(x, 2)$values, \(x) by_line(x, \(line) -sort(-line)[1:2])),
    median = list(\(x) op_median(x, 2), \(x) apply(x, c(1, 3), median)),
    `two axes` = list(\(x) op_median(x, 2:3, TRUE), \(x) array(apply(x, 1, median), c(3, 1, 1))),
    quantiles = list(
      \(x) op_moveaxis(op_quantile(x, c(0, 0.3, 1), -1), 1, -1),
      \(x) by_line(x, \(line) quantile(line, c(0, 0.3, 1), names = FALSE))
    )
  ))
  expect_op(op_argsort, \(x) by_line(x, order), x, "argsort", gradient = FALSE)
  expect_open_axis(\(x) op_subtract(op_sort(x, 2), op_quantile(x, 0.4, 2, keepdims = TRUE)))
})

test_that("ties keep their order, and NaN is last", {
  expect_identical(op_argsort(c(2, NaN, 1, 2), zero_indexed = TRUE), array(c(2L, 0L, 3L, 1L)))
  expect_identical(op_argpartition(c(3, 1, 2), 2), array(c(2L, 3L, 1L)))
  expect_identical(op_sort(rbind(3:2, 1L), NULL), array(c(1L, 1:3)))
  expect_identical(op_top_k(c(1, 5, 5), 2), list(values = array(c(5, 5)), indices = array(2:3)))
  expect_identical(c(op_median(rbind(c(1, NaN, 2), c(1, Inf, 2)), 2)), c(NaN, 2))
})

test_that("each method of a quantile picks its elements", {
  methods <- c("linear", "lower", "higher", "midpoint", "nearest")
  at <- function(q) vapply(methods, \(method) op_quantile(0:10, q, method = method), 0)
  expect_equal(unname(at(0.125)), c(1.25, 1, 2, 1.5, 1))
  expect_equal(unname(at(0.1)), rep(1, 5))
})

test_that("a target is in the top k unless k others are above it", {
  predictions <- rbind(c(1, 3, 2), c(2, 2, 2), c(NaN, 0, 0), c(1, 3, 2))
  expect_identical(c(op_in_top_k(c(2, 1, 0, 0), predictions, 2)), c(TRUE, TRUE, FALSE, FALSE))
})

test_that("a search agrees with findInterval()", {
  values <- c(seq(0, 9, 0.5), -Inf, Inf)
  for (size in 1:9) {
    sorted <- c(1, 2, 2, 3, 5, 5, 5, 7, 8)[seq_len(size)]
    expect_identical(c(op_digitize(values, sorted)), findInterval(values, sorted) + 1L)
    expect_identical(
      c(op_searchsorted(sorted, values, zero_indexed = TRUE)),
      findInterval(values, sorted, left.open = TRUE)
    )
  }
  data <- cbind(c(0.3, 0.1, 0.7, 0.5))
  expect_equal(in_layer(\(x) op_searchsorted(op_sort(x[, 1]), x), data), cbind(c(2, 1, 4, 3)))
})

test_that("bad arguments are named", {
  expect_refusal(op_top_k(x, 6), "`k`")
  expect_refusal(op_quantile(x, 50), "`q` must be between 0 and 1")
  expect_refusal(op_digitize(x, 3:1), "`bins` must be in rising order")
  expect_refusal(op_argpartition(x, 6), "`kth`")
  expect_refusal(op_in_top_k(0:1, x[, , 1], 1), "`targets` must have shape (3)")
})
