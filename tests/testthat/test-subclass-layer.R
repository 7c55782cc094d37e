set.seed(1)

layer_affine <- Layer(
  "Affine",
  initialize = function(units, ...) {
    super$initialize(...)
    self$units <- units
  },
  build = function(input_shape) {
    self$w <- self$add_weight(
      shape(tail(input_shape, 1), self$units), regularizer = regularizer_l2(0.1)
    )
    self$b <- self$add_weight(shape(self$units), "zeros", name = "b")
  },
  call = function(x) x %*% self$w + self$b + 0 * nchar("in the code")
)

layer_block <- Layer(
  "Block",
  initialize = function() {
    self$inner <- list(layer_affine(units = 4), layer_batch_normalization())
    self$head <- keras_model_sequential() |>
      layer_dense(1, activity_regularizer = regularizer_l1(0.1))
  },
  call = function(x) self$head(self$inner[[2]](tanh(self$inner[[1]](x))))
)

test_that("a layer of layers trains as those layers do, and is stored without its code", {
  x <- noise(8, 3)
  y <- noise(8, 1)
  plain <- keras_model_sequential(3) |>
    layer_dense(4, activation = "tanh", kernel_regularizer = regularizer_l2(0.1)) |>
    layer_batch_normalization() |>
    layer_dense(1, activity_regularizer = regularizer_l1(0.1)) |>
    compile("adam", "mse")
  own <- with_weights_of(compile(layer_block(keras_model_sequential(3)), "adam", "mse"), plain)
  expect_false(mentions(own, "in the code"))
  expect_identical(count_params(own), count_params(plain))
  expect_output(summary(own), "block")
  clone <- with_weights_of(compile(clone_model(own), "adam", "mse"), plain)
  copies <- c(own, clone, stored_copies(own))
  history <- fit_in_order(plain, x, y)
  for (copy in copies) {
    expect_close(fit_in_order(copy, x, y)$metrics, history$metrics)
    expect_close(get_weights(copy), get_weights(plain), 1e-4)
    expect_close(copy$layers[[1]]$head$weights, get_weights(plain)[7:8], 1e-4)
  }
})

test_that("inner layers can be frozen after tracing", {
  model <- compile(layer_block(keras_model_sequential(3)), "adam", "mse")
  freeze_weights(model$layers[[1]]$inner[[2]])
  before <- get_weights(model)
  fit(model, noise(8, 3), noise(8, 1))
  expect_identical(mapply(identical, get_weights(model), before), 1:8 %in% 3:6)
})

test_that("a shared layer has one set of weights, whatever the shapes of its calls", {
  shared <- layer_affine(units = 2, name = "shared")
  inputs <- list(keras_input(3), keras_input(c(4, 3)))
  model <- keras_model(inputs, lapply(inputs, shared))
  expect_identical(count_params(model), 8)
  x <- list(noise(1, 3), noise(1, 4, 3))
  expected <- list(x[[1]] %*% as.array(shared$w), x[[2]][1, , ] %*% as.array(shared$w))
  for (copy in c(model, stored_copies(model))) expect_close(predict(copy, x), expected)
  expect_identical(get_config(shared)[c("name", "units")], list(name = "shared", units = 2))
  expect_identical(get_config(get_layer(copy_model(model), "shared"))$units, 2)
})

test_that("`training`, added losses and assignments follow the mode", {
  layer_counter <- Layer(
    "Counter",
    initialize = function() self$seen <- self$add_weight(shape(), "zeros", trainable = FALSE),
    call = function(x, training = FALSE) {
      if (training) self$seen$assign_add(op_shape(x)[[1]])
      self$add_loss(if (training) 100 else 10)
      x + self$seen
    }
  )
  model <- compile(layer_counter(keras_model_sequential(1)), "sgd", "mae")
  expect_equal(
    fit(model, numeric(6), numeric(6), batch_size = 4)$metrics$loss, 100 + (4 * 4 + 2 * 6) / 6,
    tolerance = 1e-6
  )
  expect_equal(evaluate(model, 0, 0)$loss, 16)
  expect_equal(weight_value(model), 6)
})

test_that("a model whose layers add its loss needs no targets", {
  layer_pull <- Layer("Pull", call = function(x) {
    self$add_loss(mean((x - 3)^2))
    x
  })
  model <- keras_model_sequential() |>
    layer_dense(1) |>
    layer_pull() |>
    compile(optimizer_sgd(0.2))
  fit(model, matrix(1, 4), epochs = 20)
  expect_close(predict(model, 1), 3, 1e-4)
  expect_lt(evaluate(stored_copies(model)[[1]], matrix(1))$loss, 1e-6)
})

test_that("masks reach `call`, and pass on only where the layer says so", {
  x <- array(c(2, 0, 4), c(1, 3, 1))
  after_masking <- function(...) {
    keras_model_sequential(c(NA, 1)) |>
      layer_masking() |>
      Layer("Own", ...)() |>
      layer_global_average_pooling_1d()
  }
  expect_equal(predict(after_masking(call = \(x) x + 1, supports_masking = TRUE), x)[1], 4)
  expect_equal(predict(after_masking(call = \(x) x + 1, compute_mask = \(x, mask) !mask), x)[1], 1)
  remasked <- \(x) layer_rescaling(layer_masking(x + 1, 3), 1)
  expect_equal(predict(after_masking(call = remasked), x)[1], 3)
  expect_warning(expect_equal(predict(after_masking(call = \(x) x + 1), x)[1], 3), "drops the mask")
  counts <- Layer(
    "Count", call = \(x, mask = NULL) if (is.null(mask)) x[, 1, ] * 0 - 1 else op_sum(mask, 2)
  )
  expect_equal(predict(counts(layer_masking(keras_model_sequential(c(NA, 1)))), x)[1], 2)
  expect_equal(counts(x)[1], -1)
})

