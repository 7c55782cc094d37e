sequence_model <- function(input_shape) {
  set.seed(1)
  keras_model_sequential(input_shape) |>
    layer_gru(3, return_sequences = TRUE) |>
    layer_dense(1) |>
    compile("adam", "mse")
}

test_that("an open axis takes any length, and changes no result", {
  x <- noise(6, 4, 2)
  y <- noise(6, 4, 1)
  fixed <- sequence_model(c(4, 2))
  fit(fixed, x, y)
  for (input_shape in list(shape(NA, 2), list(NULL, 2), NULL)) {
    model <- sequence_model(input_shape)
    history <- fit(model, x, y, validation_data = list(x[, 1:3, ], y[, 1:3, ]))
    expect_same_weights(model, fixed)
    model <- load_model(save_model(model))
    expect_identical(model$output_shape, c(NA, NA, 1L))
    expect_close(predict(model, x[, 1:3, ]), predict(fixed, x)[, 1:3, ])
    expect_close(history$metrics$val_loss, evaluate(model, x[, 1:3, ], y[, 1:3, ])$loss)
  }
  expect_input_error(predict(fixed, x[, 1:3, ]), "needs \\(4, 2\\)")
  expect_input_error(predict(model, noise(1, 4, 3)), "needs \\(NA, 2\\)")
  expect_input_error(fit(model, x, y[, 1:3, ]), "needs \\(4, 1\\)")
})

test_that("a generator's batches can differ in length, unless they must form one array", {
  steps <- 0
  generator <- function() {
    steps <<- steps + 1
    list(array(1, c(2, steps, 2)), array(0, c(2, steps, 1)))
  }
  model <- sequence_model(NULL)
  expect_length(fit(model, generator, steps_per_epoch = 30)$epochs, 1)
  expect_input_error(predict(model, generator, steps = 2), "size of the first")
})

test_that("a model with open axes can be nested where they are known", {
  base <- layer_max_pooling_2d(layer_conv_2d(keras_model_sequential(c(NA, NA, 1)), 2, 3))
  model <- layer_dense(layer_flatten(base(keras_model_sequential(c(8, 6, 1)))), 1)
  expect_equal(nrow(get_weights(model)[[3]]), 3 * 2 * 2)
  expect_equal(dim(predict(base, noise(1, 12, 4, 1))), c(1, 5, 1, 2))
})

test_that("what needs a length says so", {
  expect_input_error(layer_dense(layer_flatten(keras_input(c(NA, 2))), 1), "open axis")
  expect_input_error(memory_plan(sequence_model(c(NA, 2))), "open axis")
  expect_input_error(shape(NA, 0), "whole numbers")
})

test_that("shape() splices the shapes of tensors and arrays", {
  expect_identical(shape(2, keras_input(c(NA, 5)), list(NULL, -1), ), c(2, NA, NA, 5, NA, NA))
  expect_identical(shape(op_ones(c(4, 1)), op_ones(3), !!!list(7)), c(4, 1, 3, 7))
  model <- keras_model_sequential(c(2, 3)) |> layer_lambda(function(x) {
    c(rows, steps, width) %<-% shape(x)
    op_reshape(op_reshape(x, shape(x, 1)), shape(rows, steps * width))
  })
  expect_identical(dim(predict(model, array(0, c(5, 2, 3)))), c(5L, 6L))
})
