x <- spread(-1, 1, c(3, 4, 2))

test_that("tensors are joined, split and repeated", {
  expect_ops(x = x, list(
    concatenate = list(\(x) op_concatenate(list(x, x^2), -1), \(x) array(c(x, x^2), c(3, 4, 4))),
    stack = list(\(x) op_stack(list(x, x^2), -1), \(x) array(c(x, x^2), c(3, 4, 2, 2))),
    hstack = list(\(x) op_hstack(x, x), \(x) x[, c(1:4, 1:4), ]),
    halves = list(\(x) do.call(`-`, op_split(x, 2, 2)), \(x) x[, 1:2, ] - x[, 3:4, ]),
    parts = list(\(x) op_concatenate(rev(op_split(x, c(2, -1), 2)), 2), \(x) x[, c(4, 2, 3, 1), ]),
    unstack = list(\(x) op_unstack(x, 4, axis = 2)[[3]], \(x) x[, 3, ]),
    tile = list(\(x) op_tile(x, c(2, 3)), \(x) x[, rep(1:4, 2), rep(1:2, 3)]),
    each = list(\(x) op_repeat(x, 2, 2), \(x) x[, rep(1:4, each = 2), ]),
    counts = list(\(x) op_repeat(x, c(2, 0, 1, 3), 2), \(x) x[, c(1, 1, 3, 4, 4, 4), ]),
    diff = list(\(x) op_diff(x, 2, axis = 2), \(x) x[, 3:4, ] - 2 * x[, 2:3, ] + x[, 1:2, ]),
    windows = list(
      \(x) op_extract_sequences(op_swapaxes(x, 2, 3), 2, 2),
      \(x) by_index(c(3, 2, 2, 2), \(i, j, window, k) x[i, 2 * (window - 1) + k, j])
    )
  ))
})

test_that("a border holds what its mode says, however wide it is", {
  padded <- function(mode) c(op_pad(1:3, c(5, 4), mode))
  expect_equal(padded("constant"), c(0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0))
  expect_equal(padded("edge"), c(1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3))
  expect_equal(padded("reflect"), c(2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3))
  expect_equal(padded("symmetric"), c(2, 3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1))
  expect_equal(padded("wrap"), c(2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1))
  expect_equal(c(op_pad(array(7), 2, "reflect")), rep(7, 5))
  expect_equal(op_pad(diag(2), rbind(c(1, 0), c(0, 1)), constant_values = -Inf),
               rbind(-Inf, cbind(diag(2), -Inf)))
  widths <- list(c(0, 0), c(2, 1), c(0, 0))
  expect_op(\(x) op_pad(x, widths, "reflect"), \(x) x[, c(3, 2, 1:4, 3), ], x, "pad")
})

test_that("vectors and scalars join, in the widest of their types", {
  expect_identical(op_append(rbind(1:2, 3:4), 5L), array(1:5))
  expect_identical(op_stack(list(1L, 2.5)), array(c(1, 2.5)))
  expect_identical(op_vstack(list(1:2, 3:4), rbind(5:6)), rbind(1:2, 3:4, 5:6))
  expect_identical(op_hstack(1:2, 3L), array(1:3))
  expect_identical(op_split(1:4, array(2)), list(array(1L), array(2:4)))
  expect_identical(op_tile(1:2, c(2, 1)), rbind(1:2, 1:2))
  expect_identical(op_repeat(rbind(1:2, 3:4), 2), array(rep(1:4, each = 2)))
  expect_identical(op_diff(c(TRUE, TRUE, FALSE)), array(c(FALSE, TRUE)))
  expect_identical(op_meshgrid(1:3, 4:5), list(rbind(1:3, 1:3), matrix(4:5, 2, 3)))
  expect_identical(op_meshgrid(1:3, 4:5, indexing = "ij")[[1]], cbind(1:3, 1:3))
})

test_that("an axis may be open, and a count may follow the batch", {
  expect_open_axis(\(x) op_diff(op_pad(x, list(0:1 * 0, 2:3, 0:1), "symmetric"), axis = 2))
  expect_open_axis(\(x) op_pad(op_repeat(x, 2, 2), list(c(0, 0), 1:2, 0:1), constant_values = 3))
  expect_open_axis(\(x) do.call(`-`, op_split(x, 2, 2)), lengths = c(4, 6))
  expect_open_axis(\(x) {
    op_concatenate(list(op_tile(array(1:3, c(1, 1, 3)), c(op_shape(x)[[1]], 1, 1)), x), 2)
  })
})

test_that("what can't be joined or split is refused", {
  expect_refusal(op_concatenate(c(1, 2)), "Put them in `list()`")
  expect_refusal(op_stack(list(1:2, 1:3)), "`x[[1]]` and `x[[2]]` must have one shape")
  expect_refusal(op_split(1:5, 2), "2 equal parts")
  expect_refusal(op_split(1:5, c(3, 3)), "would leave a part empty")
  expect_refusal(op_unstack(x, 2), "`num`")
  expect_refusal(op_unstack(keras_input(2)), "needs a fixed length on axis 1")
  expect_refusal(op_pad(x, 1:6), "a pair for each axis")
  expect_refusal(op_pad(x, 1, "edge", 2), "`constant_values`")
  expect_refusal(op_repeat(x, 1:2, 2), "`repeats`")
  expect_refusal(op_diff(1:2, 2), "`n`")
})
