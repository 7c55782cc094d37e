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
