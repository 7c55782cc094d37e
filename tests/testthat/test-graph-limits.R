round_trip <- function(x) unserialize(serialize(x, NULL))

test_that("a graph of 5,000 nodes can be stored, printed and trained", {
  input <- keras_input(2)
  x <- total <- input
  # A long chain, beside a long chain of sums that reads it.
  for (i in 1:2500) {
    x <- layer_rescaling(x, 1)
    total <- total + x
  }
  expect_identical(dim(round_trip(total)), c(NA, 2L))
  model <- keras_model(input, layer_dense(total, 1)) |> compile(optimizer_adam(), "mse")
  expect_length(format(model), 5009)
  fit(model, diag(2), 1:2)
  expect_identical(predict(round_trip(model), diag(2)), predict(model, diag(2)))
  expect_identical(dim(round_trip(get_layer(model, index = -1))$output), c(NA, 1L))
})

test_that("layers get the same weights whether they are added singly or built together", {
  shared <- function() layer_dense(units = 2)
  stack <- function(input_shape, between = identity) {
    set.seed(1)
    twice <- shared()
    model <- keras_model_sequential(input_shape) |> twice() |> layer_dropout(0.1) |> twice()
    inner <- keras_model_sequential(2, layers = list(shared(), shared()))
    pop_layer(layer_dense(inner(model), 7))
    model <- layer_dense(between(model), 3)
    predict(model, diag(2))
    model
  }
  expect_same_weights(stack(2), stack(NULL))
  expect_same_weights(stack(2, round_trip), stack(NULL))
})

test_that("adding a layer does not visit the earlier ones", {
  model <- keras_model_sequential(2) |> layer_dense(2) |> layer_dense(2) |> layer_dense(2)
  first <- state_of(get_layer(model, index = 1))
  rm("name", "kind", envir = first)
  for (field in c("name", "kind")) makeActiveBinding(field, function() stop("Visited."), first)
  expect_identical(layer_dense(model, 5)$output_shape, c(NA, 5L))
})

test_that("models nest as deep as the manual says, and no deeper", {
  model <- keras_model_sequential(2) |> layer_dense(2)
  wrap <- function(model) keras_model_sequential(2, layers = list(model))
  for (i in seq_len(max_nesting)) model <- wrap(model)
  fit(compile(model, "sgd", "mse"), diag(2), diag(2))
  expect_same_weights(load_model(save_model(round_trip(model))), model)
  expect_match(format(model, expand_nested = TRUE), "dense", all = FALSE)
  expect_input_error(wrap(model), "nested [0-9]+ deep")
  input <- keras_input(2)
  expect_input_error(keras_model(input, model(input)), "nested [0-9]+ deep")
})

test_that("a graph that doubles with each level is refused before it is written out", {
  model <- keras_model_sequential(2) |> layer_dense(2)
  expect_input_error(
    for (i in 1:40) model <- keras_model_sequential(2, layers = list(model, model)),
    "100,000 calls"
  )
})
