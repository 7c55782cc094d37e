test_that("a fleet with its loss and activation written in R stays in the fused kernel", {
  # These are the networks of the `custom` benchmark.
  local_gpus(CUDA_SIM_PROFILE = withr::local_tempfile())
  seen <- in_session(lapply(c(cpu = "CPU", gpu = "GPU"), function(device) {
    cross_entropy <- function(y_true, y_pred) {
      wanted <- op_one_hot(y_true, ncol(y_pred), zero_indexed = TRUE)
      -op_sum(wanted * log(op_clip(y_pred, 1e-7, 1)), axis = -1)
    }
    set.seed(1)
    models <- lapply(c(0.03, 0.1), function(rate) {
      model <- keras_model_sequential(16)
      for (i in 1:3) layer_dense(model, 28, activation = function(x) op_maximum(x, 0))
      layer_dense(model, 26, activation = "softmax") |>
        compile(optimizer_adam(rate, epsilon = 0.01), cross_entropy, metrics = "accuracy")
    })
    x <- matrix(rnorm(64 * 16), 64)
    histories <- fit_many(models, x, 1:64 %% 26, epochs = 2, device = device)
    list(lapply(models, get_weights), lapply(histories, `[[`, "metrics"))
  }))
  expect_equal(seen$gpu, seen$cpu, tolerance = 1e-5)
  profile <- utils::read.table(Sys.getenv("CUDA_SIM_PROFILE"), header = TRUE)
  expect_identical(profile$kernel, "minnow_fused")
})

test_that("a Layer() and a step with two optimizers train as they do on the CPU", {
  local_gpus()
  seen <- in_session(lapply(c(cpu = "CPU", gpu = "GPU"), function(device) {
    layer_gated <- Layer(
      "Gated",
      build = function(input_shape) {
        self$kernel <- self$add_weight(shape(input_shape[[2]], 4), "glorot_uniform")
        self$gate <- self$add_weight(shape(4), "ones")
      },
      call = function(x) op_matmul(x, self$kernel) * op_sigmoid(self$gate)
    )
    adversaries <- Model(
      "Adversaries",
      initialize = function() {
        self$generator <- keras_model_sequential(2) |> layer_gated()
        self$critic <- keras_model_sequential(4) |>
          layer_dense(8, activation = "tanh") |>
          layer_dense(1)
        self$critic_optimizer <- optimizer_sgd(0.1, momentum = 0.5)
      },
      call = function(x) self$critic(x),
      train_step = function(data) {
        fake <- self$generator(random_normal(c(op_shape(data)[[1]], 2)))
        descend <- function(optimizer, loss, part) {
          optimizer$apply(gradients(loss, part$trainable_weights), part$trainable_weights)
          loss
        }
        mistakes <- mean(op_softplus(self$critic(fake)) + op_softplus(-self$critic(data)))
        list(
          critic = descend(self$critic_optimizer, mistakes, self$critic),
          generator = descend(self$optimizer, mean(op_softplus(-self$critic(fake))), self$generator)
        )
      }
    )
    set.seed(1)
    model <- compile(adversaries(), optimizer_adam(0.05))
    train <- function() fit(model, features, batch_size = 10, epochs = 2, device = device)$metrics
    train()
    halfway <- get_weights(model)
    list(logs = train(), halfway = halfway, weights = get_weights(model), on = device_of(model))
  }))
  expect_identical(seen$gpu$on, "GPU:0")
  expect_false(any(mapply(identical, seen$gpu$weights, seen$gpu$halfway)))
  expect_equal(seen$gpu[c("logs", "weights")], seen$cpu[c("logs", "weights")], tolerance = 1e-5)
})
