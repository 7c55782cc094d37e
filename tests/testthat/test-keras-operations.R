graphs <- jsonlite::read_json(test_path("fixtures", "keras-operations.json"))

for (name in names(graphs)) {
  test_that(paste("a graph of Keras's with", name, "gives its outputs, and can be stored"), {
    graph <- graphs[[name]]
    model <- handle_of(model_from_keras(graph$model))
    set_weights(model, lapply(graph$weights, as_array))
    got <- predict(model, as_array(graph$x))
    expect_equal(got, as_array(graph$y), tolerance = 1e-5)
    expect_identical(predict(load_model(save_model(model)), as_array(graph$x)), got)
  })
}

test_that("an operation keeps its name, and one that can't be loaded is named", {
  described <- graphs$einsum$model
  names <- vapply(described$config$layers, `[[`, "", "name")
  expect_identical(vapply(from_keras(described)$layers, `[[`, "", "name"), names)
  described$config$layers[[2]]$class_name <- "Argsort"
  expect_error(from_keras(described), "'tanh' is the operation `argsort`")
})

test_that("Keras 2's operations take constants and tensors on either side", {
  operation <- function(name, fn, node) {
    config <- list(name = name, trainable = TRUE, `function` = fn)
    list(class_name = "TFOpLambda", name = name, config = config, inbound_nodes = list(node))
  }
  from <- function(layer, ...) list(layer, 0, 0, list(...))
  input <- list(name = "x", batch_input_shape = list(NULL, 2))
  layers <- list(
    list(class_name = "InputLayer", name = "x", config = input, inbound_nodes = list()),
    operation("a", "math.truediv", from("x", y = list(2, 4), name = NULL)),
    operation("b", "math.subtract", list("_CONSTANT_VALUE", -1, 1, list(y = list("a", 0, 0)))),
    operation("c", "concat", list(from("b", axis = 1), from("x", axis = 1))),
    operation("d", "math.reduce_sum", from("c", axis = 1, keepdims = TRUE)),
    operation("e", "__operators__.add", from("d", y = list("b", 0, 0)))
  )
  ends <- list(input_layers = list(list("x", 0, 0)), output_layers = list(list("e", 0, 0)))
  config <- c(list(name = "model", layers = layers), ends)
  model <- handle_of(model_from_keras(list(class_name = "Functional", config = config)))
  expect_equal(predict(model, rbind(c(4, 12))), rbind(c(12, 11)))
})
