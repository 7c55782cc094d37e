x <- spread(-1, 1, c(3, 4, 5))

test_that("elements and blocks are taken and placed", {
  picks <- cbind(c(5, 1, 2, 2), c(3, 3, 4, 1))
  expect_ops(x = x, list(
    take = list(\(x) op_take(x, c(3, -1, 3), 2), \(x) x[, c(3, 4, 3), ]),
    `from 0` = list(\(x) op_take(x, 0, -1, zero_indexed = TRUE), \(x) x[, , 1]),
    matrix = list(\(x) op_take(x, picks, 3), \(x) array(x[, , c(picks)], c(3, 4, 4, 2))),
    along = list(
      \(x) op_take_along_axis(x, array(picks, c(1, 4, 2)), 3),
      \(x) by_index(c(3, 4, 2), \(i, j, k) x[i, j, picks[j, k]])
    ),
    `along the data` = list(
      \(x) op_take_along_axis(x, op_argmax(x, 2, keepdims = TRUE), 2),
      \(x) array(apply(x, c(1, 3), max), c(3, 1, 5))
    ),
    slice = list(\(x) op_slice(x, c(1, 2, -3), c(-1, -1, 2)), \(x) x[, 2:4, 3:4]),
    update = list(
      \(x) op_slice_update(x, c(1, 3, 2), op_subset(x, , 1:2, 1:3)^2),
      \(x) `[<-`(x, , 3:4, 2:4, x[, 1:2, 1:3]^2)
    )
  ))
  expect_identical(op_take(rbind(1:3, 4:6), c(2, 4)), array(c(2L, 4L)))
  expect_identical(op_get_item(rbind(1:3, 4:6), 1), array(4:6))
  expect_identical(c(op_get_item(list(a = 1, b = 2), "b"), op_get_item(list(1, 2), 0)), c(2, 1))
})

test_that("scatters add, replace or reduce", {
  at <- rbind(c(1, 2), c(2, -1), c(1, 2))
  old <- matrix(2, 2, 3)
  updated <- function(reduction) op_scatter_update(old, at, c(5, 1, 3), reduction)[c(3, 6, 1)]
  expect_equal(op_scatter(at, c(5, 1, 3), c(2, 3)), rbind(c(0, 8, 0), c(0, 0, 1)))
  expect_equal(op_scatter(list(list(2)), rbind(1:3), c(2, 3)), rbind(0, 1:3))
  expect_equal(updated(NULL), c(3, 1, 2))
  expect_equal(updated("add"), c(10, 3, 2))
  expect_equal(updated("mul"), c(30, 2, 2))
  expect_equal(updated("max"), c(5, 2, 2))
  expect_equal(updated("min"), c(2, 1, 2))
})

test_that("indices from the data never reach another element", {
  data <- rbind(c(2, 20), c(3, 21), c(0, 22), c(-2, 23))
  expect_each_close(in_layer(\(x) op_take(c(7, 8), x[, 1:1]), data), cbind(c(8, NaN, NaN, 7)))
  expect_each_close(
    in_layer(\(x) op_take_along_axis(x, x[, 1:1], 2), data), cbind(c(20, NaN, NaN, -2))
  )
  at <- function(x) op_stack(list(op_arange(op_shape(x)[[1]]), x[, 1]), 2)
  expect_each_close(
    in_layer(\(x) op_scatter(at(x), x[, 2], op_shape(x)), data), rbind(c(0, 20), 0, 0, c(23, 0))
  )
  expect_each_close(in_layer(\(x) op_scatter_update(x, at(x), 9), data), replace(data, 4:5, 9))
  moving <- \(x) op_slice(x, list(1, x[1, 1]), c(-1, 2))
  expect_each_close(in_layer(moving, data), cbind(data[, 2], NaN))
})

test_that("a list of numbers is an array", {
  expect_identical(op_take(5:7, list(3, 1)), array(c(7L, 5L)))
  expect_identical(op_one_hot(list(2, 1), 2), rbind(c(0, 1), c(1, 0)))
  expect_identical(op_scatter(list(1:2, 2:1), list(3, 4), c(2, 2)), rbind(c(0, 3), c(4, 0)))
  expect_identical(op_digitize(3, list(1, 5)), 2L)
  expect_identical(op_quantile(1:3, list(0.5)), array(2))
  expect_identical(op_ravel(list(1, 2)), array(c(1, 2)))
})

test_that("known indices out of range are refused", {
  expect_refusal(op_take(x, 6, 3), "`indices` holds 6, but there are only 5")
  expect_refusal(op_take(x, 5, 3, zero_indexed = TRUE), "They count from 0")
  expect_refusal(op_take_along_axis(x, 1:2, 3), "`indices` must have 3 axes")
  expect_refusal(op_slice(x, c(1, 1), c(1, 1)), "cover each axis")
  expect_refusal(op_slice(x, c(1, 1, 4), c(1, 1, 3)), "outside an axis")
  expect_refusal(op_scatter(rbind(c(1, 4)), 1, c(2, 3)), "holds 4, but there are only 3")
  expect_refusal(op_scatter(rbind(c(1, 1)), 1, 2), "2 coordinates")
})
