set.seed(1)

x <- spread(-2, 2, c(3, 4, 2))
m <- spread(-2, 2)

test_that("shapes change as in keras 2", {
  expect_ops(x = x, gradient = FALSE, list(
    batch_flatten = c(k_batch_flatten, \(x) t(apply(x, 1, t))),
    reshape = c(\(x) k_reshape(k_flatten(x), k_shape(x)), identity),
    permute = c(\(x) k_permute_dimensions(x, c(1, 3, 2)), \(x) aperm(x, c(1, 3, 2))),
    squeeze = c(\(x) k_squeeze(k_expand_dims(x), 4), identity),
    reverse = c(\(x) k_reverse(x, 2), \(x) x[, 4:1, ]),
    concatenate = c(\(x) k_concatenate(list(x, x)), \(x) x[, , c(1:2, 1:2)]),
    stack = c(\(x) k_stack(rev(k_unstack(x, 3)), 3), \(x) x[, , 2:1]),
    tile = c(\(x) k_tile(x, c(1, 2, 1)), \(x) x[, c(1:4, 1:4), ]),
    repeat_elements = c(\(x) k_repeat_elements(x, 2, 3), \(x) x[, , c(1, 1, 2, 2)]),
    padding = c(\(x) k_temporal_padding(x, c(1, 0)), \(x) x[, c(1, 1:4), ] * rep(0:4 > 0, each = 3))
  ))
  expect_each_close(k_transpose(m), t(m))
  expect_each_close(k_repeat(m, 2), aperm(array(m, c(3, 4, 2)), c(1, 3, 2)))
  expect_identical(k_int_shape(keras_input(c(4, 2))), list(NULL, 4L, 2L))
  expect_equal(c(k_ndim(x), k_count_params(x)), c(3, 24))
  image <- array(1:2, c(1, 1, 2, 1))
  expect_close(k_resize_images(image, 2, 3, "channels_last"), rep(1:2, each = 6))
  expect_close(k_spatial_2d_padding(image, list(list(1, 0), list(0, 1))), c(0, 1, 0, 2, 0, 0))
  expect_input_error(k_spatial_2d_padding(image, data_format = "channels_first"), "`data_format`")
})

test_that("labels and tensors of indices count from 0, and R's indices from 1", {
  expect_each_close(k_one_hot(c(0, 2), 3), diag(3)[c(1, 3), ])
  expect_each_close(k_gather(m, c(3, 1)), m[c(3, 1), ])
  expect_each_close(in_layer(\(i) k_gather(m, k_argmax(i)), diag(3)[3:2, ]), m[3:2, ])
  expect_identical(c(k_in_top_k(diag(3), c(0, 1, 1), 1)), c(TRUE, TRUE, FALSE))
})

test_that("dot products sum the axes that are named", {
  expect_each_close(k_dot(m, t(m)), tcrossprod(m))
  expect_each_close(k_batch_dot(m, m, 2), cbind(rowSums(m^2)))
  by_sample <- function(f) aperm(simplify2array(lapply(1:3, f)), c(3, 1, 2))
  expect_each_close(k_batch_dot(x, x, 3), by_sample(\(i) tcrossprod(x[i, , ])))
  expect_each_close(k_batch_dot(x, aperm(x, c(1, 3, 2)), NULL), k_batch_dot(x, x, 3))
  expect_each_close(k_batch_dot(m, x, list(2, 2)), by_sample(\(i) m[i, ] %*% x[i, , ])[, 1, ])
  expect_input_error(k_batch_dot(m, m, 1), "batch axis")
})

test_that("neural-network functions take keras 2's arguments", {
  expect_each_close(k_bias_add(m, 1:4), m + col(m))
  expect_each_close(
    k_batch_normalization(x, 1:4, 3, 1, 1:4, axis = 2, epsilon = 1),
    (x - slice.index(x, 2)) / 2 * slice.index(x, 2) + 1
  )
  steps <- array(1:4, c(1, 4, 1))
  kernel <- array(c(10, 1), c(2, 1, 1))
  expect_close(k_conv1d(steps, kernel), c(12, 23, 34))
  expect_close(k_conv1d(steps, kernel, padding = "causal", dilation_rate = 2), c(1, 2, 13, 24))
  image <- array(1:6, c(1, 2, 3, 1))
  expect_close(k_conv2d(image, array(1, c(2, 2, 1, 1))), c(10, 18))
  expect_close(k_pool2d(image, c(2, 2)), c(4, 6))
  expect_close(k_pool2d(image, c(2, 2), pool_mode = "avg"), c(2.5, 4.5))
  ones <- array(1, c(2, 2, 1, 1))
  expect_close(k_depthwise_conv2d(image, ones), c(10, 18))
  expect_close(k_separable_conv2d(image, ones, array(2, c(1, 1, 1, 1))), c(20, 36))
  volume <- array(1:6, c(1, 1, 2, 3, 1))
  expect_close(k_conv3d(volume, array(1, c(1, 2, 2, 1, 1))), c(10, 18))
  expect_close(k_pool3d(volume, c(1, 2, 2)), c(4, 6))
  p <- rbind(c(0.2, 0.8), c(0.6, 0.4))
  expect_close(k_binary_crossentropy(diag(2), p), -log(c(0.2, 0.4, 0.2, 0.4)))
  expect_close(k_categorical_crossentropy(diag(2), log(p), TRUE), -log(diag(p)))
  expect_close(k_sparse_categorical_crossentropy(0:1, p), -log(diag(p)))
})
