test_that("models and searches spread over several GPUs, with the results of one", {
  local_gpus("4096:86,4096:86,4096:86")
  seen <- in_session({
    halve <- callback_learning_rate_scheduler(function(epoch, rate) rate / 2)
    train <- function(device) {
      models <- replicate(6, tiny_model())
      fit_many(
        models, features, targets,
        batch_size = 7:12, epochs = 3, callbacks = rep(list(list(), list(halve), list()), 2),
        device = device
      )
      list(weights = lapply(models, get_weights), devices = vapply(models, device_of, ""))
    }
    search <- function(device) {
      set.seed(1)
      cross_validate(tiny_model, features, targets, 4, keep = "models", device = device)
    }
    folds <- search(list_visible_devices("GPU"))
    set_visible_devices(c("GPU:0", "GPU:2"))
    list(
      one = train("GPU:0"), two = train(c("GPU:2", "cuda:0", "GPU:2")),
      losses = list(folds$loss, search("GPU:0")$loss), folds = vapply(folds$models, device_of, ""),
      problems = vapply(
        list(c("GPU:0", "CPU"), c("GPU:0", "GPU:1"), c("GPU:0", "GPU:3")),
        function(device) problem_of(train(device)), ""
      ),
      held = nrow(memory_allocations("GPU:0")) + nrow(memory_allocations("GPU:2"))
    )
  })
  expect_identical(seen$two$weights, seen$one$weights)
  expect_identical(seen$two$devices, rep(c("GPU:2", "GPU:0"), 3))
  expect_length(seen$losses[[1]], 4)
  expect_identical(seen$losses[[1]], seen$losses[[2]])
  expect_setequal(seen$folds, c("GPU:0", "GPU:1", "GPU:2"))
  Map(expect_match, seen$problems, c("must all be GPUs", "GPU:1 is hidden", "There is no GPU:3"))
  expect_identical(seen$held, 0L)
})

test_that("each GPU keeps its own limit, and passes on a model that it would have to split", {
  local_gpus("4096:86,4096:86")
  seen <- in_session({
    wide <- function() {
      set.seed(1)
      compile(layer_dense(layer_dense(keras_model_sequential(4), 32000), 1), "sgd", "mse")
    }
    train <- function(device) {
      models <- list(wide(), tiny_model(), tiny_model(), tiny_model())
      fit_many(models, features, targets, device = device)
      list(weights = lapply(models, get_weights), devices = vapply(models, device_of, ""))
    }
    set_memory_limit("GPU:0", "4MB")
    both <- with_messages(train(c("GPU:0", "GPU:1")))
    list(
      both = both, peak = get_memory_info("GPU:0")$peak, roomy = train("GPU:1"),
      tight = with_messages(train("GPU:0"))$said
    )
  })
  expect_match(seen$tight, "runs in parts")
  expect_identical(seen$both$said, character())
  expect_identical(seen$both$value$devices, c("GPU:1", "GPU:1", "GPU:0", "GPU:1"))
  expect_identical(seen$both$value$weights, seen$roomy$weights)
  expect_lte(unclass(seen$peak), 4 * 2^20)
})

test_that("a lost GPU costs only the models that were running on it", {
  local_gpus("4096:86,4096:86")
  seen <- in_session({
    train <- function(models, device, ...) {
      fit_many(models, features, targets, batch_size = 12, epochs = 4, device = device, ...)
    }
    whole <- tiny_model()
    train(list(whole), "GPU:1")
    # The limit keeps some models waiting for the GPU that fails.
    set_memory_limit("GPU", "1MB")
    models <- replicate(60, tiny_model())
    break_gpu <- callback_lambda(on_epoch_begin = function(epoch, logs) {
      if (epoch == 3) Sys.setenv(CUDA_SIM_FAIL = "700:2")
    })
    callbacks <- c(list(list(break_gpu)), rep(list(list()), 59))
    warnings <- character()
    histories <- withCallingHandlers(
      train(models, c("GPU:0", "GPU:1"), callbacks = callbacks),
      warning = function(warning) {
        warnings <<- c(warnings, conditionMessage(warning))
        invokeRestart("muffleWarning")
      }
    )
    # As for a search's next rung, or its best candidate.
    later <- tiny_model()
    suppressWarnings(train(list(later), c("GPU:0", "GPU:1")))
    list(warnings = warnings, later = device_of(later), models = data.frame(
      failed = vapply(histories, function(history) !is.null(history$error), NA),
      device = vapply(models, device_of, ""),
      epochs = lengths(lapply(histories, `[[`, "epochs")),
      steps = vapply(models, function(model) as.double(model$optimizer$iterations), 0),
      same = vapply(models, function(model) identical(get_weights(model), get_weights(whole)), NA)
    ))
  })
  models <- seen$models
  expect_match(seen$warnings[1], "GPU:0 has failed, and the other GPUs go on")
  expect_match(seen$warnings[2], "of 60 models failed: 1")
  expect_identical(seen$later, "GPU:1")
  expect_lt(sum(models$failed), 30)
  expect_identical(models$device, ifelse(models$failed, "GPU:0", "GPU:1"))
  expect_identical(models$same, !models$failed)
  expect_identical(models$steps, 2 * models$epochs)
})

test_that("halving moves trials between GPUs from rung to rung, with the results of one", {
  local_gpus("4096:86,4096:86")
  seen <- in_session({
    build <- function(rate) compile(tiny_model(), optimizer_adam(rate), "mse")
    stopping <- callback_early_stopping("loss", patience = 4, restore_best_weights = TRUE)
    search <- function(device, halving) {
      set.seed(1)
      random_search(
        build, list(rate = range_real(0.001, 0.1, log = TRUE)), features, targets, 4, 2,
        epochs = 4, callbacks = stopping, halving = halving, keep = "models", device = device
      )
    }
    two <- search(c("GPU:0", "GPU:1"), halving(2))
    won <- two$results$candidate == two$summary$candidate[1]
    list(
      results = list(two$results, search("GPU:0", halving(2))$results),
      weights = lapply(list(two, search("GPU:0", FALSE)), \(x) lapply(x$models[won], get_weights)),
      devices = vapply(two$models, device_of, "")
    )
  })
  expect_identical(seen$results[[1]], seen$results[[2]])
  expect_identical(seen$weights[[1]], seen$weights[[2]])
  expect_setequal(seen$devices, c("GPU:0", "GPU:1"))
})
