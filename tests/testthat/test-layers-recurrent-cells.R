test_that("a GRU can reset before its matmul, and take any gates", {
  set.seed(1)
  x <- array(rnorm(6), c(1, 3, 2))
  layer <- layer_gru(units = 2, reset_after = FALSE, recurrent_activation = "hard_sigmoid")
  layer(x)
  w <- list(matrix(rnorm(12), 2), matrix(rnorm(12), 2), rnorm(6))
  gate <- function(z) pmin(pmax(z / 6 + 0.5, 0), 1)
  h <- c(0, 0)
  for (t in 1:3) {
    given <- x[1, t, ] %*% w[[1]] + w[[3]]
    gates <- gate(given[1:4] + h %*% w[[2]][, 1:4])
    h <- gates[1:2] * h + (1 - gates[1:2]) * tanh(given[5:6] + (gates[3:4] * h) %*% w[[2]][, 5:6])
  }
  expect_equal(set_weights(layer, w)(x), h, tolerance = 1e-5)
})

test_that("a stack of cells is its layers in turn, and a cell runs one step", {
  set.seed(2)
  x <- array(rnorm(24), c(2, 4, 3))
  layers <- keras_model_sequential(c(4, 3)) |>
    layer_lstm(3, return_sequences = TRUE, go_backwards = TRUE) |>
    layer_gru(2)
  cell <- rnn_cells_stack(list(rnn_cell_lstm(3), layer_gru_cell(2)))
  stack <- keras_model_sequential(c(4, 3)) |> layer_rnn(cell, go_backwards = TRUE)
  expect_equal(predict(set_weights(stack, get_weights(layers)), x), predict(layers, x))
  by_hand <- keras_model_sequential(c(4, 3)) |> layer_lambda(function(x) {
    step <- list(NULL, NULL)
    for (t in 4:1) step <- cell(x[, t, ], step[[2]])
    step[[1]]
  })
  expect_equal(predict(by_hand, x), predict(layers, x), tolerance = 1e-6)
})

test_that("a cell of one's own trains as the built-in one does, and is stored without its code", {
  own <- Layer(
    "OwnCell",
    initialize = function(units) self$state_size <- units,
    build = function(input_shape) {
      self$kernel <- self$add_weight(c(input_shape[[2]], self$state_size))
      self$recurrent <- self$add_weight(c(self$state_size, self$state_size))
    },
    call = function(inputs, states) {
      h <- tanh(op_matmul(inputs, self$kernel) + op_matmul(states[[1]], self$recurrent))
      list(h, list(h))
    }
  )
  set.seed(3)
  x <- array(rnorm(24), c(2, 4, 3))
  models <- lapply(list(own(units = 2), rnn_cell_simple(2, use_bias = FALSE)), function(cell) {
    keras_model_sequential(shape(NA, 3)) |> layer_rnn(cell) |> compile(optimizer_sgd(0.5), "mse")
  })
  set_weights(models[[2]], get_weights(models[[1]]))
  for (model in models) fit(model, x, diag(2), epochs = 2, verbose = 0)
  expect_equal(get_weights(models[[1]]), get_weights(models[[2]]), tolerance = 1e-5)
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(models[[1]], path)
  expect_identical(predict(load_model(path), x), predict(models[[1]], x))
  expect_error(layer_rnn(cell = layer_dense(units = 2)), "state_size")
})

test_that("a convolutional LSTM with a kernel of 1 is an LSTM at each place", {
  set.seed(4)
  for (axes in 1:3) {
    make <- list(layer_conv_lstm_1d, layer_conv_lstm_2d, layer_conv_lstm_3d)[[axes]]
    model <- keras_model_sequential(c(NA, rep(2, axes), 3)) |> make(2, 1)
    x <- array(rnorm(2 * 4 * 2^axes * 3), c(2, 4, rep(2, axes), 3))
    lstm <- keras_model_sequential(c(4, 3)) |> layer_lstm(2)
    set_weights(lstm, lapply(get_weights(model), drop))
    places <- array(aperm(array(x, c(2, 4, 2^axes, 3)), c(1, 3, 2, 4)), c(2^(axes + 1), 4, 3))
    expect_equal(c(predict(model, x)), c(predict(lstm, places)), tolerance = 1e-5)
  }
})

test_that("hard_sigmoid is the function that the file's version of Keras meant", {
  model <- keras_model_sequential(c(1, 1)) |> layer_lstm(1, recurrent_activation = "hard_sigmoid")
  set_weights(model, list(matrix(1, 1, 4), matrix(0, 1, 4), numeric(4)))
  path <- withr::local_tempfile(fileext = ".keras")
  save_model(model, path)
  members <- sapply(c("config.json", "model.weights.h5"), read_zip(path), simplify = FALSE)
  for (version in 2:3) {
    members$metadata.json <- charToRaw(sprintf('{"keras_version": "%d.15.0"}', version))
    write_zip(members, path)
    gate <- 0.5 + if (version == 2) 0.2 else 1 / 6
    y <- predict(load_model(path), array(1, c(1, 1, 1)))
    expect_equal(c(y), gate * tanh(gate * tanh(1)), tolerance = 1e-6)
  }
})
