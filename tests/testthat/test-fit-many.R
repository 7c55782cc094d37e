set.seed(1)

test_that("models that differ in everything end as if fitted alone, on any number of threads", {
  local_settings()
  sizes <- c(5, 32, 7, 64, 16, 9)
  epochs <- c(3, 12, 1, 0, 12, 4)
  subsets <- list(1:30, NULL, 60:11, many_y > 0, c(1:10, 1:30), seq(2, 60, 2))
  weights <- (1:60) / 30
  callbacks <- list(
    callback_reduce_lr_on_plateau(patience = 1, min_delta = 0.02),
    callback_early_stopping(patience = 2, min_delta = 0.02, restore_best_weights = TRUE)
  )
  for (threads in c(1, 3)) {
    set_threads(threads)
    models <- stats::setNames(lapply(1:6, varied_model), letters[1:6])
    histories <- fit_many(
      models, many_x, many_y,
      subsets = subsets, batch_size = sizes, epochs = epochs, validation_split = 0.2,
      sample_weight = weights, callbacks = callbacks
    )
    expect_identical(histories, lapply(models, get_history))
    expect_lt(length(histories$b$epochs), 12)
    for (i in 1:6) {
      alone <- varied_model(i)
      rows <- subsets[[i]] %||% TRUE
      fit(
        alone, many_x[rows, ], many_y[rows],
        batch_size = sizes[i], epochs = epochs[i], validation_split = 0.2,
        sample_weight = weights[rows], callbacks = callbacks
      )
      expect_same_training(models[[i]], alone)
    }
  }
})

test_that("callbacks that need R, and validation data, give the same results", {
  halve <- callback_learning_rate_scheduler(function(epoch, rate) rate / 2)
  callbacks <- list(list(), list(halve), list(callback_early_stopping()))
  held_out <- list(many_x[1:9, ] + 1, many_y[1:9])
  models <- lapply(1:3, varied_model)
  fit_many(models, many_x, many_y, epochs = 3, callbacks = callbacks, validation_data = held_out)
  for (i in 1:3) {
    alone <- varied_model(i)
    fit(alone, many_x, many_y, epochs = 3, callbacks = callbacks[[i]], validation_data = held_out)
    expect_same_training(models[[i]], alone)
  }
})

test_that("each model keeps its columns and classes, whatever its loss", {
  models <- list(sparse = classifier(), hot = classifier(loss = "categorical_crossentropy"))
  fit_many(models, iris[1:4], iris$Species, epochs = 15, class_weight = list(setosa = 2))
  classes <- predict_many(models, iris[c(1, 120), 4:1], type = "class")
  expect_identical(classes, list(sparse = iris$Species[c(1, 120)], hot = iris$Species[c(1, 120)]))
})

test_that("the models share one copy of the data", {
  x <- noise(20000, 100)
  models <- lapply(c("mse", "mae", "huber", "mse"), function(loss) {
    compile(layer_dense(keras_model_sequential(), 1), "sgd", loss)
  })
  reset_memory_stats(test_device)
  fit_many(models, x, x[, 1], subsets = list(1:40, 21:60, 41:80, 61:100), validation_split = 0.5)
  expect_gt(get_memory_info(test_device)$peak, 4 * length(x))
  expect_lt(get_memory_info(test_device)$peak, 1.3 * 4 * length(x))
  expect_identical(nrow(memory_allocations(test_device)), 0L)
})

test_that("a model that diverges or does not fit costs only itself", {
  local_settings()
  set_memory_limit(test_device, "2MB")
  vast <- compile(layer_dense(layer_dense(keras_model_sequential(1), 1e5), 1), "adam", "mse")
  models <- list(scalar_model(), scalar_model(optimizer_sgd(1e15)), vast, scalar_model())
  expect_warning(histories <- fit_many(models, 1, 1, epochs = 5), "2 of 4 models failed: 2, 3")
  expect_match(histories[[2]]$error, "diverged")
  expect_match(histories[[3]]$error, "memory")
  expect_true(is.finite(weight_value(models[[2]])))
  expect_close(weight_value(models[[4]]), 1 - 0.8^5)
})

test_that("an interrupt leaves every model at a whole step", {
  skip_without_sigint()
  seen <- in_new_process(function(make) {
    # A first call is slow, and could take the whole second on a busy machine.
    fit_many(list(make()), 1, 1)
    models <- list(make(), make())
    # Counted from the first model's end, since a busy machine is slow to start.
    signal <- sprintf("sleep 0.5 && kill -INT %d", Sys.getpid())
    later <- bquote(if (!stopped) system(.(signal), wait = FALSE))
    trace("end_trial", exit = later, where = asNamespace("minnow"), print = FALSE)
    ended <- tryCatch(fit_many(models, 1, 1, epochs = c(2, 1e9)), interrupt = function(i) "early")
    steps <- models[[2]]$optimizer$iterations
    list(ended, models[[1]]$optimizer$iterations, steps, length(get_history(models[[2]])$epochs))
  }, make = rlang::set_env(scalar_model, globalenv()))
  expect_identical(seen[1:2], list("early", 2))
  expect_gt(seen[[3]], 2)
  expect_lte(abs(seen[[3]] - seen[[4]]), 1)
})

test_that("a mistake is an error before any model changes", {
  models <- list(varied_model(1), regressor(inputs = 3))
  expect_input_error(fit_many(models, many_x, many_y), "models\\[\\[2\\]\\]")
  expect_input_error(models[[1]]$inputs, "does not know the shape")
  two <- list(regressor(4), regressor(4))
  many <- function(...) fit_many(two, many_x, many_y, ...)
  expect_input_error(fit_many(two[[1]], many_x, many_y), "a list of models")
  expect_input_error(fit_many(list(two[[1]], 1), many_x, many_y), "models\\[\\[2\\]\\]")
  expect_input_error(fit_many(two[c(1, 2, 1)], many_x, many_y), "Models 1 and 3")
  expect_input_error(fit_many(two, batches_of(many_x, many_y, 5), NULL), "generator")
  expect_input_error(many(epochs = 1:3), "one for each of 2 models")
  expect_input_error(many(subsets = list(1:3)), "the rows of each")
  expect_input_error(many(subsets = list(1:3, 0:3)), "from 1 to 60")
  expect_input_error(many(callbacks = callback_csv_logger(tempfile())), "Every model would write")
  expect_null(get_history(two[[1]]))
  expect_identical(fit_many(list(), many_x, many_y), list())
})

test_that("models may share a layer only if it is frozen", {
  base <- layer_dense(units = 3, name = "base")
  on_base <- function() compile(layer_dense(base(keras_model_sequential(4)), 1), "sgd", "mse")
  models <- list(on_base(), on_base())
  expect_input_error(fit_many(models, many_x, many_y), "would both train 'base'")
  freeze_weights(base)
  expect_length(fit_many(models, many_x, many_y), 2)
})

test_that("what is given for each model is matched to named models by name", {
  models <- list(south = regressor(4), north = regressor(4))
  alone <- lapply(models, copy_model)
  rows <- list(north = 1:6, south = 7:12)
  fit_many(models, many_x, many_y, subsets = rows, epochs = c(north = 1, south = 3))
  fit_many(unname(alone), many_x, many_y, subsets = rev(rows), epochs = c(3, 1))
  expect_identical(lapply(models, get_weights), lapply(alone, get_weights))
  expect_warning(
    fit_many(models, many_x, many_y, epochs = c(north = 1, east = 1)), "only some of the names"
  )
  expect_no_warning(fit_many(models, many_x, many_y, epochs = c(a = 1, b = 1)))
})
