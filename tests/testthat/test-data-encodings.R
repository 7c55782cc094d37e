x <- iris[1:4]

test_that("classes and columns survive nesting, cutting and storing", {
  set.seed(1)
  inner <- keras_model_sequential() |>
    layer_dense(3) |>
    compile(optimizer_adam(0.1), loss_sparse_categorical_crossentropy(from_logits = TRUE))
  fit(inner, x, iris$Species, epochs = 5)
  wanted <- predict(inner, x, type = "class")
  input <- keras_input(4)
  outers <- list(
    inner(keras_model_sequential()), layer_activation(inner(keras_model_sequential()), "softmax"),
    keras_model(input, inner(input)),
    keras_model(inner$input, inner$output)
  )
  for (outer in outers) {
    expect_identical(predict(outer, rev(x), type = "class"), wanted)
    expect_identical(predict(load_model(save_model(outer)), rev(x), type = "class"), wanted)
  }
  outer <- compile(outers[[2]], "sgd", "sparse_categorical_crossentropy", "accuracy")
  reversed <- factor(iris$Species, rev(levels(iris$Species)))
  expect_equal(evaluate(outer, x, reversed)$accuracy, mean(wanted == iris$Species))
  fit(outer, x, rep(c("a", "b", "c"), 50))
  expect_identical(colnames(predict(outer, x)), c("a", "b", "c"))
  expect_null(colnames(predict(layer_dense(inner(keras_model_sequential()), 3), x)))
})

test_that("each input of a nested model keeps its columns", {
  data <- branching_data()
  inner <- branching_model()
  fit(inner, data$x, data$y)
  inputs <- list(keras_input(2), keras_input(2))
  outer <- keras_model(inputs, inner(inputs))
  expect_identical(predict(outer, unname(lapply(data$x, rev))), predict(inner, data$x))
})

test_that("names survive a mean of models, a layer in between, and a .weights.h5 file", {
  skip_if_not_installed("hdf5r")
  x <- as.data.frame(scale(iris[1:4]))
  y <- factor(c("low", "mid", "h\u00e9")[iris$Species], c("low", "mid", "h\u00e9"))
  compiled <- function(model) {
    compile(model, optimizer_adam(0.05), "sparse_categorical_crossentropy", metrics = "accuracy")
  }
  fresh <- function() compiled(layer_dense(keras_model_sequential(4), 3, activation = "softmax"))
  set.seed(1)
  model <- fresh()
  fit(model, x, y, epochs = 5)
  input <- keras_input(4)
  mean <- layer_rescaling(layer_add(list(model(input), copy_model(model)(input))), 0.5)
  path <- withr::local_tempfile(fileext = ".weights.h5")
  save_model_weights(model, path)
  others <- list(
    compiled(keras_model(input, mean)), load_model_weights(fresh(), path),
    compiled(model(layer_dropout(keras_model_sequential(4), 0.1)))
  )
  for (other in others) {
    expect_equal(evaluate(other, x[4:1], as.character(y)), evaluate(model, x, y), tolerance = 1e-5)
  }
})

test_that("to_categorical() keeps an order of levels that sorting would not give", {
  x <- scale(iris[1:4])
  y <- factor(c("low", "mid", "high")[iris$Species], c("low", "mid", "high"))
  model <- keras_model_sequential(4) |>
    layer_dense(3, activation = "softmax") |>
    compile("adam", "categorical_crossentropy")
  fit(model, x, to_categorical(y))
  wanted <- evaluate(model, x, to_categorical(y))
  expect_equal(evaluate(model, x, y), wanted)
  expect_equal(evaluate(model, x, as.character(y)), wanted)
})

test_that("inputs or outputs of one column each are not swapped in silence", {
  inputs <- list(keras_input(1), keras_input(1))
  model <- compile(keras_model(inputs, lapply(inputs, layer_dense, 1)), "adam", "mse")
  x <- list(as.matrix(iris[1]), as.matrix(iris[2]))
  y <- list(iris[3], iris[4])
  fit(model, x, y)
  expect_no_warning(evaluate(model, x, y))
  expect_warning(predict(model, rev(x)), "`Sepal.Width`, which was number 2")
  expect_warning(evaluate(model, x, rev(y)), "`Petal.Width`, which was number 2")
})

test_that("one-hot rows from a factor with other levels are not taken by position in silence", {
  x <- scale(iris[1:4])
  sorted <- iris$Species
  turned <- factor(sorted, rev(levels(sorted)))
  trained_on <- function(y) {
    model <- layer_dense(keras_model_sequential(4), 3, activation = "softmax")
    fit(compile(model, "adam", "categorical_crossentropy"), x, y)
    model
  }
  model <- trained_on(to_categorical(turned))
  expect_warning(evaluate(model, x, to_categorical(sorted)), "`y` has no names for them")
  model <- trained_on(to_categorical(sorted))
  expect_warning(evaluate(model, x, to_categorical(turned)), "the model has no names for them")
  expect_no_warning(evaluate(model, x, to_categorical(factor(turned, levels(sorted)))))
  fewer <- to_categorical(droplevels(sorted[51:150]), 3)
  expect_warning(evaluate(trained_on(sorted), x[51:150, ], fewer), "in another place")
  expect_warning(evaluate(model, x[51:150, ], fewer), "the model has no names for them")
})

test_that("a model that is made of a trained one's layers matches columns and classes by name", {
  x <- scale(as.matrix(iris[1:4]))
  settle <- \(model) compile(model, "adam", "sparse_categorical_crossentropy", metrics = "accuracy")
  model <- keras_model_sequential() |>
    layer_dense(4) |>
    layer_dense(3) |>
    layer_activation("softmax") |>
    settle()
  fit(model, x, iris$Species)
  input <- keras_input(4)
  output <- Reduce(\(tensor, layer) layer(tensor), model$layers, input)
  for (rebuilt in list(keras_model_sequential(layers = model$layers), keras_model(input, output))) {
    expect_equal(predict(rebuilt, x[, 4:1]), predict(model, x))
    reversed <- factor(iris$Species, rev(levels(iris$Species)))
    expect_equal(evaluate(settle(rebuilt), x, reversed), evaluate(model, x, iris$Species))
  }
})

test_that("targets are matched by name to a last layer that scales them", {
  targets <- mtcars[c("mpg", "hp")]
  loss_on <- function(y) {
    set.seed(1)
    unscale <- adapt(layer_normalization(invert = TRUE), targets)
    model <- keras_model_sequential(1) |>
      layer_dense(2) |>
      unscale() |>
      compile("sgd", "mae")
    fit(model, mtcars$wt, y)$metrics$loss
  }
  expect_equal(loss_on(targets[2:1]), loss_on(targets))
})
