# Every built-in callback, and functions that read and change the model at each kind of event.
all_callbacks <- function(model, folder, seen) {
  note <- function(event) {
    function(...) seen$calls <- c(seen$calls, list(list(event, ..., get_weights(model)[[1]][1])))
  }
  list(
    callback_terminate_on_nan(),
    callback_lambda(
      note("epoch"), note("epoch end"), note("begin"), note("end"),
      on_train_batch_end = note("batch"), on_test_end = note("test")
    ),
    callback_reduce_lr_on_plateau(patience = 1, min_delta = 0.05),
    callback_learning_rate_scheduler(function(epoch, rate) rate * 1.5),
    callback_early_stopping(patience = 9, restore_best_weights = TRUE),
    callback_lambda(on_epoch_end = function(epoch, logs) {
      if (epoch == 2) set_weights(model, lapply(get_weights(model), `*`, 0.5))
      if (epoch == 4) model$stop_training <- TRUE
    }),
    callback_csv_logger(file.path(folder, "log.csv")),
    callback_model_checkpoint(file.path(folder, "best.safetensors"), save_best_only = TRUE),
    callback_model_checkpoint(file.path(folder, "{epoch}-{batch}.safetensors"), save_freq = 5),
    callback_backup_and_restore(folder)
  )
}

test_that("with every callback, each model ends as if fitted alone, and so do its files", {
  local_settings()
  set_threads(2)
  prepare <- function(i) {
    case <- list(model = varied_model(i), folder = tempfile(), seen = new.env())
    c(case, callbacks = list(do.call(all_callbacks, case)))
  }
  cases <- lapply(1:3, prepare)
  expect_silent(fit_many(
    lapply(cases, `[[`, "model"), many_x, many_y,
    epochs = 6, validation_split = 0.2, callbacks = lapply(cases, `[[`, "callbacks")
  ))
  for (i in 1:3) {
    alone <- prepare(i)
    fit(
      alone$model, many_x, many_y,
      epochs = 6, validation_split = 0.2, callbacks = alone$callbacks
    )
    expect_length(get_history(alone$model)$epochs, 4)
    expect_identical(cases[[i]]$seen$calls, alone$seen$calls)
    expect_identical(dir(cases[[i]]$folder), dir(alone$folder))
    paths <- function(name) file.path(c(cases[[i]]$folder, alone$folder), name)
    do.call(expect_identical, lapply(paths("log.csv"), readLines))
    do.call(expect_same_weights, lapply(paths("best.safetensors"), load_model))
    expect_same_training(cases[[i]]$model, alone$model)
  }
})

test_that("models with R callbacks train side by side", {
  local_settings()
  set_threads(2)
  models <- list(scalar_model(), scalar_model())
  begun <- c(FALSE, FALSE)
  # Each goes on until it has seen the other at work.
  callbacks <- lapply(1:2, function(i) {
    list(callback_lambda(on_epoch_end = function(epoch, logs) {
      begun[i] <<- TRUE
      models[[i]]$stop_training <- all(begun)
    }))
  })
  histories <- fit_many(models, 1, 1, epochs = 5000, callbacks = callbacks)
  expect_lt(max(lengths(lapply(histories, `[[`, "epochs"))), 5000)
})

test_that("an error in a callback ends the call, and backups then resume", {
  local_settings()
  set_threads(2)
  folders <- replicate(2, tempfile())
  train <- function(crashes) {
    models <- lapply(1:2, varied_model)
    crash <- callback_lambda(on_epoch_begin = function(epoch, logs) {
      if (crashes && epoch == 4) stop("crash")
    })
    callbacks <- lapply(folders, function(folder) {
      list(crash, callback_reduce_lr_on_plateau("loss", patience = 2, min_delta = 1),
           callback_backup_and_restore(folder))
    })
    fit_many(models, many_x, many_y, epochs = 6, callbacks = callbacks)
    models
  }
  straight <- train(FALSE)
  expect_error(train(TRUE), "crash")
  expect_true(any(file.exists(file.path(folders, "backup.safetensors"))))
  expect_identical(nrow(memory_allocations(test_device)), 0L)
  Map(expect_same_training, train(FALSE), straight)
})

test_that("an error in a callback leaves its model where it was, and costs a search one trial", {
  model <- scalar_model()
  crash <- callback_lambda(on_epoch_end = function(epoch, logs) if (epoch == 2) stop("crash"))
  expect_error(fit_many(list(model), 1, 1, epochs = 5, callbacks = crash), "crash")
  expect_close(weight_value(model), 1 - 0.8^2)
  refit <- callback_lambda(on_epoch_end = function(epoch, logs) fit(model, 1, 1))
  expect_input_error(fit_many(list(model), 1, 1, callbacks = refit), "is being trained")
  picky <- callback_learning_rate_scheduler(function(epoch, lr) if (lr > 0.01) stop("high") else lr)
  expect_warning(search <- small_search(callbacks = picky), "6 of 12 trials failed")
  expect_identical(is.na(search$results$error), search$results$rate < 0.01)
})

test_that("a callback's random numbers depend on its model alone", {
  local_settings()
  random <- callback_learning_rate_scheduler(function(epoch, rate) stats::runif(1, 0, 0.01))
  rates <- function(which, threads) {
    set_threads(threads)
    models <- lapply(which, varied_model)
    before <- .Random.seed
    histories <- fit_many(models, many_x, many_y, epochs = 5, callbacks = random)
    expect_identical(.Random.seed, before)
    lapply(histories, function(history) history$metrics$learning_rate)
  }
  together <- rates(1:4, 3)
  expect_identical(rev(rates(4:2, 1)), together[2:4])
  expect_length(unique(unlist(together)), 20)
})
