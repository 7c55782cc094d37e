noise <- function(...) array(stats::rnorm(prod(...)), c(...))

regressor <- function(inputs = 3, outputs = 1, optimizer = optimizer_adam(0.01), ...) {
  keras_model_sequential(inputs) |>
    layer_dense(5, activation = "tanh") |>
    layer_dense(outputs) |>
    compile(optimizer, "mse", ...)
}

classifier <- function(units = 3, loss = "sparse_categorical_crossentropy", inputs = NULL) {
  keras_model_sequential(inputs) |>
    layer_dense(units, activation = if (units == 1) "sigmoid" else "softmax") |>
    compile(optimizer_adam(0.1), loss, "accuracy")
}

# Everything that makes a step depend on the steps before it.
stateful_model <- function(inputs = 4, units = 8) {
  keras_model_sequential(inputs) |>
    layer_dense(units, activation = "relu") |>
    layer_batch_normalization() |>
    layer_dropout(0.3) |>
    layer_dense(1) |>
    compile(optimizer_adam(learning_rate_schedule_exponential_decay(0.02, 5, 0.8)), "mse")
}

# One weight from 0, whose loss on x = 1 and y = 1 is (w - 1)^2.
scalar_model <- function(optimizer = optimizer_sgd(0.1), ...) {
  keras_model_sequential(1) |>
    layer_dense(1, use_bias = FALSE, kernel_initializer = "zeros") |>
    compile(optimizer, "mse", ...)
}

weight_value <- function(model) c(get_weights(model)[[1]])

# Two inputs, two outputs, a shared layer and a nested model.
branching_model <- function() {
  inner <- keras_model_sequential(name = "inner") |>
    layer_dense(3, activation = "gelu", name = "inner_dense") |>
    layer_layer_normalization(name = "inner_norm")
  shared <- layer_dense(units = 4, kernel_regularizer = regularizer_l2(0.01), name = "shared")
  left <- keras_input(2, name = "left")
  right <- keras_input(2, name = "right")
  joined <- layer_concatenate(shared(left), inner(shared(right)), name = "joined") |>
    layer_batch_normalization(name = "norm") |>
    layer_dropout(0.2, name = "drop")
  outputs <- list(
    size = layer_dense(joined, 1, name = "size_head"),
    kind = layer_dense(joined, 2, activation = "softmax", name = "kind_head")
  )
  keras_model(list(left, right), outputs, name = "branching") |> compile(
    optimizer_adam(learning_rate_schedule_cosine_decay(0.01, 40), amsgrad = TRUE),
    list(size = loss_huber(delta = 0.3), kind = "sparse_categorical_crossentropy"),
    metrics = list(size = "mae", kind = "accuracy"), loss_weights = c(1, 0.5)
  )
}

branching_data <- function() {
  list(
    x = list(
      left = data.frame(a = sin(1:12), b = cos(1:12)),
      right = data.frame(side = factor(rep(c("up", "d\u00e9j\u00e0"), 6)))
    ),
    y = list(size = (1:12) / 10, kind = factor(rep(c("cat", "dog", "dog"), 4)))
  )
}

# Gives the rows in batches, then NULL, and then starts again.
batches_of <- function(x, y, size) {
  first <- 1
  function() {
    if (first > nrow(x)) {
      first <<- 1
      return(NULL)
    }
    rows <- first:min(first + size - 1, nrow(x))
    first <<- first + size
    list(x[rows, , drop = FALSE], y[rows])
  }
}

expect_input_error <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "minnow_input_error")
}

expect_file_error <- function(code, pattern = NULL) {
  testthat::expect_error(code, pattern, class = "minnow_file_error")
}

expect_device_error <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "minnow_device_error")
}

# Undoes the calling test's settings when it ends.
local_settings <- function(frame = parent.frame()) {
  former <- the$settings
  withr::defer(set_session(do.call(session_config, former)), frame)
}

expect_close <- function(object, expected, tolerance = 1e-5) {
  testthat::expect_equal(
    unname(unlist(object)), unname(c(unlist(expected))), tolerance = tolerance, ignore_attr = TRUE
  )
}

# An array as the scripts in tools/keras store it.
as_array <- function(stored) aperm(array(unlist(stored$values), rev(unlist(stored$shape))))

untimed <- function(history) replace(history, "timing", NULL)

expect_same_weights <- function(a, b) testthat::expect_identical(get_weights(a), get_weights(b))

# `fun` runs in a new R process with the installed package attached.
in_new_process <- function(fun, ..., background = FALSE) {
  environment(fun) <- globalenv()
  attached <- function(fun, args) {
    library(minnow)
    options(keras.verbose = 0)
    do.call(fun, args)
  }
  (if (background) callr::r_bg else callr::r)(attached, list(fun, list(...)))
}

wait_for <- function(ready, process) {
  while (!ready()) {
    if (!process$is_alive()) stop("The process ended early: ", process$read_all_error())
    Sys.sleep(0.005)
  }
}
