test_that("casts convert as Keras does", {
  x <- c(-1.7, 0, 0.4, 300)
  expect_identical(c(op_cast(x, "int64")), c(-1L, 0L, 0L, 300L))
  expect_identical(c(op_cast(x, "bool")), x != 0)
  expect_identical(c(op_convert_to_tensor(c(TRUE, FALSE), "float32")), c(1, 0))
  expect_identical(c(op_saturate_cast(x, "uint8")), c(0L, 0L, 0L, 255L))
  expect_identical(c(op_saturate_cast(c(Inf, -2.5), "int32")), c(2147483520L, -2L))
  expect_identical(c(op_saturate_cast(x, "bool")), x != 0)
  expect_identical(vapply(list(1, 1L, TRUE), op_dtype, ""), c("float32", "int32", "bool"))
  expect_input_error(op_cast(x, "float16"), "`dtype` must be")
  expect_input_error(op_convert_to_tensor(x, sparse = TRUE), "`sparse`")
})

test_that("only known values become arrays", {
  x <- matrix(1:6, 2)
  expect_identical(op_convert_to_array(op_array(x)), x)
  expect_false(op_is_tensor(x))
  expect_true(op_is_tensor(keras_input(2)))
  expect_close(in_layer(\(x) x * (op_dtype(x > 0) == "bool"), x), x)
  expect_input_error(in_layer(op_convert_to_numpy, x), "no values yet")
  expect_input_error(op_convert_to_array(keras_input(2)), "no values yet")
  expect_close(in_layer(\(x) x + sum(op_convert_to_array(op_ones(3))), x), x + 3)
})

test_that("filled tensors have the shape and type that are asked for", {
  expect_identical(op_zeros(c(2, 3)), matrix(0, 2, 3))
  expect_identical(op_empty(list(2, 3), "int32"), matrix(0L, 2, 3))
  expect_identical(op_ones(shape(1, 2), "bool"), matrix(TRUE, 1, 2))
  expect_identical(op_full(c(2, 2), c(5, 6)), rbind(c(5, 6), c(5, 6)))
  expect_identical(op_ones_like(matrix(1:4, 2)), matrix(1L, 2, 2))
  expect_identical(op_zeros_like(c(NaN, Inf)), op_zeros(2))
  expect_identical(op_full_like(3, 4), 4)
  expect_ops(x = spread(0, 1), gradient = FALSE, list(
    like = c(\(x) op_full_like(x, 2), \(x) 0 * x + 2),
    sized = c(\(x) op_ones(op_shape(x)), \(x) 0 * x + 1),
    joined = c(\(x) op_ones(c(op_shape(x)[[1]], 2)), \(x) matrix(1, nrow(x), 2))
  ))
})

test_that("diagonals are where k says", {
  m <- matrix(0, 3, 4)
  for (k in -1:1) {
    expect_identical(op_eye(3, 4, k), (col(m) - row(m) == k) + 0)
    expect_identical(op_tri(3, 4, k, "bool"), col(m) - row(m) <= k)
  }
  expect_identical(op_identity(2), diag(2))
  x <- spread(0, 1)
  expect_each_close(in_layer(\(x) op_matmul(op_tri(op_shape(x)[[1]]), x), x), apply(x, 2, cumsum))
  expect_input_error(op_eye(0), "`N` must be a whole number")
})

test_that("op_arange() is seq()", {
  for (ends in list(list(4L), list(1), list(5L, 2L), list(0, 1, 0.1), list(0, 0.3, 0.1),
                    list(2, -3, -2), list(3L, 3L))) {
    expect_each_close(do.call(op_arange, ends), do.call(seq, ends))
  }
  expect_identical(c(op_arange(3L)), 1:3)
  expect_identical(c(op_arange(0, 6, 2, "int32", include_end = FALSE)), c(0L, 2L, 4L))
  expect_input_error(op_arange(1, 5, -1), "would be empty")
  expect_input_error(op_arange(1, 5, 0), "`step` must be")
  expect_input_error(op_arange(1:2), "`end` must be a number")
  model <- keras_model_sequential(shape(NA)) |> layer_lambda(\(x) x * op_arange(op_shape(x)[[2]]))
  for (steps in 2:3) expect_close(predict(model, matrix(1, 1, steps)), seq_len(steps))
})

test_that("evenly spaced values meet their ends", {
  expect_each_close(op_linspace(-1, 2), seq(-1, 2, length.out = 50))
  expect_each_close(op_linspace(3, 9, 1), 3)
  expect_close(op_linspace(0, 1, 4, FALSE, retstep = TRUE), list(0:3 / 4, 0.25))
  expect_each_close(op_linspace(c(0, 10), 20, 3, axis = -1), rbind(c(0, 10, 20), c(10, 15, 20)))
  expect_identical(c(op_linspace(-1, 1, 4, dtype = "int32")), c(-1L, -1L, 0L, 1L))
  expect_each_close(op_logspace(-2, 1, 4, base = 2), 2^(-2:1))
})

test_that("windows have their textbook values", {
  expect_each_close(op_bartlett(5), c(0, 0.5, 1, 0.5, 0))
  expect_each_close(op_hanning(4), c(0, 0.75, 0.75, 0))
  expect_each_close(op_hamming(5), c(0.08, 0.54, 1, 0.54, 0.08))
  expect_each_close(op_blackman(5), c(0, 0.34, 1, 0.34, 0))
  expect_each_close(op_kaiser(3, 2), c(1 / 2.2795853, 1, 1 / 2.2795853))
  expect_each_close(op_hanning(1), 1)
})
