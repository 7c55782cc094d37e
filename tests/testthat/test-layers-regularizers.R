set.seed(1)

test_that("penalties add to the loss", {
  loss_with <- function(...) {
    model <- keras_model_sequential(1) |>
      layer_dense(1, kernel_initializer = initializer_constant(-2), ...) |>
      compile("sgd", "mse")
    evaluate(model, c(1, 3), c(-2, -6))$loss
  }
  expect_close(loss_with(kernel_regularizer = "l1"), 0.02)
  expect_close(loss_with(kernel_regularizer = regularizer_l1_l2(1, 10)), 42)
  expect_close(loss_with(activity_regularizer = regularizer_l2(1)), (4 + 36) / 2)
  expect_input_error(regularizer_l2(-1), "`l2` must be a number that is at least 0")
})
