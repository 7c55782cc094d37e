by_hand <- function(training, held_out, weights = NULL, transform = identity) {
  model <- build_fixed()
  x <- transform(many_x)
  fit(
    model, x[training, ], many_y[training],
    epochs = 3, shuffle = FALSE, sample_weight = weights[training]
  )
  evaluate(model, x[held_out, ], many_y[held_out], sample_weight = weights[held_out])$loss
}

test_that("each fold trains afresh on its own rows and weights, and evaluates on the rest", {
  ids <- rep(c("b", "a", "c"), 20)
  weights <- (1:60) / 20
  results <- cross_validate(
    build_fixed, many_x, many_y, ids,
    epochs = 3, shuffle = FALSE, sample_weight = weights
  )
  expect_named(results, c("fold", "loss", "epochs_run", "error"))
  expect_close(
    results$loss, lapply(letters[1:3], function(id) by_hand(ids != id, ids == id, weights))
  )
})

test_that("resamples are used exactly", {
  skip_if_not_installed("rsample")
  set.seed(1)
  resamples <- rsample::bootstraps(data.frame(row = 1:60), 2)
  results <- cross_validate(build_fixed, many_x, many_y, resamples, epochs = 3, shuffle = FALSE)
  expect_close(results$loss, lapply(resamples$splits, function(split) {
    by_hand(rsample::analysis(split)$row, rsample::assessment(split)$row)
  }))
  expect_input_error(cross_validate(build_fixed, 1:9, 1:9, resamples), "resamples 60 rows")
})

test_that("a count of folds is stratified for classes in any form", {
  classes <- rep(0:2, c(30, 10, 20))
  forms <- list(factor(classes), classes, to_categorical(classes))
  losses <- paste0(c("", "sparse_", ""), "categorical_crossentropy")
  for (i in 1:3) {
    results <- cross_validate(
      function() classifier(loss = losses[i]), many_x, forms[[i]], keep = "predictions"
    )
    rows <- lapply(results$predictions, `[[`, "row")
    expect_setequal(unlist(rows), 1:60)
    for (fold in rows) expect_identical(tabulate(classes[fold] + 1), c(6L, 2L, 4L))
  }
})

test_that("held-out rows reach neither preprocessing, training nor early stopping", {
  centre <- function(x, y) {
    means <- colMeans(x) + mean(y)
    function(x) sweep(x, 2, means)
  }
  first_fold <- function(x, y) {
    set.seed(1)
    cross_validate(
      build_regressor, x, y, rep(1:3, each = 20),
      epochs = 30, preprocess = centre, keep = "models",
      callbacks = callback_early_stopping(min_delta = 0.01)
    )[1, ]
  }
  plain <- first_fold(many_x, many_y)
  spoiled <- first_fold(many_x + 100 * (1:60 <= 20), many_y + 100 * (1:60 <= 20))
  expect_same_weights(spoiled$models[[1]], plain$models[[1]])
  expect_gt(spoiled$loss, 100 * plain$loss)
  expect_lt(plain$epochs_run, 30)
})

test_that("a model that is kept applies its own preprocessing", {
  shift <- function(x, y) function(x) x + 3
  search <- grid_search(
    build_fixed, list(epochs = 3), many_x, many_y, rep(1:2, 30),
    shuffle = FALSE, preprocess = shift, keep = c("models", "predictions")
  )
  odd <- 1:60 %% 2 == 1
  expect_close(search$results$loss[1], by_hand(!odd, odd, transform = function(x) x + 3))
  expect_close(mean((search$predictions[[1]]$prediction - many_y[odd])^2), search$results$loss[1])
  expect_close(
    evaluate(search$models[[1]], many_x[odd, ], many_y[odd])$loss, search$results$loss[1]
  )
  whole <- build_fixed()
  fit(whole, many_x + 3, many_y, epochs = 3, shuffle = FALSE)
  expect_identical(predict(search, many_x), predict(whole, many_x + 3))
  expect_identical(predict(copy_model(search$best_model), many_x), predict(search, many_x))
  expect_file_error(save_model(search$best_model, tempfile()), "saveRDS")
})

test_that("layers from outside `build` carry nothing from one trial to the next", {
  outside <- layer_dense(units = 1, kernel_initializer = "zeros")
  build <- function() compile(outside(keras_model_sequential(4)), optimizer_adam(0.05), "mse")
  results <- function(build) {
    cross_validate(build, many_x, many_y, rep(1:3, 20), shuffle = FALSE, keep = "models")$loss
  }
  expect_identical(results(build), results(build_fixed))
  one <- build_fixed()
  expect_input_error(cross_validate(function() one, many_x, many_y), "a new model each time")
})

