# An array whose element at the indices (i, j, ...) is `f(i, j, ...)`.
by_index <- function(dim, f) {
  places <- arrayInd(seq_len(prod(dim)), dim)
  array(apply(places, 1, function(place) do.call(f, as.list(place))), dim)
}

# Applies `f` to each line along the last of three axes.
by_line <- function(x, f) {
  y <- apply(x, 1:2, f)
  if (length(dim(y)) == 3) aperm(y, c(2, 3, 1)) else y
}

# A layer that is traced for an open second axis must do what `f` does at once, for any length.
expect_open_axis <- function(f, width = 3, lengths = c(4, 7)) {
  model <- layer_lambda(keras_model_sequential(c(NA, width)), f)
  for (steps in lengths) {
    x <- spread(-1, 1, c(2, steps, width)) # nolint: object_usage_linter.
    expect_each_close(predict(model, x), f(x), deparse1(body(f))) # nolint: object_usage_linter.
  }
}

expect_refusal <- function(code, message) {
  testthat::expect_error(code, message, fixed = TRUE, class = "minnow_input_error")
}
