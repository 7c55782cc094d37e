many_x <- matrix(sin(1:240), 60)
many_y <- many_x[, 1] - many_x[, 2] + cos(1:60) / 10

# Differs in everything with `i`.
varied_model <- function(i) {
  set.seed(i)
  model <- keras_model_sequential(if (i %% 2 == 0) 4)
  for (depth in 0:(i %% 3)) {
    layer_dense(
      model, 2 + 3 * i, activation = c("relu", "tanh")[i %% 2 + 1], name = paste0("d", depth)
    )
  }
  if (i %% 2 == 1) layer_dropout(model, 0.2)
  optimizer <- list(optimizer_adam, optimizer_rmsprop, optimizer_sgd)[[i %% 3 + 1]](0.003 * i)
  compile(layer_dense(model, 1), optimizer, c("mse", "huber")[i %% 2 + 1], "mae")
}

build_regressor <- function(units = 4, rate = 0.02) {
  keras_model_sequential() |>
    layer_dense(units, activation = "tanh") |>
    layer_dropout(0.1) |>
    layer_dense(1) |>
    compile(optimizer_adam(rate), "mse", "mae")
}

# Its first weights are always the same, so a trial can be done again by hand.
build_fixed <- function() {
  keras_model_sequential() |>
    layer_dense(1, kernel_initializer = "zeros") |>
    compile(optimizer_adam(0.05), "mse")
}

small_search <- function(..., build = build_regressor, x = many_x, folds = 3,
                         grid = list(units = c(2, 5), rate = c(0.001, 0.05)), seed = 1) {
  set.seed(seed)
  grid_search(build, grid, x, many_y, folds, epochs = 3, ...)
}

expect_same_search <- function(a, b) {
  testthat::expect_identical(a$results, b$results)
  expect_same_weights(a$best_model, b$best_model)
}

expect_same_training <- function(a, b) {
  expect_same_weights(a, b)
  testthat::expect_identical(untimed(get_history(a)), untimed(get_history(b)))
  testthat::expect_identical(a$optimizer, b$optimizer)
  # One more step shows that the optimizer's state came back too.
  fit(a, many_x, many_y)
  fit(b, many_x, many_y)
  expect_same_weights(a, b)
}
