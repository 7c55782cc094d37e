variance <- function(x) mean((x - mean(x))^2)
reductions <- list(
  sum = c(op_sum, sum), prod = c(op_prod, prod), mean = c(op_mean, mean), max = c(op_max, max),
  min = c(op_min, min), var = c(op_var, variance), std = c(op_std, \(x) sqrt(variance(x))),
  logsumexp = c(op_logsumexp, \(x) log(sum(exp(x))))
)
x <- spread(-2, 2, c(3, 4, 2))

test_that("reductions agree with apply() over any axes", {
  for (name in names(reductions)) {
    op <- reductions[[name]][[1]]
    reference <- reductions[[name]][[2]]
    expect_op(\(x) op(x, axis = 2), \(x) apply(x, c(1, 3), reference), x, name)
    expect_each_close(op(x), reference(x), name)
    expect_each_close(op(x, list(1, -1), TRUE), array(apply(x, 2, reference), c(1, 4, 1)), name)
    expect_each_close(op(3), reference(3), name)
  }
  expect_close(op_moments(x, 1:2), list(apply(x, 3, mean), apply(x, 3, variance)))
})

test_that("a reduction over the batch counts the rows that it has", {
  for (rows in 2:3) {
    part <- x[seq_len(rows), , ]
    expect_each_close(
      in_layer(\(x) (x - op_mean(x, 1)) / op_std(x), part),
      sweep(part, 2:3, colMeans(part)) / sqrt(variance(part))
    )
  }
})

test_that("reductions hold at their edges", {
  far <- rbind(c(1000, 1000), c(-1000, -Inf), c(-Inf, -Inf), c(Inf, 0))
  expect_each_close(op_logsumexp(far, 2), c(1000 + log(2), -1000, -Inf, Inf))
  expect_each_close(op_var(1e4 + c(-1, 0, 1)), 2 / 3)
  expect_each_close(slopes_of(\(x) op_std(x, 2), matrix(1, 2, 2)), matrix(0, 2, 2))
  expect_each_close(c(op_max(1:3, initial = 7), op_min(1:3, initial = 0)), c(7, 0))
  expect_identical(op_prod(c(2.9, 3.9), dtype = "int32"), 6L)
})

test_that("truth is counted", {
  truth <- rbind(c(0, 0, 0), c(-1, 0, 2), c(1, 1, 3))
  expect_identical(c(op_any(truth, 2)), c(FALSE, TRUE, TRUE))
  expect_identical(c(op_all(truth, 2)), c(FALSE, FALSE, TRUE))
  expect_identical(c(op_count_nonzero(truth, 2)), c(0L, 2L, 3L))
  expect_identical(op_all(list(TRUE, 2)), TRUE)
  expect_identical(op_sum(c(TRUE, TRUE)), 2L)
})

test_that("places count from 1, row by row", {
  expect_identical(op_argmax(x, 2), apply(x, c(1, 3), which.max))
  expect_identical(op_argmin(x, -1, zero_indexed = TRUE), apply(x, 1:2, which.min) - 1L)
  expect_identical(op_argmax(x), which.max(aperm(x)))
  expect_identical(op_argmin(x, keepdims = TRUE), array(which.min(aperm(x)), c(1, 1, 1)))
  expect_identical(op_argmax(c(1, 5, 5)), 2L)
  expect_input_error(op_argmax(x, 1:2), "`axis` must be one axis")
})

test_that("running totals agree with base R, with zeros too", {
  along <- function(f) function(x) aperm(apply(x, c(1, 3), f), c(2, 1, 3))
  expect_ops(x = replace(x, 4, 0), list(
    cumsum = c(\(x) op_cumsum(x, 2), along(cumsum)),
    cumprod = c(\(x) op_cumprod(x, -2), along(cumprod))
  ))
  expect_identical(c(op_cumsum(rbind(1:2, 3:4))), cumsum(1:4))
})

test_that("weights have the tensor's shape or lie along its axis", {
  expect_op(
    \(x) op_average(x, 2, 1:4), \(x) apply(x, c(1, 3), weighted.mean, 1:4), x, "average"
  )
  expect_each_close(op_average(x, weights = x^2), weighted.mean(x, x^2))
  expect_each_close(op_average(x, 3), apply(x, 1:2, mean))
  expect_input_error(op_average(x, 2, 1:2), "`weights` has the shape \\(2\\)")
  expect_input_error(op_average(x, weights = 1:2), "`weights` has the shape")
})
