set.seed(1)

test_that("a kind without an entry is named and shown as itself, and runs as its program", {
  layer <- make_layer(NULL, "unheard_of", list(axis = -1, program = list()), list())
  expect_match(layer$name, "^unheard_of")
  expect_match(format(layer), "^<unheard_of layer")
  expect_identical(layer_spec(state_of(layer))$kind, "program")
  expect_identical(layer_spec(state_of(layer_dense(units = 1)))$kind, "dense")
  expect_false(makes_mask(state_of(layer)))
  expect_identical(activation_of(state_of(layer)), "unknown")
  expect_input_error(adapt(layer, 1:3), "must be a `layer_normalization")
  expect_file_error(layer_to_keras(state_of(layer)), "Keras has no layer like 'unheard_of")
})

test_that("an exported function is enough to give its kind a class in Keras", {
  expect_null(layer_type("batch_normalization")$keras)
  expect_identical(keras_class("batch_normalization"), "BatchNormalization")
  layer <- layer_from_keras("BatchNormalization", list(name = "a", momentum = 0.5))
  expect_identical(layer$config$momentum, 0.5)
  layer$config$program <- list()
  expect_false("program" %in% names(layer_to_keras(layer)$config))
})

test_that("an entry can't have a field that no code reads", {
  expect_error(define_layer("unheard_of", colour = "red"), "unused argument")
  expect_identical(layer_type("unheard_of"), default_layer_type)
})

test_that("a second entry for a kind does not replace the first", {
  expect_error(define_layer("flatten"), "defined twice")
  for (reshape in list(layer_flatten, function(model) layer_reshape(model, 2))) {
    model <- keras_model_sequential(2) |> reshape() |> layer_embedding(3, 1)
    expect_identical(token_count(state_of(model), 1), 3)
  }
})