test_that("a search ranks its candidates, and repeats on any number of threads", {
  local_settings()
  search <- small_search()
  expect_named(
    search$results, c("candidate", "units", "rate", "fold", "loss", "mae", "epochs_run", "error")
  )
  means <- tapply(search$results$loss, search$results$candidate, mean)
  expect_close(search$summary$loss, sort(means))
  expect_identical(search$best_params, as.list(search$summary[1, c("units", "rate")]))
  expect_identical(
    search$importance[1, c("setting", "best")], data.frame(setting = "rate", best = "0.05")
  )
  expect_identical(small_search(metric = "mae", direction = "max")$best_params$rate, 0.001)
  after <- stats::runif(1)
  for (threads in c(1, 4)) {
    set_threads(threads)
    expect_same_search(small_search(), search)
    expect_identical(stats::runif(1), after)
  }
  expect_false(identical(small_search(seed = 2)$results, search$results))
})

test_that("a grid may hold factors, lists, epochs and the names of metrics", {
  build <- function(loss, sizes) {
    model <- keras_model_sequential()
    for (units in c(sizes, 1)) layer_dense(model, units)
    compile(model, "adam", loss)
  }
  grid <- data.frame(loss = factor(c("mse", "mae")), epochs = 1:2, batch_size = c(10, 20))
  grid$sizes <- list(2, c(3, 4))
  expect_warning(search <- grid_search(build, grid, many_x, many_y, 2, keep = "models"), "compare")
  expect_identical(search$results$param_loss, rep(c("mse", "mae"), each = 2))
  expect_identical(vapply(search$models, function(m) m$optimizer$iterations, 0), c(3, 3, 4, 4))
  expect_length(search$models[[4]]$layers, 3)
  expect_output(print(search), "3, 4")
})

test_that("accuracy is maximized", {
  search <- grid_search(
    classifier, list(epochs = c(0, 10)), iris[1:4], iris$Species, 2, metric = "accuracy"
  )
  expect_identical(search$best_params, list(epochs = 10))
})

test_that("a trial that diverges or can't be built costs only itself", {
  build <- function(rate) {
    if (rate == 0) stop("No such rate.")
    compile(layer_dense(keras_model_sequential(), 1), optimizer_sgd(rate), "mse")
  }
  expect_warning(
    search <- small_search(build = build, grid = list(rate = c(0, 1e20, 0.1))), "6 of 9 trials"
  )
  expect_match(search$results$error[1:3], "No such rate")
  expect_match(search$results$error[4:6], "diverged")
  expect_identical(search$summary$folds, c(3L, 0L, 0L))
  expect_identical(search$best_params, list(rate = 0.1))
  expect_error(small_search(build = build, grid = list(rate = 0)), "No such rate")
  expect_error(
    small_search(build = build, grid = list(rate = 1e20)), class = "minnow_diverged_error"
  )
})

test_that("callbacks that need R run in each trial", {
  still <- callback_learning_rate_scheduler(function(epoch, rate) 0)
  results <- cross_validate(build_fixed, many_x, many_y, rep(1:2, 30), callbacks = still)
  expect_close(results$loss, tapply(many_y^2, rep(1:2, 30), mean))
})

test_that("mistakes in the call are errors at once", {
  expect_input_error(small_search(grid = list(unit = 1)), "not an argument of `build`")
  expect_input_error(small_search(grid = list(units = numeric())), "at least one value")
  expect_input_error(small_search(grid = list(1)), "needs a name")
  expect_input_error(small_search(folds = 61), "can't make 61 folds")
  expect_input_error(small_search(folds = rep(1, 60)), "two folds or more")
  expect_input_error(small_search(x = many_x[-1, ]), "59 rows")
  expect_input_error(small_search(x = replace(many_x, 7, NA)), "NA in row 7")
  expect_input_error(small_search(metric = "auc"), "\"loss\", \"mae\"")
  expect_input_error(small_search(keep = "all"), "predictions")
  expect_input_error(small_search(validation_data = list(1, 1)), "validation_data")
  expect_input_error(small_search(preprocess = function(x, y) x), "must return a function")
  expect_input_error(small_search(build = function(...) 1), "must return a compiled model")
})

test_that("the result prints, plots and converts", {
  search <- small_search()
  expect_identical(as.data.frame(search), search$summary)
  expect_output(print(search), "4 candidates with 3 folds.*The best candidates.*rate +80% +0.05")
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  plot(search)
  expect_gt(length(grDevices::recordPlot()[[1]]), 10)
  expect_output(
    print(cross_validate(build_fixed, many_x, many_y, keep = "models")), "With \\$models"
  )
  expect_output(small_search(verbose = 1), "^Trained 12 models on [^\n]*$")
})

