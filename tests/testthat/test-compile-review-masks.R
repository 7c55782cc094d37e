set.seed(1)

test_that("a layer that changes the padding before it is masked gets a warning", {
  x <- array(c(5, 6, 7, 0, 0, 0), c(1, 6, 1))
  pooled <- function(first, mask_value = 0) {
    keras_model_sequential(c(NA, 1)) |>
      first() |>
      layer_masking(mask_value) |>
      layer_global_average_pooling_1d() |>
      predict(x)
  }
  movers <- list(
    adapt(layer_normalization(), x), layer_rescaling(scale = 2, offset = 1),
    layer_batch_normalization(), layer_dense(units = 1)
  )
  for (mover in movers) expect_warning(pooled(mover), "changes the padding")
  expect_warning(pooled(layer_rescaling(scale = 0.01), -999), "changes the padding")
  expect_equal(expect_silent(c(pooled(layer_rescaling(scale = 2)))), 12)
  expect_equal(expect_silent(c(pooled(layer_rescaling(scale = 2, offset = -1), -1))), 11)
  expect_equal(expect_silent(c(pooled(layer_normalization(mean = 0, variance = 4)))), 3)
  tokens <- keras_model_sequential(3) |> layer_embedding(4, 2) |> layer_masking()
  expect_warning(predict(tokens, rbind(2:0)), "mask_zero = TRUE")
})

test_that("moments that count the padding get a warning, and its remedy works", {
  x <- array(c(5, 6, 7, -999, -999, -999, 1, 2, 3, -999, -999, -999), c(1, 6, 2))
  scaler <- adapt(layer_normalization(), x)
  masked <- function(mask_value) {
    keras_model_sequential(c(NA, 2)) |>
      layer_masking(mask_value) |>
      scaler() |>
      layer_global_average_pooling_1d()
  }
  expect_silent(predict(masked(0), x))
  expect_warning(predict(masked(-999), x), "adapted to the padding.*x != -999")
  adapt(scaler, apply(x, 3, c)[apply(x != -999, 1:2, any), , drop = FALSE])
  expect_equal(expect_silent(c(predict(masked(-999), x))), c(0, 0), tolerance = 1e-6)
})

test_that("padding is followed through dropout, recurrence, pooling, merges and earlier masks", {
  masked <- function(before, mask_value = 0) {
    input <- keras_input(c(4, 1))
    predict(keras_model(input, layer_masking(before(input), mask_value)), array(1, c(1, 4, 1)))
  }
  movers <- list(
    layer_lstm(units = 1, return_sequences = TRUE), layer_average_pooling_1d(pool_size = 2),
    layer_activation(activation = "sigmoid"), function(x) layer_concatenate(x, layer_dense(x, 1))
  )
  for (mover in movers) expect_warning(masked(mover), "changes the padding")
  expect_warning(masked(layer_dropout(rate = 0.2), -999), "dropout layer changes")
  expect_warning(masked(function(x) layer_dense(layer_masking(x), 1)), "a mask already")
  expect_warning(masked(layer_masking(mask_value = -1), -1), "a mask already")
  for (keeper in list(layer_dropout(rate = 0.2), layer_masking(), function(x) layer_add(x, x))) {
    expect_silent(masked(keeper))
  }
  pooled <- function(table) {
    keras_model_sequential(4) |>
      layer_embedding(3, 1, mask_zero = TRUE, weights = cbind(table)) |>
      layer_masking() |>
      layer_global_average_pooling_1d() |>
      predict(rbind(c(1, 2, 0, 0)))
  }
  expect_warning(pooled(c(9, 2, 4)), "a mask already")
  expect_equal(c(expect_silent(pooled(c(0, 2, 4)))), 3)
})

test_that("a softmax over steps skips masked ones, and a normalisation over them warns", {
  x <- array(c(1, 2, 0, 0), c(1, 4, 1))
  after_mask <- function(layer) {
    keras_model_sequential(c(NA, 1)) |> layer_masking() |> layer() |> predict(x) |> c()
  }
  expect_equal(
    after_mask(layer_activation_softmax(axis = 2)), c(plogis(c(-1, 1)), 0, 0), tolerance = 1e-6
  )
  spanning <- list(
    layer_group_normalization(groups = 1), layer_rms_normalization(axis = 2:3),
    layer_unit_normalization(axis = 2),
    layer_layer_normalization(axis = 2, center = FALSE, scale = FALSE)
  )
  x <- x[, 1:2, , drop = FALSE]
  for (layer in spanning) {
    model <- keras_model_sequential(c(2, 1)) |> layer_masking() |> layer()
    expect_warning(predict(model, x), "over all steps")
  }
  expect_silent(after_mask(layer_rms_normalization()))
  pooled <- keras_model_sequential(c(2, 1)) |>
    layer_masking() |>
    layer_global_average_pooling_1d() |>
    layer_repeat_vector(2) |>
    layer_group_normalization(1)
  expect_silent(predict(pooled, x))
})
