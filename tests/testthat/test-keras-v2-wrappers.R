test_that("a wrapper calls its layer, and a loss from build() counts in both phases", {
  gated <- R6::R6Class("Gated", inherit = KerasWrapper, public = list(
    initialize = function(start) self$start <- start,
    build = function(input_shape) {
      super$build(input_shape)
      self$gain <- super$add_weight(shape = 1, initializer = initializer_constant(self$start))
      super$add_loss(k_square(self$gain))
    },
    call = function(x, mask = NULL, training = FALSE) self$gain * super$call(x)
  ), lock_objects = FALSE)
  inner <- layer_dense(units = 2, kernel_initializer = "identity")
  model <- keras_model_sequential()
  create_wrapper(gated, model, list(layer = inner, start = 3, input_shape = 2))
  compile(model, optimizer_sgd(0.1), "mse")
  expect_equal(predict(model, diag(2), verbose = 0), 3 * diag(2))
  expect_equal(evaluate(model, diag(2), 3 * diag(2), verbose = 0)$loss, 9)
  fit(model, diag(2), 3 * diag(2), epochs = 1, verbose = 0)
  expect_equal(c(get_weights(model)[[1]]), 3 - 0.1 * 6, tolerance = 1e-6)
  expect_input_error(create_wrapper(gated, args = list(start = 1)), "args\\$layer")
})