test_that("tokens are checked for an embedding within a layer", {
  layer_words <- Layer(
    "Words", \() self$table <- layer_embedding(input_dim = 5, output_dim = 2), \(x) self$table(x)
  )
  expect_input_error(predict(layer_words(keras_model_sequential()), rbind(c(1, 5))), "token")
})

test_that("a call can have further arguments, tensors among them", {
  mix <- Layer("Mix", call = \(x, other = 0, share = 0.5) (1 - share) * x + share * other)()
  a <- keras_input(1)
  b <- keras_input(1)
  model <- keras_model(c(a, b), list(mix(a, share = 0.25), mix(a), mix(a, other = b, share = 0.1)))
  expect_close(predict(model, list(10, 20)), c(7.5, 5, 11))
})

test_that("classes inherit, in keras3's way and as R6 classes", {
  doubled <- Layer(
    "Doubled", inherit = layer_affine, call = \(x) private$times * super$call(x),
    private = list(times = 2)
  )
  layer <- doubled(units = 1)
  x <- noise(2, 3)
  expect_close(layer(x), 2 * x %*% layer$weights[[1]])
  shifted <- R6::R6Class("Shifted", inherit = KerasLayer, public = list(
    by = NULL, initialize = function(by) self$by <- by,
    build = function(input_shape) {
      self$shift <- self$add_weight(
        name = "shift", shape = list(input_shape[[2]]), initializer = initializer_constant(self$by)
      )
    },
    call = function(x, mask = NULL) x + self$shift
  ))
  expect_close(
    predict(create_layer(shifted, keras_model_sequential(3), list(by = 2, name = "up")), x), x + 2
  )
  expect_input_error(Layer("Empty")(x), "no `call` method")
  expect_input_error(Layer("Odd", inherit = 1), "`inherit`")
})

test_that("arguments reach an inner layer by position and by name", {
  inner <- Layer(
    "Inner", call = function(a, state = 0, training = FALSE) a + state + 100 * training
  )()
  calls <- \(x) inner(x, 10) * inner(state = x, a = 2 * x) + inner(x, 0, TRUE)
  expect_close(in_lambda(calls, cbind(1)), 11 * 3 + 101)
})

test_that("an embedding of a vector has one more axis, as for positions", {
  table <- layer_embedding(input_dim = 3, output_dim = 2)
  placed <- in_lambda(\(x) x + table(op_arange(0, 2)), array(0, c(1, 3, 2)))
  expect_close(placed, table$weights)
  expect_identical(dim(table(keras_input(2)[, 1])), c(NA, 2L))
})

test_that("a callback can change a weight", {
  layer <- Layer(
    "Annealed", \() self$rate <- self$add_weight(shape(), "zeros", trainable = FALSE),
    \(x) x + self$rate
  )()
  model <- compile(layer(keras_model_sequential(1)), "sgd", "mae")
  anneal <- callback_lambda(on_epoch_end = \(epoch, logs) layer$rate$assign_add(2))
  expect_equal(fit(model, 0, 0, epochs = 3, callbacks = anneal)$metrics$loss, c(0, 2, 4))
})

test_that("a layer is traced again for other names, and for a vector in place of a column", {
  minus <- Layer("Minus", call = function(x) x$a - x$b)()
  input <- keras_input(1)
  both <- function(x) list(minus(list(a = 10 * x, b = x)), minus(list(b = x, a = 10 * x)))
  expect_close(unlist(predict(keras_model(input, both(input)), 1)), c(9, 9))
  expect_close(in_lambda(\(x) op_concatenate(both(x), -1), cbind(1)), c(9, 9))
  twice <- Layer("Twice", call = function(x) 2 * x)()
  twice(input)
  expect_close(in_lambda(\(x) twice(x[, 1]) * x[, 2], cbind(1:3, 1)), c(2, 4, 6))
})

test_that("a `mask` that is given reaches `call` as it is", {
  inner <- Layer("Inner", call = function(x, mask = NULL) x + mask)()
  expect_close(in_lambda(\(x) inner(x, mask = -100 * (x == 0)), rbind(c(1, 0))), c(1, -100))
  passing <- Layer("Passing", supports_masking = TRUE, call = function(x, mask = NULL) 2 * x)()
  pooled <- \(x) layer_global_average_pooling_1d(passing(x, mask = x[, , 1] > 1))
  expect_close(in_lambda(pooled, array(1:3, c(1, 3, 1))), 5)
})

test_that("a call on data is one batch", {
  expect_close(layer_lambda(f = \(x) x - mean(x))(cbind(1:64)), 1:64 - 32.5)
})

test_that("methods may name `self`, and classes take spliced and trailing arguments", {
  layer_times <- Layer(
    "Times",
    initialize = function(self, by, plus = 0) self$terms <- c(by, plus),
    call = function(self, x) x * self$terms[1] + self$terms[2],
    twice = mark_active(function(self) 2 * self$terms[1]),
  )
  layer <- layer_times(!!!list(by = 3), plus = 1, )
  expect_equal(layer(diag(2)), diag(2) * 3 + 1)
  expect_equal(layer$twice, 6)
})

test_that("a class's own from_config makes its layer again, and is inherited", {
  halved <- Layer(
    "Halved",
    initialize = function(gain) self$gain <- gain, call = function(x) x * self$gain,
    get_config = function() list(half = self$gain / 2),
    from_config = function(cls, config) cls(!!!list(gain = 2 * config$half))
  )
  for (class in c(halved, Layer("Child", inherit = halved))) {
    expect_equal(from_config(get_config(class(gain = 3)))(diag(2)), 3 * diag(2))
  }
})
