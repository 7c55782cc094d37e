set.seed(1)

test_that("a file's layers connect in whatever order it lists them, but not in a cycle", {
  shared <- layer_dense(units = 2)
  input <- keras_input(2)
  output <- input
  for (i in 1:3) output <- layer_activation(shared(output), "tanh")
  model <- keras_model(input, output)
  config <- from_json(to_json(to_keras(state_of(model))))
  config$config$layers <- rev(config$config$layers)
  again <- handle_of(from_keras(config))
  set_weights(again, get_weights(model))
  expect_identical(predict(again, diag(2)), predict(model, diag(2)))

  place <- which(vapply(config$config$layers, `[[`, "", "name") == shared$name)
  calls <- config$config$layers[[place]]$inbound_nodes
  config$config$layers[[place]]$inbound_nodes <- rev(calls)
  expect_error(from_keras(config), "do not connect")
})

test_that("Keras 2's own spellings of a layer's settings are read", {
  flip <- layer_from_keras("RandomFlip", list(mode = "vertical", rng_type = "legacy_stateful"))
  expect_identical(flip$config$mode, "vertical")
  leaky <- layer_from_keras("LeakyReLU", list(alpha = 0.25))
  expect_close(handle_of(leaky)(rbind(c(-4, 1))), c(-1, 1))
  cut <- layer_from_keras("ThresholdedReLU", list(theta = 2))
  expect_close(handle_of(cut)(rbind(c(1, 3))), c(0, 3))
  unused <- list(kernel_size = 3, groups = 1, kernel_initializer = "ones")
  expect_identical(layer_from_keras("DepthwiseConv2D", unused)$config$kernel_size, c(3, 3))
})
