# Extracted from test-parsnip.R:27

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "minnow", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
spec_of <- function(mode, ...) parsnip::set_engine(parsnip::mlp(mode, ...), "minnow")

# test -------------------------------------------------------------------------
settings <- list(
    hidden_units = 5, penalty = 0.01, epochs = 7, activation = "tanh", learn_rate = 0.1
  )
spec <- do.call(parsnip::mlp, c("regression", settings)) |>
    parsnip::set_engine("minnow", batch_size = 8)
weights <- rep(1:2, 16)
set.seed(1)
fitted <- fit(spec, mpg ~ ., mtcars, case_weights = parsnip::importance_weights(weights))
set.seed(1)
direct <- do.call(
    minnow_mlp, c(list(mtcars[-1], mtcars$mpg, weights = weights, batch_size = 8), settings)
  )
expect_identical(predict(fitted, mtcars)$.pred, c(predict(direct, mtcars)))
