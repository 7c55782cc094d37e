set.seed(1)

test_that("what needs values is an error with the user's call and what to use", {
  x <- noise(2, 3)
  expect_input_error(
    in_lambda(\(x) if (sum(x) > 0) x else -x, x), "`if \\(sum\\(x\\) > 0\\)`.*op_where"
  )
  expect_input_error(in_lambda(\(x) x + (x[1, 1] > 0 && TRUE), x), "Use `&`")
  expect_input_error(
    in_lambda(\(x) 2 * ifelse(x > 0, x, 0), x), "`ifelse\\(x > 0, x, 0\\)`.*op_where"
  )
  expect_input_error(in_lambda(\(x) op_exp(pmax(x, 0)), x), "`pmax\\(x, 0\\)`.*op_maximum")
  expect_input_error(in_lambda(\(x) if (isTRUE(all(x > 0))) x else -x, x), "`isTRUE.*op_where")
  expect_input_error(in_lambda(\(x) x / rowSums(x), x), "op_sum\\(x, axis = -1\\)")
  expect_input_error(in_lambda(\(x) x / sd(x), x), "op_std")
  expect_input_error(in_lambda(\(x) cbind(x, x), x), "op_concatenate")
  expect_input_error(in_lambda(\(x) besselI(x, 1), x), "`besselI\\(x, 1\\)`.*op_\\*")
  expect_input_error(in_lambda(\(x) x / nrow(x), x), "`x/nrow\\(x\\)`.*op_shape")
  expect_input_error(in_lambda(\(x) x * seq_along(x), x), "op_arange")
  expect_input_error(in_lambda(\(x) op_fft(x), x), "op_fft")
  expect_input_error(in_lambda(\(x) "text", x), "must give a tensor")
})

test_that("a shape that does not fit is reported with the call, also within a helper", {
  helper <- function(z) z + c(1, 2)
  expect_input_error(
    in_lambda(\(x) 2 * helper(x), noise(2, 3)), "`z \\+ c\\(1, 2\\)`.*\\(NA, 3\\) and \\(2\\)"
  )
  expect_null(the$trace)
})

test_that("a column of the batch that meets a vector of it is pointed out, unless it was made so", {
  x <- noise(3, 1)
  expect_warning(in_lambda(\(x) op_sum(x - x[, 1], -1), x), "pairs every row")
  expect_close(
    expect_silent(in_lambda(\(x) op_sum(op_expand_dims(x[, 1], -1) >= x[, 1], -1), x)), rank(x)
  )
})

test_that("a draw from R's generator warns, and random_normal() is new in each batch and call", {
  expect_warning(in_lambda(\(x) x + rnorm(1), noise(2, 1)), "random_normal")
  model <- expect_silent(
    layer_lambda(keras_model_sequential(1), \(x) random_normal(shape(shape(x)[[1]], 1)))
  )
  draws <- c(predict(model, numeric(64)), predict(model, 0), predict(model, 0))
  expect_identical(anyDuplicated(draws), 0L)
  again <- replicate(2, withr::with_seed(1, predict(model, 0)))
  expect_identical(again[1], again[2])
})

test_that("variables are read when a function is handed over, and it is called once", {
  calls <- 0
  models <- list()
  for (k in 1:2) {
    times_k <- function(x) x * k
    models[[k]] <- layer_lambda(keras_model_sequential(), function(x) {
      calls <<- calls + 1
      times_k(x)
    })
  }
  for (size in 1:2) expect_equal(vapply(models, \(m) predict(m, matrix(3, size))[1], 0), c(3, 6))
  expect_identical(calls, 2)
})

test_that("tensors from elsewhere are refused", {
  outside <- keras_input(2)
  expect_input_error(in_lambda(\(x) x + outside, noise(1, 2)), "not among its arguments")
  kept <- NULL
  in_lambda(\(x) kept <<- x, noise(1, 2))
  expect_input_error(in_lambda(\(x) x + kept, noise(1, 2)), "earlier call")
})

test_that("a size that is bounded still follows the batch", {
  top_mean <- \(x) 0 * x + mean(op_top_k(x[, 1], op_minimum(op_shape(x)[[1]], 3L))[[1]])
  expect_close(in_lambda(top_mean, cbind(1:5))[1], 4)
  expect_close(in_lambda(top_mean, cbind(1:2))[1], 1.5)
})
