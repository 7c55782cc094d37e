test_that("labels are encoded and counted", {
  expect_identical(op_one_hot(c(2, 3, -1), 3), rbind(c(0, 1, 0), c(0, 0, 1), 0))
  expect_identical(op_one_hot(0:1, 3, 1, "int32", zero_indexed = TRUE), rbind(1:0, 0:1, 0L))
  expect_identical(op_one_hot(factor(c("b", "a"))), rbind(c(0, 1), c(1, 0)))
  expect_identical(op_multi_hot(c(0, 3, 3), 4), array(c(1, 0, 0, 1)))
  expect_identical(op_multi_hot(rbind(0:1, 2), 3), rbind(c(1, 1, 0), c(0, 0, 1)))
  expect_identical(op_bincount(c(1, 3, 3), minlength = 2), array(c(0L, 1L, 0L, 2L)))
  expect_identical(op_bincount(c(1, 1), c(0.5, 2), 3), array(c(0, 2.5, 0)))
})

test_that("a label from the data that is out of range is in no group", {
  data <- rbind(c(0, 2, 2), c(3, -1, 1))
  expect_equal(in_layer(\(x) op_bincount(x, minlength = 3), data), rbind(c(1, 0, 2), c(0, 1, 0)))
  expect_equal(in_layer(\(x) op_one_hot(x[, 1], 2), data), matrix(0, 2, 2))
})

test_that("segments are reduced as tapply() does", {
  ids <- c(3, 1, 3, -1, 1, 3)
  case <- function(op, f) {
    list(
      \(x) op_moveaxis(op(op_moveaxis(x, 2, 1), ids), 1, 2) |> op_subset(, c(1, 3)),
      \(x) by_index(c(3, 2, 2), \(i, group, k) f(x[i, ids == c(1, 3)[group], k]))
    )
  }
  expect_ops(x = spread(-1, 1, c(3, 6, 2)), list(
    sum = case(op_segment_sum, sum), prod = case(op_segment_prod, prod),
    max = case(op_segment_max, max), min = case(op_segment_min, min)
  ))
  empty <- \(op) op(c(5, 6), c(1, 1), 2)[2]
  ops <- list(op_segment_sum, op_segment_prod, op_segment_max, op_segment_min)
  expect_equal(vapply(ops, empty, 0), c(0, 1, -Inf, Inf))
  expect_equal(c(op_segment_sum(rbind(1:2, 3:4), rbind(1:2, 2:1))), c(5, 5))
})

test_that("the rows of a batch can be grouped by their data", {
  data <- cbind(c(2, 1, 2, 9, 1), c(-5, 4, -3, 100, 7))
  largest <- \(x) op_take(op_segment_max(x[, 2:2], x[, 1], 2), x[, 1], 1)
  expect_each_close(in_layer(largest, data), cbind(c(-3, 7, -3, NaN, 7)))
})

test_that("known labels out of range, and counts that the data would give, are refused", {
  expect_warning(encoded <- op_one_hot(0:2, 3), "holds 0, but counts from 1")
  expect_identical(encoded, rbind(0, diag(3)[1:2, ]))
  expect_refusal(op_one_hot(4, 3), "there are only 3")
  expect_refusal(op_multi_hot(3, 3), "They count from 0")
  expect_refusal(op_segment_sum(1:3, 1:2), "`segment_ids` has shape (2)")
  expect_refusal(op_bincount(keras_input(2)), "`minlength` is needed")
})
