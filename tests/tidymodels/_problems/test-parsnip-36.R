# Extracted from test-parsnip.R:36

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "minnow", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
spec_of <- function(mode, ...) parsnip::set_engine(parsnip::mlp(mode, ...), "minnow")

# test -------------------------------------------------------------------------
set.seed(1)
flowers <- transform(iris, wide = factor(Sepal.Width > 3))
fitted <- unserialize(serialize(fit(spec_of("classification"), Species ~ ., flowers), NULL))
