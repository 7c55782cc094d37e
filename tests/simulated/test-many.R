test_that("small models train together without cuBLAS, in launches that do not grow with them", {
  local_gpus()
  withr::local_envvar(CUDA_SIM_FAIL = "700:cublasCreate")
  launches_for <- function(count) {
    withr::local_envvar(CUDA_SIM_REPORT = withr::local_tempfile())
    same <- in_session(count = count, {
      use_device("GPU")
      models <- replicate(count, tiny_model())
      fit_many(models, features, targets, batch_size = 12, epochs = 3, validation_split = 0.25)
      alone <- train_tiny(epochs = 3, validation_split = 0.25)
      identical(get_weights(models[[count]]), get_weights(alone))
    })
    expect_true(same)
    sum(utils::read.table(Sys.getenv("CUDA_SIM_REPORT"))[[1]])
  }
  expect_identical(c(launches_for(2), launches_for(40)), c(12L, 12L))
})

test_that("models with an embedding and 256 units share their launches, and end as if alone", {
  local_gpus()
  launches_for <- function(count) {
    withr::local_envvar(CUDA_SIM_PROFILE = withr::local_tempfile())
    same <- in_session(count = count, {
      use_device("GPU")
      build <- function(i) {
        set.seed(i)
        keras_model_sequential(4) |>
          layer_embedding(2000, 8) |>
          layer_global_average_pooling_1d() |>
          layer_dense(256, activation = "relu") |>
          layer_dropout(i / 50) |>
          layer_dense(1) |>
          compile(optimizer_adam(i / 1000), "mse")
      }
      words <- matrix(1:96, 24)
      models <- lapply(seq_len(count), build)
      fit_many(models, words, targets, batch_size = 12, epochs = 2)
      alone <- build(count)
      fit(alone, words, targets, batch_size = 12, epochs = 2)
      identical(get_weights(models[[count]]), get_weights(alone))
    })
    expect_true(same)
    profile <- utils::read.table(Sys.getenv("CUDA_SIM_PROFILE"), header = TRUE)
    stats::setNames(profile$launches, profile$kernel)
  }
  few <- launches_for(2)
  expect_identical(few[["minnow_batched_update"]], 4L)
  expect_identical(launches_for(8), few)
})

test_that("a memory limit makes smaller waves, and the same results", {
  local_gpus("2048:75")
  seen <- in_session({
    weights <- function() {
      models <- replicate(60, tiny_model())
      fit_many(models, features, targets, epochs = 1:60 %% 3, device = "GPU")
      lapply(models, get_weights)
    }
    set_memory_limit("GPU", "1MB")
    tight <- weights()
    peak <- get_memory_info("GPU")$peak
    set_memory_limit("GPU")
    list(same = identical(weights(), tight), peaks = c(peak, get_memory_info("GPU")$peak))
  })
  expect_true(seen$same)
  expect_identical(unclass(seen$peaks) <= 2^20, c(TRUE, FALSE))
})

test_that("the workers of a search spread over the GPUs", {
  local_gpus("4096:86,4096:86")
  for (plan in c("multisession", "multicore")) {
    devices <- in_session(plan = plan, {
      future::plan(plan, workers = 2)
      # Long enough for the first batches to overlap.
      build <- function() {
        Sys.sleep(1)
        tiny_model()
      }
      folds <- cross_validate(build, features, targets, 2, keep = "models", device = "GPU")
      vapply(folds$models, device_of, "")
    })
    expect_setequal(devices, c("GPU:0", "GPU:1"))
  }
})

test_that("when the GPU is lost, the models are as they were and train on elsewhere", {
  local_gpus()
  seen <- in_session({
    models <- replicate(3, tiny_model())
    Sys.setenv(CUDA_SIM_FAIL = "700:cuLaunchKernel")
    problem <- problem_of(fit_many(models, features, targets, device = "GPU"))
    fit_many(models, features, targets, batch_size = 12, device = "CPU")
    list(problem, identical(get_weights(models[[3]]), get_weights(train_tiny(device = "CPU"))))
  })
  expect_match(seen[[1]], "The GPU has failed")
  expect_true(seen[[2]])
})

test_that("a GPU that is lost in mid-training leaves each model at its last whole epoch", {
  local_gpus()
  seen <- in_session({
    train <- function(models, epochs) {
      fit_many(models, features, targets, batch_size = 12, epochs = epochs, device = "GPU")
    }
    models <- replicate(3, tiny_model())
    whole <- tiny_model()
    train(list(whole), 0)
    Sys.setenv(CUDA_SIM_FAIL = "700:200")
    problem <- problem_of(train(models, 1000))
    epochs <- vapply(models, function(model) length(get_history(model)$epochs), 0)
    train_tiny(whole, epochs = epochs[3], device = "CPU")
    list(
      problem = problem, epochs = epochs,
      lost = get_weights(models[[3]]), whole = get_weights(whole),
      steps = vapply(models, function(model) as.double(model$optimizer$iterations), 0)
    )
  })
  expect_match(seen$problem, "The GPU has failed")
  expect_true(all(seen$epochs > 0))
  expect_identical(seen$steps, 2 * seen$epochs)
  expect_equal(seen$lost, seen$whole, tolerance = 1e-5)
})

test_that("under \"auto\", batched models count together only if they have one shape", {
  local_gpus()
  seen <- in_session({
    device_for <- function(widths) {
      models <- lapply(widths, function(units) {
        keras_model_sequential(4) |>
          layer_dense(256) |>
          layer_dense(units) |>
          layer_dense(1) |>
          compile("sgd", "mse")
      })
      suppressMessages(fit_many(models, features, targets, batch_size = 24, epochs = 1))
      device_of(models[[1]])
    }
    # With CUDA started, only the size of a step decides.
    train_tiny(device = "GPU")
    c(device_for(c(300, 301)), device_for(c(300, 300)))
  })
  expect_identical(seen, c("CPU:0", "GPU:0"))
})

test_that("under \"auto\", large models take a GPU that has no cuBLAS", {
  local_gpus("2048:61")
  local_no_cublas()
  seen <- in_session(with_messages(
    device_of(train_large(function(model, ...) fit_many(list(model), ...)))
  ))
  expect_identical(seen, list(value = "GPU:0", said = character()))
})
