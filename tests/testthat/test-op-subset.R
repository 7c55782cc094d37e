x <- spread(-1, 1, c(3, 4, 5))

test_that("each kind of index takes what R's would", {
  last <- 3
  expect_ops(x = x, list(
    scalars = list(\(x) op_subset(x, , -2), \(x) x[, 3, ]),
    ranges = list(\(x) op_subset(x, , 2:2, 2:last), \(x) x[, 2, 2:3, drop = FALSE]),
    `open ends` = list(\(x) op_subset(x, NA:NA, 2:NA, NA:-2), \(x) x[, 2:4, 1:4]),
    `past the end` = list(\(x) op_subset(x, 1:-1, 3:9, -3:-1), \(x) x[, 3:4, 3:5]),
    steps = list(\(x) op_subset(x, , NA:NA:-1, 2:NA:2), \(x) x[, 4:1, c(2, 4)]),
    falling = list(\(x) op_subset(x, , 3:1, -1:2:-2), \(x) x[, 3:1, c(5, 3)]),
    vectors = list(\(x) op_subset(x, , c(4, 1, 4), c(-1, 2)), \(x) x[, c(4, 1, 4), c(5, 2)]),
    logical = list(\(x) op_subset(x, TRUE, c(TRUE, FALSE, FALSE, TRUE)), \(x) x[, c(1, 4), ]),
    rest = list(\(x) op_subset(x, .., 2) + op_subset(x, all_dims(), 1), \(x) x[, , 2] + x[, , 1]),
    new = list(\(x) op_subset(x, , newaxis, .., 1, NULL), \(x) array(x[, , 1], c(3, 1, 4, 1))),
    kept = list(\(x) op_subset(x, , 2, drop = FALSE), \(x) x[, 2, , drop = FALSE])
  ))
})

test_that("brackets on a tensor are op_subset(), and dots keep their environment", {
  columns <- function(x, ...) op_subset(x, , , ...)
  f <- function(x) {
    from <- 4
    x[, 1, ] <- 0
    columns(x, from:NA) * x[, , 1:2]
  }
  expect_each_close(in_layer(f, x), `[<-`(x[, , 4:5] * x[, , 1:2], , 1, , 0))
})

test_that("a lone index may be coordinates or a mask", {
  m <- rbind(1:3, 4:6)
  expect_identical(op_subset(m, rbind(c(2, 1), c(1, -1))), array(4:3))
  expect_identical(op_subset(m, m != 2), array(c(1L, 3:6)))
  expect_identical(op_subset(m, 2), array(4:6))
  expect_identical(op_subset(m, 2, 3), 6L)
  expect_identical(op_subset(m), m)
  expect_identical(op_subset_set(m, m > 2, value = 4:1), rbind(c(1L, 2L, 4L), 3:1))
  expect_identical(op_subset_set(m, rbind(2:1), value = 0L), rbind(1:3, c(0L, 5L, 6L)))
})

test_that("assignment writes what R's would", {
  expect_ops(x = x, list(
    block = list(
      \(x) op_subset_set(x, , 2:3, NA:NA:-2, value = op_subset(x, , 1:2, 1:3)^2),
      \(x) `[<-`(x, , 2:3, c(5, 3, 1), x[, 1:2, 1:3]^2)
    ),
    repeated = list(
      \(x) op_subset_set(x, , c(2, 4, 2), -1, value = op_subset(x, , 1, 1:3)),
      \(x) `[<-`(x, , c(2, 4, 2), 5, x[, 1, 1:3])
    ),
    broadcast = list(
      \(x) op_subset_set(x, , 1, value = 1:5), \(x) `[<-`(x, , 1, , rep(1:5, each = 3))
    ),
    mask = list(\(x) op_subset_set(x, x < 0, value = 2), \(x) replace(x, x < 0, 2))
  ))
})

test_that("an index from the data reads NaN and writes nothing when it is out of range", {
  data <- rbind(c(2, 20, 30), c(-1, 21, 31), c(0, 22, 32), c(4, 23, 33))
  read <- in_layer(\(x) op_subset(c(7, 8, 9), x[, 1])[, newaxis], data)
  expect_each_close(read, cbind(c(8, 9, NaN, NaN)))
  write <- \(x) op_subset_set(x, , x[, 1], value = op_arange(op_shape(x)[[1]]) + 4)
  expect_each_close(in_layer(write, data), cbind(data[, 1], 5, 6))
})

test_that("an axis may be open, and a range may end at a size", {
  expect_open_axis(\(x) op_multiply(op_subset(x, , 2:-2), op_subset(x, , -1, newaxis)))
  expect_open_axis(\(x) op_subset(x, , 2:(op_shape(x)[[2]] - 1):2))
  expect_open_axis(\(x) op_subset(x, , c(-1, 2)))
  expect_open_axis(\(x) op_subset_set(x, , -2:NA, value = 9))
})

test_that("bad indices are refused", {
  expect_refusal(op_subset(x, 0), "counts from 1")
  expect_refusal(op_subset(x, 0:2), "counts from 1")
  expect_refusal(op_subset(x, 4), "holds 4, but there are only 3")
  expect_refusal(op_subset(x, , c(1, -5)), "holds -5, but there are only 4")
  expect_refusal(op_subset(x, 1.5), "whole numbers")
  expect_refusal(op_subset(x, 1, 1, 1, 1), "4 indices")
  expect_refusal(op_subset(x, .., 1, ..), "Only one index")
  expect_refusal(op_subset(x, 3:-3), "selects nothing")
  expect_refusal(op_subset(x, c(TRUE, FALSE)), "as long as its axis")
  expect_refusal(op_subset(x, axis = 1), "`axis`")
  expect_refusal(in_layer(\(x) x[x > 0], x), "op_where()")
})
