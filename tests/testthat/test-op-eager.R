set.seed(1)

test_that("a direct call assigns to weights, and can give what has no batch axis", {
  tally <- Layer(
    "Tally",
    initialize = function() self$seen <- self$add_weight(3, "zeros", trainable = FALSE),
    call = function(x) {
      self$seen$assign_add(op_sum(x, axis = 1))
      self$seen
    }
  )()
  x <- noise(4, 3)
  expect_close(c(tally(x)), colSums(x))
  expect_close(c(tally(x[1:2, ])), colSums(x) + colSums(x[1:2, ]))
  expect_close(c(get_weights(tally)[[1]]), colSums(x) + colSums(x[1:2, ]))
})

test_that("a layer that was called directly is built, and gives the same in a model", {
  layer <- Layer(
    "Mixed",
    initialize = function() self$inner <- layer_dense(units = 2),
    call = function(x, other = 0, gain = 1) gain * self$inner(x) + other
  )()
  x <- noise(4, 3)
  other <- noise(4, 2)
  y <- layer(x)
  expect_equal(count_params(layer), 8)
  expect_close(layer(x, other, gain = 3), 3 * y + other)
  model <- layer(keras_model_sequential(3))
  for (copy in c(model, stored_copies(model))) expect_close(predict(copy, x), y)
  expect_input_error(layer(replace(x, 2, NA)), "missing")
})

test_that("a direct call checks its tokens", {
  layer <- Layer(
    "Words",
    initialize = function() self$table <- layer_embedding(input_dim = 5, output_dim = 2),
    call = function(x) self$table(x)
  )()
  expect_equal(dim(layer(rbind(0:4))), c(1, 5, 2))
  expect_input_error(layer(rbind(1:5)), "token 5")
})

test_that("losses are those of the last direct call, and then the penalties", {
  layer <- Layer(
    "Costly",
    initialize = function() {
      self$inner <- layer_dense(units = 2, kernel_regularizer = regularizer_l2(0.5))
    },
    call = function(x) {
      self$add_loss(mean(x))
      self$inner(x)
    }
  )()
  expect_identical(layer$losses, list())
  x <- noise(4, 3)
  layer(x + 1)
  layer(x)
  penalty <- 0.5 * sum(get_weights(layer)[[1]]^2)
  expect_close(unlist(layer$losses), c(mean(x), penalty))
  model <- layer(keras_model_sequential(3))
  model(x * 2)
  expect_close(unlist(model$losses), c(2 * mean(x), penalty))
})

test_that("a mask goes from one direct call to the next", {
  tokens <- rbind(c(3, 1, 0, 0), c(2, 2, 4, 1))
  embedding <- layer_embedding(input_dim = 5, output_dim = 3, mask_zero = TRUE)
  recurrent <- layer_gru(units = 2)
  model <- keras_model_sequential(4) |> embedding() |> recurrent()
  vectors <- embedding(tokens)
  expect_identical(vectors$`_keras_mask`, tokens != 0)
  expect_identical(embedding$compute_mask(tokens), tokens != 0)
  expect_close(recurrent(vectors), predict(model, tokens))
  expect_close(recurrent(vectors)[1, ], recurrent(vectors[1, 1:2, , drop = FALSE])[1, ])
  expect_gt(max(abs(recurrent(as.array(vectors)) - recurrent(vectors))), 1e-4)
  expect_identical(vectors * 1, predict(embedding(keras_model_sequential(4)), tokens))
  expect_identical(abs(vectors), abs(as.array(vectors)))
  expect_identical(layer_flatten()(`dim<-`(vectors, c(8, 3))), matrix(vectors, 8))
  halves <- Layer(
    "Halves",
    call = function(x) op_split(x, 2, axis = 2),
    compute_mask = function(x, mask = NULL) op_split(mask, 2, axis = 2)
  )(vectors)
  expect_identical(halves[[2]]$`_keras_mask`, tokens[, 3:4] != 0)
})

test_that("a mask of the wrong shape is dropped with a warning", {
  layer <- Layer("Flat", call = function(x) x * 2, compute_mask = function(x, mask = NULL) x != 0)()
  expect_warning(y <- layer(diag(2)), "as many axes")
  expect_identical(y, diag(2) * 2)
})

test_that("image layers take one image", {
  image <- noise(4, 6, 3)
  shrink <- keras_model_sequential() |> layer_rescaling(2) |> layer_resizing(2, 3)
  expect_identical(shrink(image), shrink(array(image, c(1, 4, 6, 3)))[1, , , ])
})

test_that("a direct call reads a field's new value", {
  layer <- Layer("Gain", initialize = function() self$gain <- 2, call = function(x) x * self$gain)()
  layer(diag(2))
  expect_silent(layer$gain <- 3)
  expect_identical(layer(diag(2)), 3 * diag(2))
})
