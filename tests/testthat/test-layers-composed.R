set.seed(1)

test_that("a shared layer takes other sizes, also after it has been stored", {
  shared <- layer_depthwise_conv_1d(kernel_size = 3, strides = 2, padding = "same")
  a <- keras_input(c(4, 2))
  stored <- unserialize(serialize(keras_model(a, shared(a)), NULL))
  b <- keras_input(c(7, 2))
  for (layer in list(shared, stored$layers[[2]])) {
    model <- keras_model(list(a, b), list(layer(a), layer(b)))
    x <- list(noise(2, 4, 2), noise(2, 7, 2))
    wanted <- lapply(x, function(one) op_depthwise_conv(one, get_weights(layer)[[1]], 2, "same"))
    expect_close(predict(model, x), wanted)
    expect_close(predict(load_model(save_model(model)), x), wanted)
    expect_input_error(layer(keras_input(c(4, 3))), "was built for samples of shape \\(4, 2\\)")
  }
})

test_that("a layer takes another number of axes if it computes the same for them", {
  elu <- layer_activation_elu(alpha = 2)
  expect_close(elu(rbind(c(-1, 1))), c(2 * expm1(-1), 1))
  expect_close(elu(array(-1, c(1, 1, 1))), 2 * expm1(-1))
  repeated <- layer_repeat_vector(n = 2)
  repeated(keras_input(3))
  expect_input_error(repeated(keras_input(c(3, 2))), "must have 1 axis")
})

test_that("a layer that the engine ran at first can broadcast later", {
  add <- layer_add()
  a <- keras_input(c(2, 3))
  b <- keras_input(c(1, 3))
  model <- keras_model(list(a, b), add(list(add(list(a, a)), b)))
  x <- list(noise(2, 2, 3), noise(2, 1, 3))
  expect_close(predict(model, x), 2 * x[[1]] + x[[2]][, c(1, 1), ])
})

test_that("each weight has the initializer, regularizer and constraint of its own arguments", {
  model <- keras_model_sequential(c(1, 1)) |>
    layer_separable_conv_1d(
      1, 1, use_bias = FALSE, depthwise_initializer = initializer_constant(2),
      pointwise_initializer = initializer_constant(3), depthwise_regularizer = regularizer_l2(0.5),
      pointwise_regularizer = function(w) sum(w^3), pointwise_constraint = constraint_maxnorm(1)
    ) |>
    compile(optimizer_sgd(0.01), "mse")
  zero <- array(0, c(1, 1, 1))
  expect_close(evaluate(model, zero, zero)$loss, 0.5 * 2^2 + 3^3)
  fit(model, zero, zero)
  expect_close(get_weights(model), c(2 - 0.01 * 2, 1))
})

test_that("within a layer of the user's own, it trains and is stored", {
  block <- Layer(
    "Block",
    initialize = function() self$inner <- layer_depthwise_conv_1d(kernel_size = 2),
    call = function(x) layer_add(layer_multiply(self$inner(x), x[, -1, drop = FALSE]), x[, 2:3, ])
  )
  x <- noise(4, 3, 2)
  model <- compile(block(keras_model_sequential(c(3, 2))), "sgd", "mse")
  before <- get_weights(model)
  fit(model, x, noise(4, 2, 2))
  expect_true(all(unlist(get_weights(model)) != unlist(before)))
  expect_identical(predict(load_model(save_model(model)), x), predict(model, x))
})

test_that("samples that a layer can't take are refused with its name", {
  images <- keras_input(c(4, 4, 3))
  expect_input_error(layer_conv_3d(images, 1, 1, name = "a"), "'a' takes samples of shape \\(depth")
  expect_input_error(layer_depthwise_conv_2d(images, 5, name = "a"), "'a' can't take.*window of 5")
  expect_input_error(layer_conv_2d(images, 2, 1, groups = 2), "does not divide 3 channels")
  expect_input_error(layer_conv_2d(images, 2, 1, groups = 3), "multiple of `groups`")
  expect_input_error(layer_group_normalization(images), "`groups` = 32 does not divide")
  expect_input_error(layer_rms_normalization(images, 1), "which is the batch")
  expect_input_error(layer_cropping_2d(images, 2), "leaves nothing")
  expect_input_error(layer_cropping_3d(cropping = 1:2), "one or three numbers")
  expect_input_error(layer_permute(images, c(1, 1, 2)), "from 1 to 3 in some order")
  expect_input_error(layer_identity(list(images, images)), "takes one input, not 2")
  expect_input_error(layer_activation_parametric_relu(keras_input(c(NA, 2))), "an open axis")
  expect_input_error(layer_activation_parametric_relu(images, shared_axes = 4), "within a sample")
  expect_input_error(layer_einsum_dense(images, "ab,bc->ac", 2), "number of axes than the input")
  expect_input_error(layer_einsum_dense(equation = "ab->a", output_shape = 2), "`equation` must")
  expect_input_error(layer_subtract(images, images, images), "two tensors, not 3")
  expect_input_error(layer_separable_conv_2d(images, 2), "`kernel_size` is missing")
})

test_that("a dot product counts axes as keras 2 did where nothing else suits", {
  a <- noise(2, 3, 4)
  b <- noise(2, 5, 4)
  expect_close(layer_dot(list(a, b), c(2, 2))[1, , ], tcrossprod(a[1, , ], b[1, , ]))
  expect_close(layer_dot(a, a, axes = 2)[1, , ], crossprod(a[1, , ]))
  expect_close(layer_dot(a[, 1, ], b[, 1, ], axes = 1), rowSums(a[, 1, ] * b[, 1, ]))
  expect_input_error(layer_dot(a, b, axes = c(3, 2)), "no common length")
  expect_input_error(layer_dot(a, b), "`axes` is missing")
})
