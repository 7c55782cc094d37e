test_that("a layer is made again from its settings, which can change", {
  layer <- layer_conv_2d(filters = 2, kernel_size = 3, activation = "relu", name = "a")
  config <- get_config(layer)
  expect_identical(config_of(from_config(config)), config_of(layer))
  config$filters <- 5
  expect_identical(dim(from_config(config)(keras_input(c(4, 4, 1)))), c(NA, 2L, 2L, 5L))
  expect_input_error(from_config(list(units = 1)), "the result of `get_config")
})

test_that("what is written in R is kept, or the change is refused", {
  config <- get_config(layer_lambda(f = function(x) 2 * x))
  expect_identical(from_config(config)(diag(2)), 2 * diag(2))
  config$name <- "b"
  expect_input_error(from_config(config), "can't be changed")
})

layer_times <- Layer(
  "Times",
  initialize = function(factor) self$factor <- factor, call = function(x) self$factor * x
)

test_that("a Layer() is made by its class, which Keras's descriptions can name", {
  config <- get_config(layer_times(factor = 2))
  config$factor <- 3
  expect_identical(from_config(config)(diag(2)), 3 * diag(2))
  described <- list(class_name = "Mine>Times", config = list(factor = 4))
  expect_input_error(deserialize_keras_object(described), "minnow does not have")
  expect_identical(deserialize_keras_object(described, layer_times)$factor, 4)
  expect_length(get_custom_objects(), 0)
  withr::defer(set_custom_objects())
  register_keras_serializable(layer_times, package = "Mine")
  expect_identical(serialize_keras_object(layer_times(factor = 1))$registered_name, "Mine>Times")
  expect_identical(deserialize_keras_object(described)$factor, 4)
})

test_that("the parts of a model go to Keras's descriptions and back", {
  schedule <- learning_rate_schedule_exponential_decay(0.5, 2, 0.25)
  expect_identical(schedule(0:2), c(0.5, 0.25, 0.125))
  parts <- list(
    regularizer_l1(0.5), optimizer_lion(schedule, 0.5), schedule, loss_huber(delta = 2),
    metric_precision(thresholds = 0.25), initializer_constant(3), 7
  )
  again <- deserialize_keras_object(serialize_keras_object(parts))
  expect_identical(lapply(again, fields_in), lapply(parts, fields_in))
  expect_identical(loss_huber(delta = 2)$get_config()$delta, 2)
  config <- optimizer_adam()$get_config()
  config$beta_1 <- 0.5
  expect_identical(from_config(config), optimizer_adam(beta_1 = 0.5))
})

test_that("a model comes back from its settings and from JSON, with fresh weights", {
  model <- keras_model_sequential(3) |> layer_dense(2, name = "a") |> layer_times(factor = 2)
  path <- withr::local_tempfile()
  save_model_config(model, path)
  copies <- list(from_config(get_config(model)), load_model_config(path))
  for (copy in copies) {
    expect_false(identical(get_weights(copy), get_weights(model)))
    set_weights(copy, get_weights(model))
    expect_identical(predict(copy, diag(3)), predict(model, diag(3)))
  }
  expect_identical(count_params(model_from_yaml(model_to_yaml(branching_model()))),
                   count_params(branching_model()))
  expect_input_error(model_from_json("{"), "not a model's description")
  expect_input_error(model_from_json("{}"), "`class_name`")
})

test_that("a change to Keras's part of a description is honoured", {
  model <- keras_model_sequential(3) |> layer_dense(2)
  json <- sub("\"units\":2", "\"units\":5", model_to_json(model))
  expect_identical(dim(predict(model_from_json(json), diag(3))), c(3L, 5L))
  config <- get_config(model)
  config$layers[[2]]$config$units <- 4
  expect_identical(count_params(from_config(config)), 16)
})

test_that("clone_model() can replace layers, add to them, and take new inputs", {
  input <- keras_input(2)
  shared <- layer_dense(units = 2)
  inner <- keras_model_sequential() |> layer_dense(1)
  model <- keras_model(input, inner(shared(shared(input))))
  wider <- clone_model(model, recursive = TRUE, clone_function = function(layer) {
    from_config(replace(get_config(layer), "use_bias", FALSE))
  })
  expect_identical(count_params(wider), 4 + 2)
  other <- keras_input(2)
  doubled <- clone_model(model, other, identity, function(layer, ...) 2 * layer(...))
  expect_identical(doubled$input, other)
  expect_close(predict(doubled, diag(2)), 8 * predict(model, diag(2)))
})

test_that("a model from one function is made by that function", {
  model <- keras_model_custom(function(self) {
    self$dense <- layer_dense(units = 2)
    function(x, ...) self$dense(x)
  })
  expect_identical(dim(predict(from_config(get_config(model)), diag(3))), c(3L, 2L))
  expect_false(model$built)
})

test_that("a setting that is added to a config is used, or refused by name", {
  config <- get_config(optimizer_sgd())
  config$clipnorm <- 2
  expect_identical(from_config(config), optimizer_sgd(name = config$name, clipnorm = 2))
  config$lr <- 0.5
  expect_input_error(from_config(config), "`lr`")
})

test_that("a class that has no settings is made from an empty config", {
  layer_double <- Layer("Double", call = function(x) 2 * x)
  described <- list(class_name = "Double", config = list())
  layer <- with_custom_object_scope(list(layer_double), deserialize_keras_object(described))
  expect_equal(layer(matrix(c(1, 2))), matrix(c(2, 4)))
})
