set.seed(1)

test_that("a step normalises the kernel, and then takes the gradient at the result", {
  model <- keras_model_sequential(3) |>
    layer_spectral_normalization(layer_dense(units = 2, use_bias = FALSE), 12) |>
    compile(optimizer_sgd(0.1), "mse")
  kernel <- cbind(c(4, 1, 2), c(1, 1, 0))
  set_weights(model, list(rbind(c(1, 1)), kernel))
  expect_close(predict(model, diag(3)), kernel)
  fit(model, diag(3), matrix(0, 3, 2))
  parts <- svd(kernel)
  expect_close(get_weights(model), c(abs(parts$v[, 1]), kernel / parts$d[1] * (1 - 0.1 / 3)))
  path <- withr::local_tempfile(fileext = ".weights.h5")
  save_model_weights(model, path)
  expect_identical(get_weights(load_model_weights(clone_model(model), path)), get_weights(model))
  expect_identical(get_weights(load_model(save_model(model))), get_weights(model))
  expect_input_error(layer_spectral_normalization(keras_input(2), layer_identity()), "no kernel")
})
