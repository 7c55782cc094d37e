# Each element must be near its own expected value, and the shapes and any NaN or Inf must agree.
expect_each_close <- function(object, expected, label = "the result", tolerance = 2e-5,
                              floor = 0.1) {
  shape_of <- function(x) dim(x) %||% length(x)
  same <- identical(shape_of(object), shape_of(expected)) && isTRUE(all(ifelse(
    is.finite(c(expected)),
    abs(c(object) - c(expected)) <= tolerance * pmax(abs(c(expected)), floor),
    ifelse(is.na(c(expected)), is.na(c(object)), c(object) == c(expected))
  )))
  shown <- function(x) paste(format_shape(shape_of(x)), listing(signif(c(x) + 0, 7), 24))
  testthat::expect(same, sprintf("%s is\n%s, not\n%s.", label, shown(object), shown(expected)))
}

in_layer <- function(f, x, ...) {
  predict(layer_lambda(keras_model_sequential(dim(x)[-1]), f), x, ...)
}

slopes_of <- function(f, x, ...) in_layer(function(x) gradients(f(x), x), x, ...)

finite_differences <- function(f, x, h = 1e-6) {
  slope <- function(i) sum(f(replace(x, i, x[i] + h)) - f(replace(x, i, x[i] - h))) / (2 * h)
  array(vapply(seq_along(x), slope, 0), dim(x))
}

# Holds `f` to `reference` on the array `x`: at once, in a layer over batches of two sizes, and in
# the gradient of a sum whose terms are weighted apart.
expect_op <- function(f, reference, x, label, gradient = TRUE) {
  expected <- reference(x)
  expect_each_close(f(x), expected, label)
  expect_each_close(in_layer(f, x, batch_size = nrow(x) - 1), expected, paste(label, "in a layer"))
  if (gradient) {
    weights <- array(2 + sin(seq_along(expected)), dim(expected))
    pair <- function(inputs) gradients(f(inputs[[1]]) * inputs[[2]], inputs[[1]])
    inputs <- list(keras_input(dim(x)[-1]), keras_input(dim(weights)[-1]))
    expect_each_close(
      predict(keras_model(inputs, layer_lambda(inputs, pair)), list(x, weights)),
      finite_differences(function(x) reference(x) * weights, x),
      paste("the gradient of", label), 1e-4, 1
    )
  }
}

# Each case is a function of tensors and its reference in base R.
expect_ops <- function(cases, x, gradient = TRUE) {
  for (name in names(cases)) expect_op(cases[[name]][[1]], cases[[name]][[2]], x, name, gradient)
}

# Numbers that keep clear of each other and of the places where functions bend.
spread <- function(from, to, dim = c(3, 4)) {
  array(from + (to - from) * ((seq_len(prod(dim)) * 0.6180339887) %% 1), dim)
}
