test_that("inputs, outputs and targets are matched by name or by position", {
  set.seed(1)
  model <- branching_model()
  data <- branching_data()
  results <- evaluate(model, data$x, data$y)
  expect_named(results, c("loss", "size_loss", "kind_loss", "size_mae", "kind_accuracy"))
  expect_identical(evaluate(model, rev(data$x), rev(data$y)), results)
  expect_identical(evaluate(model, unname(data$x), unname(data$y)), results)
  penalty <- 0.01 * sum(get_weights(get_layer(model, "shared"))[[1]]^2)
  expect_close(results$loss, results$size_loss + 0.5 * results$kind_loss + penalty)
  expect_named(predict(model, data$x), c("size", "kind"))
  expect_input_error(predict(model, data$x$left), "has 1 part, but the model has 2 inputs")
  expect_input_error(predict(model, list(left = 1, up = 2)), "no part named \"right\"")
})

test_that("a nested model shares its weights with the outer one", {
  set.seed(1)
  encoder <- keras_model_sequential(4) |> layer_dense(2)
  input <- keras_input(4)
  outer <- keras_model(input, layer_add(encoder(input), encoder(input))) |> compile("sgd", "mse")
  x <- noise(6, 4)
  before <- predict(encoder, x)
  fit(outer, x, noise(6, 2))
  expect_false(identical(predict(encoder, x), before))
  expect_close(predict(outer, x), 2 * predict(encoder, x))
  expect_length(get_weights(outer), 2)
  expect_input_error(encoder(keras_input(5)), "takes samples of shape \\(4\\), not \\(5\\)")
})

test_that("a nested model can have several inputs and outputs", {
  a <- keras_input(1)
  b <- keras_input(2)
  swap <- keras_model(list(a, b), list(b, a))
  inputs <- list(keras_input(1), keras_input(2))
  model <- keras_model(inputs, layer_concatenate(swap(inputs)))
  expect_identical(predict(model, list(1, c(2, 3))), matrix(c(2, 3, 1), 1))
})

test_that("layers are listed farthest from the outputs first, as in Keras", {
  a <- keras_input(2, name = "a")
  b <- keras_input(2, name = "b")
  short <- layer_dense(a, 2, name = "short")
  long <- b |> layer_dense(2, name = "long_1") |> layer_dense(2, name = "long_2")
  model <- keras_model(list(a, b), layer_add(short, long, name = "sum"))
  expect_identical(
    vapply(model$layers, \(layer) layer$name, ""), c("b", "a", "long_1", "short", "long_2", "sum")
  )
})

test_that("a part of a trained model makes another", {
  model <- regressor()
  x <- noise(4, 3)
  hidden <- keras_model(model$input, model$layers[[1]]$output)
  expect_identical(model$layers[[2]](predict(hidden, x)), predict(model, x))
})

test_that("a very deep graph works, and can be stored", {
  input <- h <- keras_input(1)
  for (i in 1:300) h <- layer_activation(h, "relu")
  expect_identical(predict(copy_model(keras_model(input, h)), 2), matrix(2))
})

test_that("broken graphs are refused", {
  a <- keras_input(2, name = "a")
  b <- keras_input(3, name = "b")
  expect_input_error(keras_model(a, layer_concatenate(a, b)), "input 'b', which is not in")
  expect_input_error(keras_model(layer_dense(a, 1), a), "straight from")
  expect_input_error(keras_model(list(a, a), a), "twice")
  expect_input_error(keras_model(a), "`outputs` must be a tensor")
  expect_input_error(layer_dense(keras_model(a, a), 1), "sequential model only")
  shared <- layer_dense(units = 1)
  shared(a)
  expect_input_error(shared(b), "was built for samples of shape \\(2\\)")
})
