x <- spread(-2, 2)

test_that("k_* functions agree with their op_* namesakes", {
  same <- function(names, ...) {
    for (name in names) {
      expect_identical(get(paste0("k_", name))(...), get(paste0("op_", name))(...), label = name)
    }
  }
  same(c(
    "abs", "cos", "exp", "log", "round", "sigmoid", "sign", "sin", "softplus", "softsign", "square",
    "tanh", "relu", "elu", "softmax", "zeros_like", "ones_like", "dtype", "stop_gradient"
  ), x)
  same(
    c("equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "maximum", "minimum"),
    1:3, 2
  )
  same(c("all", "any", "logsumexp", "max", "mean", "min", "prod", "std", "sum", "var"), x, 2, TRUE)
  same(c("zeros", "ones", "eye"), 2, dtype = "int32")
})

test_that("keras 2's own definitions hold", {
  expect_ops(x = x, list(
    sqrt = c(k_sqrt, \(x) sqrt(pmax(x, 0))),
    pow = c(\(x) k_pow(k_abs(x), 1.5), \(x) abs(x)^1.5),
    clip = c(\(x) k_clip(x, max_value = 1), \(x) pmin(x, 1)),
    relu = c(\(x) k_relu(x, 0.1, 1), \(x) pmin(pmax(x, 0.1 * x), 1)),
    hard_sigmoid = c(\(x) k_hard_sigmoid(2 * x), \(x) punif(2 * x, -2.5, 2.5)),
    l2_normalize = c(\(x) k_l2_normalize(x, 2), \(x) x / sqrt(rowSums(x^2))),
    switch = c(\(x) k_switch(k_sum(x, 2) > 0, \() x, -x), \(x) x * sign(rowSums(x)))
  ))
  expect_identical(c(k_argmax(x)), max.col(x) - 1L)
  expect_identical(c(k_argmin(x)), max.col(-x) - 1L)
  expect_identical(c(k_arange(3), k_arange(2, 8, 3)), c(0:2, 2L, 5L))
  expect_close(list(k_cumsum(x), k_cumprod(x)), list(apply(x, 2, cumsum), apply(x, 2, cumprod)))
  expect_identical(c(k_l2_normalize(c(0, 0))), c(0, 0))
  expect_each_close(slopes_of(\(x) k_clip(x, 0, 1), rbind(0:2)), rbind(c(1, 1, 0)))
  expect_each_close(in_layer(\(x) k_gradients(x^2, x)[[1]], x), 2 * x)
})

test_that("constants are float32, and filled row by row", {
  expect_identical(k_constant(1:4, shape = c(2, 2)), rbind(c(1, 2), c(3, 4)))
  expect_identical(k_constant(2, shape = c(1, 2)), rbind(c(2, 2)))
  expect_identical(c(k_eval(k_variable(1:2))), c(1, 2))
  expect_input_error(k_variable(1, constraint = abs), "`constraint`")
})

test_that("the phase is the model's unless it is given", {
  expect_identical(c(k_in_train_phase(1, 2, TRUE), k_in_test_phase(1, 2, TRUE)), c(1, 2))
  model <- keras_model_sequential(1) |>
    layer_dense(1, kernel_initializer = "zeros") |>
    layer_lambda(\(x) k_in_train_phase(x + 3, x + 2)) |>
    compile("sgd", "mse")
  expect_close(predict(model, matrix(0)), 2)
  expect_close(fit(model, matrix(0), 0, epochs = 1)$metrics$loss, 9)
})

test_that("draws are those of random_*", {
  expect_identical(k_random_normal(3, 1, 2, seed = 1), random_normal(3, 1, 2, seed = 1))
  expect_identical(k_truncated_normal(3, seed = 1), random_truncated_normal(3, seed = 1))
  expect_identical(k_random_uniform(3, 1, 9, "int32", 1), random_integer(3, 1, 9, seed = 1))
  expect_identical(k_dropout(x, 0.5, seed = 1), random_dropout(x, 0.5, seed = 1))
  ones <- k_random_binomial(1e4, 0.3, seed = 1)
  expect_setequal(ones, 0:1)
  expect_equal(mean(ones), 0.3, tolerance = 0.06)
})