test_that("an error in a callback costs only its trial", {
  calls <- 0
  fails <- callback_lambda(on_train_begin = function(logs) {
    calls <<- calls + 1
    if (calls == 2) stop("Oh")
  })
  expect_warning(
    results <- suppressMessages(cross_validate(build_fixed, many_x, many_y, 3, callbacks = fails)),
    "Oh"
  )
  expect_identical(results$error, c(NA, "Oh", NA))
})

test_that("settings that make no difference explain nothing", {
  search <- small_search(build = function(...) build_fixed(), shuffle = FALSE)
  expect_identical(search$importance$share, c(0, 0))
})

test_that("a class that a fold lacks is still known after preprocessing", {
  labels <- c("rare", rep(c("a", "b"), 30)[-1])
  results <- cross_validate(classifier, many_x, labels, 2, preprocess = function(x, y) identity)
  expect_identical(results$error, c(NA_character_, NA))
})

test_that("the best model trains on all rows, for as long as its folds chose", {
  stopping <- callback_early_stopping(min_delta = 100, patience = 3, restore_best_weights = TRUE)
  search <- grid_search(
    build_fixed, list(epochs = 9), many_x, many_y,
    batch_size = 1, callbacks = list(stopping, callback_reduce_lr_on_plateau())
  )
  expect_identical(search$results$epochs_run, rep(4L, 5))
  expect_identical(search$best_model$optimizer$iterations, 60)
})

test_that("a bootstrap's copies of a row are never on both sides of the validation split", {
  data <- list(rows = 20)
  for (seed in 1:20) {
    set.seed(seed)
    rows <- mix_rows(sample(20, replace = TRUE))
    sources <- fit_sources(data, fit_options(validation_split = 0.4), rows)
    expect_length(intersect(sources$training$listed, sources$validation$listed), 0)
    expect_setequal(c(sources$training$listed, sources$validation$listed), rows)
  }
})

test_that("a held-out loss leaves out the penalty", {
  build <- function(l2) {
    keras_model_sequential() |>
      layer_dense(1, kernel_regularizer = regularizer_l2(l2), activity_regularizer = "l1") |>
      compile(optimizer_adam(0.05), "mse", "mse")
  }
  # The second callback takes the trials through R.
  for (callbacks in list(NULL, callback_lambda())) {
    search <- small_search(
      build = build, grid = list(l2 = c(0, 1)), callbacks = callbacks, keep = "models",
      validation_split = 0.2
    )
    expect_close(search$results$loss, search$results$mse)
    expect_named(search$results, c("candidate", "l2", "fold", "loss", "mse", "epochs_run", "error"))
    expect_named(get_history(search$models[[1]])$metrics, c("loss", "mse", "val_loss", "val_mse"))
    results <- evaluate(search$models[[6]], many_x, many_y)
    expect_named(results, c("loss", "mse"))
    expect_gt(results$loss, results$mse)
  }
})

test_that("a ranking by losses that don't compare is pointed out", {
  build <- function(delta) compile(build_fixed(), "sgd", loss_huber(delta = delta), "mae")
  search <- function(...) small_search(build = build, grid = list(delta = c(0.1, 1)), ...)
  expect_warning(search(), "defined differently")
  expect_silent(search(metric = "mae"))
})

test_that("the best model trains for as long as the epochs that its folds restored", {
  keep_best <- callback_early_stopping(patience = 100, restore_best_weights = TRUE)
  set.seed(1)
  search <- grid_search(
    build_regressor, list(units = 30), noise(60, 10), noise(60), 3,
    epochs = 40, callbacks = keep_best, keep = "models"
  )
  restored <- vapply(search$models, function(model) get_history(model)$restored_epoch, 0)
  expect_lt(median(restored), 40)
  expect_length(get_history(search$best_model)$epochs, median(restored))
})

test_that("evaluate() takes a search's best model", {
  search <- small_search()
  expect_identical(evaluate(search, many_x, many_y), evaluate(search$best_model, many_x, many_y))
})

test_that("candidates with and without a mask don't compare", {
  build <- function(mask, steps = TRUE) {
    keras_model_sequential() |>
      layer_embedding(3, 2, mask_zero = mask) |>
      layer_simple_rnn(1, return_sequences = steps) |>
      compile("sgd", "mse")
  }
  x <- cbind(rep(1:2, 3), 0)
  grid <- list(mask = c(TRUE, FALSE))
  expect_warning(grid_search(build, grid, x, array(1:12, c(6, 2, 1)), 2), "padding")
  expect_no_warning(grid_search(build, c(grid, steps = FALSE), x, c(1, 5, 2, 4, 6, 3), 2))
})
