# The model as minnow loads it, and as it loads Keras's own part of the file.
saved_for_keras <- function(model, warning = NA) {
  path <- withr::local_tempfile(fileext = ".keras", .local_envir = parent.frame())
  testthat::expect_warning(save_model(model, path), warning)
  list(whole = load_model(path), as_keras = function() load_model(without_notes(path)))
}

expect_trains_alike <- function(a, b, x = noise(8, 3), y = noise(8, 1)) {
  force(x)
  force(y)
  histories <- lapply(c(a, b), \(one) fit(one, x, y, epochs = 2, shuffle = FALSE)$metrics)
  testthat::expect_identical(histories[[1]], histories[[2]])
  testthat::expect_identical(get_weights(a), get_weights(b))
}

test_that("each built-in goes to Keras under the class that it came from", {
  makers <- list(losses = loss_makers, metrics = metric_makers)
  for (section in names(makers)) {
    for (case in recorded_cases(section, makers[[section]])) {
      fields <- fields_in(case$made)
      object <- switch(section,
        losses = loss_to_keras(fields), metrics = metric_to_keras(list(config = fields))
      )
      expect_identical(object$class_name, case$class)
      again <- from_keras_object(from_json(to_json(object)), makers[[section]])
      expect_identical(fields_in(again), fields)
    }
  }
})

test_that("built-ins that are traced are in Keras's part of the file", {
  set.seed(1)
  model <- keras_model_sequential(3) |>
    layer_dense(
      4, "mish", kernel_constraint = max_norm_constraint(0.5, axis = 2),
      bias_constraint = "non_neg",
      kernel_regularizer = regularizer_orthogonal(0.5, "columns")
    ) |>
    layer_dense(1) |>
    compile("adam", "log_cosh", list(
      "r2_score", loss_huber(delta = 0.1), loss_cosine_similarity(name = "c"), "cosine_similarity"
    ))
  saved <- saved_for_keras(model)
  expect_equal(unlist(to_keras(environment(model))$build_config), c(input_shape = 3))
  expect_trains_alike(saved$whole, saved$as_keras())
})

test_that("a model with the user's own layers is written whole, and Keras's part can't mislead", {
  set.seed(1)
  block <- Layer(
    "Block",
    initialize = function(...) {
      super$initialize(...)
      self$inner <- layer_dense(units = 3, activation = "tanh")
      self$norm <- layer_batch_normalization()
      self$gain <- self$add_weight(shape = 3, initializer = "ones")
    },
    call = function(x) self$gain * self$norm(self$inner(x))
  )
  x <- keras_input(3)
  y <- x |>
    layer_dense(3, \(x) x * op_sigmoid(x), name = "first") |>
    block(name = "block") |>
    layer_lambda(op_square, name = "square") |>
    layer_dense(1)
  model <- keras_model(x, 2 * y) |> compile("adam", "mse")
  fit(model, noise(8, 3), noise(8, 1), epochs = 1)
  saved <- saved_for_keras(model, paste0(
    "layer 'block', layer 'square', layer '\\w+', the `activation` of layer 'first'.*refuse"
  ))
  expect_trains_alike(saved$whole, model)
  expect_file_error(saved$as_keras(), "written_in_r")
  path <- withr::local_tempfile(fileext = ".weights.h5")
  save_model_weights(model, path)
  expect_same_weights(load_model_weights(clone_model(model), path), model)
})

test_that("where only training is the user's own, Keras still gets the predictions", {
  set.seed(1)
  x <- noise(4, 3)
  model <- keras_model_sequential(3) |>
    layer_dense(1, kernel_regularizer = \(w) sum(w^4), bias_constraint = op_abs, name = "only") |>
    compile("adam", "mse", custom_metric("worst", \(y_true, y_pred) max(abs(y_true - y_pred))))
  saved <- saved_for_keras(model, "`bias_constraint` of layer 'only'.*'worst'.*trains without")
  plain <- saved$as_keras()
  expect_identical(plain$metrics_names, "loss")
  expect_identical(predict(plain, x), predict(model, x))

  compile(model, optimizer_adam(\(step) 0.1 / (1 + step)), \(y_true, y_pred) (y_true - y_pred)^4)
  fit(model, x, noise(4, 1), epochs = 2)
  saved <- saved_for_keras(model, "the loss, the learning rate's schedule.*not compiled")
  expect_trains_alike(saved$whole, model)
  expect_null(saved$as_keras()$optimizer)
})

test_that("a model of the user's own class, with its own step, trains on from the file", {
  set.seed(1)
  doubler <- Model(
    "Doubler",
    initialize = function(...) {
      super$initialize(...)
      self$body <- keras_model_sequential(3) |> layer_dense(2, "tanh") |> layer_dense(1)
    },
    call = function(x) 2 * self$body(x),
    train_step = function(data) {
      loss <- mean((self(data[[1]]) - data[[2]])^4)
      weights <- self$trainable_weights
      slopes <- gradients(loss, weights)
      self$optimizer$apply(slopes[1:2], weights[1:2])
      optimizer_adagrad(0.1)$apply(slopes[3:4], weights[3:4])
      list(loss = loss)
    }
  )
  model <- compile(doubler(), "adam")
  fit(model, noise(8, 3), noise(8, 1), epochs = 1)
  saved <- saved_for_keras(model, "the `train_step`.*refuse")
  expect_trains_alike(saved$whole, model)
  expect_file_error(saved$as_keras(), "WrittenInR")
})
