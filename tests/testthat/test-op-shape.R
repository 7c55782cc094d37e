x <- spread(-1, 1, c(3, 4, 5))

test_that("reshaping and reordering move each element to its place", {
  expect_ops(x = x, list(
    reshape = list(\(x) op_reshape(x, c(-1, 10, 2)), \(x) array_reshape(x, c(3, 10, 2))),
    `reshape by sizes` = list(
      \(x) op_reshape(x, c(op_shape(x)[[1]], -1)), \(x) array_reshape(x, c(3, 20))
    ),
    expand = list(\(x) op_expand_dims(x, c(2, -1)), \(x) array(x, c(3, 1, 4, 5, 1))),
    squeeze = list(\(x) op_squeeze(op_expand_dims(x, c(2, 4))), identity),
    transpose = list(\(x) op_transpose(x, c(1, -1, 2)), \(x) aperm(x, c(1, 3, 2))),
    swap = list(\(x) op_swapaxes(x, 2, -1), \(x) aperm(x, c(1, 3, 2))),
    move = list(
      \(x) op_moveaxis(op_expand_dims(x, 2), c(2, 3), c(3, 4)),
      \(x) array(aperm(x, c(1, 3, 2)), c(3, 5, 1, 4))
    ),
    broadcast = list(
      \(x) op_broadcast_to(op_expand_dims(x, -1), c(op_shape(x), 2)), \(x) array(x, c(3, 4, 5, 2))
    ),
    flip = list(\(x) op_flip(x, 2:3), \(x) x[, 4:1, 5:1]),
    roll = list(\(x) op_roll(x, c(1, -7), 2:3), \(x) x[, c(4, 1:3), c(3:5, 1:2)]),
    turn = list(\(x) op_rot90(x, 1, 2:3), \(x) aperm(x[, , 5:1], c(1, 3, 2))),
    `turn back` = list(\(x) op_rot90(x, -1, 2:3), \(x) aperm(x[, 4:1, ], c(1, 3, 2)))
  ))
})

test_that("without an axis they work on the whole tensor, and keep its type", {
  m <- rbind(1:3, 4:6)
  expect_identical(op_ravel(m), array(1:6))
  expect_identical(op_transpose(m > 2), t(m > 2))
  expect_identical(op_flip(m), rbind(6:4, 3:1))
  expect_identical(op_roll(m, 1), rbind(c(6L, 1L, 2L), 3:5))
  expect_identical(op_reshape(m, list(NULL, 2)), rbind(1:2, 3:4, 5:6))
})

test_that("a shape has integers where they are known, and tensors elsewhere", {
  expect_identical(op_shape(x), list(3L, 4L, 5L))
  expect_identical(c(op_size(x), op_size(7)), c(60L, 1L))
  expect_identical(c(op_ndim(x), op_ndim(1:2), op_ndim(7)), c(3L, 1L, 0L))
  scaled <- function(x) {
    c(rows, steps, width) %<-% op_shape(x)
    expect_identical(list(steps, width), list(4L, 5L))
    x * rows + op_size(x)
  }
  expect_each_close(in_layer(scaled, x), x * 3 + 60)
  input <- keras_input(c(4, 5))
  model <- keras_model(input, op_reshape(input, list(op_shape(input)[[1]], 2, -1)))
  expect_each_close(predict(model, x), array_reshape(x, c(3, 2, 10)))
})

test_that("an axis may be open", {
  expect_open_axis(\(x) op_reshape(op_flip(op_roll(x, 2, 2), 2), list(op_shape(x)[[1]], -1)))
  expect_open_axis(\(x) op_reshape(x, c(-1, 3, op_shape(x)[[2]])))
})

test_that("two open axes are not taken for one another", {
  swapped <- \(x) op_reshape(x, list(op_shape(x)[[1]], op_shape(x)[[3]], -1, 1))
  model <- layer_lambda(keras_model_sequential(c(NA, NA, 1)), swapped)
  expect_each_close(predict(model, array(x, c(3, 4, 5, 1))), array_reshape(x, c(3, 5, 4, 1)))
})

test_that("wrong sizes and axes are named", {
  expect_refusal(op_reshape(x, c(7, -1)), "(3, 4, 5) can't take the shape (7, -1)")
  expect_refusal(op_reshape(x, c(-1, -1)), "only one size open")
  expect_refusal(op_reshape(x, c(2.5, 24)), "`newshape` must hold whole numbers")
  expect_refusal(op_broadcast_to(x, c(NA, 4, 5)), "`op_shape()` has the sizes")
  expect_refusal(op_squeeze(x, 2), "axis of length 1")
  expect_refusal(op_transpose(x, 0:2), "Axes count from 1")
  expect_refusal(op_transpose(x, c(1, 2, -2)), "3 distinct axes")
  expect_refusal(op_shape("a"), "a tensor or a numeric array")
})
