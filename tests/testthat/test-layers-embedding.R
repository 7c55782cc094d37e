test_that("a pretrained table is used, by either spelling, and can be frozen", {
  table <- noise(4, 3)
  tokens <- rbind(c(3, 0), c(1, 1))
  for (
    given in list(
      list(weights = list(table)), list(embeddings_initializer = initializer_constant(table))
    )
  ) {
    model <- keras_model_sequential()
    do.call(layer_embedding, c(list(model, 4, 3, input_length = 2, trainable = FALSE), given))
    expect_close(predict(model, tokens)[1, , ], table[c(4, 1), ])
    fit(compile(layer_dense(model, 1), "adam", "mse"), tokens, noise(2, 2), epochs = 1)
    expect_close(get_weights(model)[[1]], table)
  }
  expect_input_error(
    layer_embedding(input_dim = 5, output_dim = 3, weights = table), "shape \\(5, 3\\)"
  )
})

test_that("a token out of range is found before anything trains", {
  model <- compile(
    keras_model_sequential(layers = list(keras_model_sequential() |> layer_embedding(5, 1))),
    loss = "mse"
  )
  tokens <- matrix(1, 3, 2)
  for (bad in c(5, -1, 0.5)) {
    expect_input_error(
      fit(model, replace(tokens, 5, bad), tokens), paste("token", bad, "in row 2, column 2")
    )
  }
  expect_input_error(predict(model, data.frame(a = 1, b = 7)), "from 0 to 4")
  expect_input_error(predict(model, data.frame(a = gl(2, 1))), "as.integer")
})

# The same three sentences, with the padding on the right, on the left and inside. The fourth is
# all padding.
spread_out <- function(places, values, filler = 0) {
  padded <- matrix(filler, 4, 6)
  for (row in 1:3) padded[row, places(row)] <- values[row, 1:(row + 1)]
  padded
}
layouts <- list(\(row) 1:(row + 1), \(row) (6 - row):6, \(row) c(1, 3, 4, 6)[1:(row + 1)])
words <- matrix(c(1:7, 1:5), 3)

test_that("where the padding lies changes nothing", {
  bodies <- list(
    \(m) layer_simple_rnn(m, 3), \(m) layer_lstm(m, 3, go_backwards = TRUE),
    \(m) layer_global_max_pooling_1d(layer_gru(m, 3, return_sequences = TRUE, go_backwards = TRUE)),
    \(m) layer_global_average_pooling_1d(layer_batch_normalization(layer_dense(m, 2, "tanh"))),
    \(m) layer_gru(layer_bidirectional(m, layer_lstm(units = 2, return_sequences = TRUE), "mul"), 2)
  )
  for (body in bodies) {
    outcomes <- lapply(layouts, function(places) {
      set.seed(1)
      model <- layer_dense(
        body(layer_embedding(keras_model_sequential(), 8, 3, mask_zero = TRUE)), 1
      )
      fit(compile(model, optimizer_sgd(0.3), "mse"), spread_out(places, words), 1:4 / 4, epochs = 2)
      c(get_weights(model), list(predict(model, spread_out(places, words))))
    })
    expect_close(outcomes[[2]], outcomes[[1]])
    expect_close(outcomes[[3]], outcomes[[1]])
  }
})

test_that("a tagger's loss and metrics are those of its unmasked steps", {
  set.seed(1)
  model <- keras_model_sequential() |>
    layer_embedding(8, 4, mask_zero = TRUE) |>
    layer_bidirectional(layer_gru(units = 4, return_sequences = TRUE)) |>
    layer_dense(2, activation = "softmax") |>
    compile(
      optimizer_adam(0.1), "sparse_categorical_crossentropy", "accuracy",
      weighted_metrics = "accuracy"
    )
  x <- spread_out(layouts[[3]], words)
  tags <- spread_out(layouts[[3]], words %% 2, filler = 1)
  chances <- predict(model, x)
  right <- ifelse(tags == 1, chances[, , 2], chances[, , 1])[x > 0]
  weights <- row(x)[x > 0]
  expect_close(
    evaluate(model, x, tags, sample_weight = 1:4),
    c(mean(-log(right) * weights), mean(right > 0.5), stats::weighted.mean(right > 0.5, weights))
  )
  expect_equal(evaluate(model, x[4, , drop = FALSE], tags[4, , drop = FALSE])$loss, 0)
  expect_equal(fit(model, x, tags, epochs = 20)$metrics$accuracy[20], 1)
})

test_that("windows of pooling, and metrics with thresholds, leave masked steps out", {
  x <- array(c(-3, 9, -1, -5, 9, 9), c(1, 6, 1))
  masked <- function(layer) layer(layer_masking(keras_model_sequential(), 9))
  expect_equal(c(predict(masked(layer_max_pooling_1d), x)), c(-3, -1, 0))
  expect_equal(c(predict(masked(layer_average_pooling_1d), x)), c(-3, -3, 0))
  model <- compile(
    masked(\(m) layer_rescaling(m, 0.1, 0.7)), loss = "mse", metrics = metric_recall()
  )
  expect_equal(evaluate(model, x, array(1, dim(x)))$recall, 1 / 3, tolerance = 1e-6)
})

test_that("joined inputs join their masks", {
  inputs <- list(keras_input(c(2, 1)), keras_input(c(2, 1)))
  x <- list(array(c(4, 0), c(1, 2, 1)), array(c(0, 0), c(1, 2, 1)))
  mean_of <- function(join, ...) {
    joined <- join(lapply(inputs, layer_masking), ...)
    c(predict(keras_model(inputs, layer_global_average_pooling_1d(joined)), x))
  }
  expect_equal(mean_of(layer_add), 4)
  expect_equal(mean_of(layer_concatenate), c(4, 0))
  expect_equal(mean_of(layer_concatenate, axis = 2), 4)
})

test_that("a table can be set, stored and cloned before the model knows its input", {
  table <- matrix(1:6, 3)
  model <- layer_embedding(keras_model_sequential(), 3, 2, initializer_constant(table))
  for (copy in c(load_model(save_model(model)), clone_model(model))) {
    expect_equal(predict(copy, rbind(0:2))[1, , ], table)
  }
  set_weights(get_layer(model, index = 1), list(2 * table))
  expect_equal(predict(model, 0:2)[, 1, ], 2 * table)
  expect_equal(predict(model, 0:2)[, 1, ], 2 * table)
  expect_input_error(predict(model, list(1, 1:2)), "pad_sequences")
})

test_that("a reversible embedding gives logits by its own table", {
  tokens <- keras_input(2)
  embed <- layer_reversible_embedding(input_dim = 3, output_dim = 2)
  model <- keras_model(tokens, embed(embed(tokens), reverse = TRUE))
  table <- rbind(c(1, 0), c(1, 2), c(-1, 3))
  set_weights(model, list(table))
  expect_equal(predict(model, rbind(c(2, 0)))[1, , ], tcrossprod(table)[c(3, 1), ])
})

test_that("a token that the model selects is NaN if it is out of range, and stops training", {
  input <- keras_input(2)
  model <- keras_model(input, layer_embedding(input[, 1], 3, 2)) |> compile(loss = "mse")
  x <- cbind(c(0, 2, 3, -1), 99)
  vectors <- predict(model, x, verbose = 0)
  expect_close(vectors[1:2, ], get_weights(model)[[1]][c(1, 3), ])
  expect_true(all(is.nan(vectors[3:4, ])))
  expect_error(fit(model, x, x), "below its `input_dim`", class = "minnow_diverged_error")
})
