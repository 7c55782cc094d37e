# Calls `f` on each window, as an array with NA for padding, and the number of an output channel.
by_window <- function(x, size, channels, f, strides = 1, padding = "valid", dilation = 1) {
  space <- dim(x)[-c(1, length(dim(x)))]
  reach <- (size - 1) * dilation + 1
  counts <- if (padding == "same") ceiling(space / strides) else (space - reach) %/% strides + 1
  before <- pmax((counts - 1) * strides + reach - space, 0) %/% 2
  by_index(c(nrow(x), counts, channels), function(sample, ...) {
    place <- c(...)
    starts <- (place[seq_along(space)] - 1) * strides - before + 1
    taps <- Map(\(start, count, by) seq(start, by = by, length.out = count), starts, size, dilation)
    taps <- Map(\(taps, size) replace(taps, taps < 1 | taps > size, NA), taps, space)
    f(do.call(`[`, c(list(x, sample), taps, TRUE, drop = FALSE)), place[length(place)])
  })
}

plain_conv <- function(x, kernel, ...) {
  size <- head(dim(kernel), -2)
  width <- tail(dim(kernel), 2)
  filters <- matrix(kernel, ncol = width[2])
  groups <- tail(dim(x), 1) / width[1]
  by_window(x, size, width[2], ..., f = function(window, filter) {
    group <- matrix(window, ncol = groups)[, ceiling(filter / width[2] * groups)]
    sum(group * filters[, filter], na.rm = TRUE)
  })
}

series <- spread(-1, 1, c(3, 6, 2))
images <- spread(-1, 1, c(3, 5, 4, 2))
volumes <- spread(-1, 1, c(3, 4, 3, 3, 2))

test_that("convolutions are sums over their windows", {
  check <- function(x, shape, strides, padding, dilation, op = op_conv, plain = shape) {
    kernel <- spread(-1, 2, shape)
    as_grouped <- array_reshape(kernel, plain)
    expect_op(
      \(x) op(x, kernel, strides, padding, dilation_rate = dilation),
      \(x) plain_conv(x, as_grouped, strides, padding, dilation), x, toString(shape),
      gradient = identical(x, series)
    )
  }
  check(series, c(2, 2, 3), 1, "same", 3)
  check(series, c(3, 1, 4), 2, "valid", 1)
  check(images, c(3, 2, 2, 3), c(2, 1), "same", 1)
  check(volumes, c(2, 3, 2, 2, 2), 2, "same", 1)
  check(volumes, c(2, 1, 2, 2, 1), 1, "valid", 2)
  check(series, c(2, 2, 3), 4, "same", 1, op_depthwise_conv, c(2, 1, 6))
  check(images, c(3, 2, 2, 2), 1, "same", 2, op_depthwise_conv, c(3, 2, 1, 4))
})

test_that("a separable convolution is two, with the channels first or last", {
  depthwise <- spread(-1, 1, c(2, 2, 2, 1))
  pointwise <- spread(-1, 1, c(1, 1, 2, 3))
  expected <- plain_conv(plain_conv(images, array(depthwise, c(2, 2, 1, 2))), pointwise)
  expect_each_close(op_separable_conv(images, depthwise, pointwise), expected)
  first <- \(x) aperm(x, c(1, 4, 2, 3))
  expect_each_close(
    op_separable_conv(first(images), depthwise, pointwise, data_format = "channels_first"),
    first(expected)
  )
})

test_that("a transposed convolution is the adjoint of a convolution", {
  for (shape in list(c(3, 4, 2), c(3, 2, 4, 2))) {
    y <- if (length(shape) == 3) series else images
    kernel <- spread(-1, 1, shape)
    for (padding in c("valid", "same")) {
      spread_out <- op_conv_transpose(y, kernel, 2, padding)
      x <- spread(0, 1, dim(spread_out))
      expect_each_close(sum(spread_out * x), sum(y * plain_conv(x, kernel, 2, padding)), floor = 1)
    }
  }
  wider <- op_conv_transpose(series, spread(0, 1, c(3, 4, 2)), 2, output_padding = 1)
  expect_identical(dim(wider), c(3L, 14L, 4L))
})

test_that("a kernel gets its gradient", {
  loss <- function(x, conv) conv(series, array_reshape(x, c(2, 2, 2)))^2
  kernel <- spread(-1, 1, c(1, 8))
  traced <- \(x) op_conv(series, op_reshape(x[1, ], c(2, 2, 2)))^2
  expected <- finite_differences(\(x) loss(x, plain_conv), kernel)
  expect_each_close(slopes_of(traced, kernel), expected, tolerance = 1e-4)
})

test_that("pools leave the padding out", {
  for (x in list(series, images, volumes)) {
    size <- c(3, 2, 2)[seq_len(length(dim(x)) - 2)]
    pooled <- function(f, ...) {
      reduce <- \(window, k) f(matrix(window, ncol = 2)[, k], na.rm = TRUE)
      \(x) by_window(x, size, 2, reduce, ...)
    }
    expect_op(\(x) op_max_pool(x, size), pooled(max, size), x, "max", FALSE)
    expect_op(\(x) op_average_pool(x, size, 2, "same"), pooled(mean, 2, "same"), x, "mean", FALSE)
  }
})

test_that("an axis of space may be open", {
  kernel <- spread(-1, 1, c(3, 3, 1))
  expect_open_axis(\(x) op_max_pool(op_depthwise_conv(x, kernel, 2, "same"), 2))
  expect_open_axis(\(x) op_conv_transpose(op_conv(x, kernel), kernel, 2))
})

test_that("kernels and windows that don't suit are refused", {
  expect_refusal(op_conv(series, array(1, c(2, 3, 1))), "doesn't suit an input with 2 channels")
  expect_refusal(op_conv(series, diag(2)), "`kernel` must have 3 axes")
  expect_refusal(op_depthwise_conv(series, array(1, c(7, 2, 1))), "A window of 7 doesn't fit")
  expect_refusal(op_max_pool(series, c(2, 2)), "`pool_size`")
  expect_refusal(op_max_pool(series, 2, data_format = "first"), "`data_format`")
})
