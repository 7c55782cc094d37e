flowers <- iris[seq(1, 150, 2), ]

build_classifier <- function(units = 4, logits = FALSE, rate = 0.03) {
  keras_model_sequential() |>
    layer_dense(units, activation = "tanh") |>
    layer_dense(3, activation = if (!logits) "softmax") |>
    compile(
      optimizer_adam(rate), loss_sparse_categorical_crossentropy(from_logits = logits), "accuracy"
    )
}

softmax_rows <- function(logits) exp(logits) / rowSums(exp(logits))

weighted_sum <- function(parts, weights) Reduce(`+`, Map(`*`, parts, weights))

# A row for each row of the data.
out_of_fold <- function(search, candidate) {
  frame <- do.call(rbind, search$predictions[search$results$candidate == candidate])
  as.matrix(frame[order(frame$row), -1])
}

test_that("greedy selection draws with replacement, and ends at its best stage", {
  cost <- function(mean) c(abs(mean[[1]]), 0)
  expect_identical(greedy_draws(list(list(1), list(-2), list(9)), 10, cost), c(1L, 2L, 1L))
  expect_identical(greedy_draws(list(list(1), list(-2)), 1, cost), 1L)
  expect_identical(greedy_draws(list(list(2), list(1)), 1, function(mean) c(0, mean[[1]])), 2L)
})

test_that("a search's ensemble is the greedy choice on its out-of-fold predictions", {
  ids <- rep(1:3, 20)
  grid <- list(units = c(2, 3, 5, 8), rate = c(0.1, 0.2))
  search <- small_search(grid = grid, folds = ids, keep = "predictions")
  predictions <- lapply(1:8, out_of_fold, search = search)
  draws <- losses <- NULL
  for (stage in 1:12) {
    loss <- function(i) mean((Reduce(`+`, predictions[c(draws, i)]) / stage - many_y)^2)
    draws[stage] <- which.min(vapply(1:8, loss, 0))
    losses[stage] <- mean((Reduce(`+`, predictions[draws]) / stage - many_y)^2)
  }
  draws <- draws[seq_len(which.min(losses))]
  model <- ensemble(search, 12)
  members <- model$members
  expect_gt(nrow(members), 1)
  expect_named(members, c("candidate", "units", "rate", "loss", "weight"))
  expect_equal(members$weight, tabulate(draws, 8)[members$candidate] / length(draws))
  own <- search$summary[match(members$candidate, search$summary$candidate), ]
  expect_equal(members$loss, own$loss, tolerance = 1e-5)
  errors <- (weighted_sum(predictions[members$candidate], members$weight) - many_y)^2
  expect_equal(
    model[["out_of_fold"]],
    list(loss = mean(errors), std_error = sd(tapply(errors, ids, mean)) / sqrt(3)),
    tolerance = 1e-4
  )
  expect_lt(model$out_of_fold$loss, search$summary$loss[1])
  names <- paste0("member_", seq_len(nrow(members)))
  each <- lapply(names, function(name) predict(get_layer(model, name), many_x))
  expect_equal(predict(model, many_x), weighted_sum(each, members$weight), tolerance = 1e-5)
  expect_output(print(model), "An ensemble of .*weight.*standard error.*optimistic")

  # Without `keep`, the same trials are trained again, and the user's seed is left alone.
  plain <- small_search(grid = grid, folds = ids)
  seed <- .Random.seed
  again <- ensemble(plain, 12)
  expect_identical(.Random.seed, seed)
  expect_identical(again$members, members)
  expect_same_weights(again, model)
})

test_that("a member is trained as the best model is, for the epochs that its own folds chose", {
  stopping <- list(callback_early_stopping(patience = 1, restore_best_weights = TRUE))
  set.seed(1)
  search <- grid_search(
    build_regressor, list(rate = c(0.05, 0.1, 0.3)), many_x, many_y, 3,
    epochs = 30, callbacks = stopping
  )
  expect_same_weights(ensemble(search, candidates = 1), search$best_model)
  pool <- candidate_pool(search, Inf, NULL, 0)
  chosen <- tapply(search$results$epochs_run - 1, search$results$candidate, median)
  expect_gt(length(unique(chosen)), 1)
  epochs <- vapply(pool$models, function(model) length(model$history$epochs), 0)
  expect_equal(epochs, as.vector(chosen[pool$candidates]))
})

test_that("logits, labels, sample weights and preprocess follow a search into its ensemble", {
  standardize <- function(x, y) {
    centre <- colMeans(x)
    function(x) scale(x, centre, FALSE)
  }
  weights <- rep(1:3, 25)
  set.seed(2)
  search <- grid_search(
    build_classifier, list(units = 2:3, logits = c(TRUE, FALSE)), flowers[1:4],
    as.character(flowers$Species), rep(1:3, each = 1, length.out = 75),
    epochs = 8, preprocess = standardize, sample_weight = weights, keep = "predictions",
    metric = "accuracy"
  )
  model <- expect_no_warning(ensemble(search))
  members <- model$members
  expect_gt(nrow(members), 1)
  probabilities <- Map(function(candidate, logits) {
    (if (logits) softmax_rows else identity)(out_of_fold(search, candidate))
  }, members$candidate, members$logits)
  hits <- max.col(weighted_sum(probabilities, members$weight)) == as.integer(flowers$Species)
  expect_equal(model$out_of_fold$accuracy, mean(hits), tolerance = 1e-6)
  expect_gte(model$out_of_fold$accuracy, search$summary$accuracy[1])
  classes <- predict(model, flowers[5:1], type = "class")
  expect_equal(evaluate(model, flowers, flowers$Species)$accuracy, mean(classes == flowers$Species))
  expect_gt(mean(classes == flowers$Species), 0.8)

  search$metric <- "loss"
  search$direction <- "minimize"
  alone <- ensemble(search, candidates = 1)
  expect_equal(alone$out_of_fold$loss, search$summary$loss[1], tolerance = 1e-5)
  expect_identical(predict(alone, flowers), predict(search, flowers))
})

test_that("a search with several outputs, steps and a loss of its own has an ensemble", {
  build <- function(rate) {
    input <- keras_input(4)
    outputs <- list(
      steps = input |> layer_dense(6) |> layer_reshape(c(3, 2)), sign = layer_dense(input, 1)
    )
    own <- function(y_true, y_pred) abs(y_true - y_pred)^1.5
    losses <- list(own, loss_binary_crossentropy(from_logits = TRUE))
    compile(keras_model(input, outputs), optimizer_adam(rate), losses)
  }
  y <- list(sign = many_y > 0, steps = array(cos(1:360), c(60, 3, 2)))
  set.seed(1)
  search <- grid_search(build, list(rate = c(0.1, 0.3)), many_x, y, 2, epochs = 3)
  model <- ensemble(search)
  own <- search$summary$loss[match(model$members$candidate, search$summary$candidate)]
  expect_equal(model$members$loss, own, tolerance = 1e-5)
  expect_named(predict(model, many_x), c("steps", "sign"))
  expect_named(evaluate(model, many_x, y), names(evaluate(search, many_x, y)))
})

test_that("a stored search holds its data only if it is told to", {
  stored <- function(search) unserialize(serialize(search, NULL))
  x <- cbind(many_x, matrix(cos(1:6000), 60))
  has_data <- function(search) {
    length(grepRaw(writeBin(x[1:4], raw(), endian = "big"), serialize(search, NULL), fixed = TRUE))
  }
  search <- small_search(x = x)
  expect_identical(has_data(search), 0L)
  expect_error(ensemble(stored(search)), "keep = \"data\"", class = "minnow_input_error")
  kept <- small_search(x = x, keep = "data")
  expect_identical(has_data(kept), 1L)
  gc()
  expect_same_weights(ensemble(stored(kept)), ensemble(search))
})

test_that("candidates that fail or have changed since the search get a warning", {
  state <- new.env()
  build <- function(units) {
    if (units %in% state$broken) stop("No such width.")
    build_regressor(units, state$rate)
  }
  state$rate <- 0.05
  search <- small_search(build = build, grid = list(units = 2:3))
  state$broken <- 2
  expect_warning(model <- ensemble(search), "candidates that failed: 1.*No such width")
  expect_identical(model$members$units, 3L)
  state$broken <- 2:3
  expect_error(ensemble(search), "No candidate could be trained")
  list2env(list(broken = NULL, rate = 0.001), state)
  expect_warning(ensemble(search), "other results than they did in the search")
})

test_that("what can't be made an ensemble is refused with the reason", {
  expect_error(ensemble(small_search(), 0), "`size`", class = "minnow_input_error")
  expect_error(ensemble(list()), "a search, or a list")
  expect_error(ensemble(list(varied_model(2), 1)), "x\\[\\[2\\]\\]")
  expect_error(ensemble(list(varied_model(1))), "does not know the shape")
  expect_error(ensemble(list(varied_model(2)), size = 3), "are for a search")
  expect_error(ensemble(cross_validate(build_fixed, many_x, many_y, 2)), "keep = \"models\"")
  tagger <- function(units) {
    keras_model_sequential(3) |>
      layer_embedding(4, units, mask_zero = TRUE) |>
      layer_dense(1) |>
      compile("adam", "mse")
  }
  tokens <- cbind(1:3, c(2, 0), rep(0, 6))
  search <- suppressWarnings(grid_search(tagger, list(units = 2), tokens, tokens, 2, epochs = 1))
  expect_error(ensemble(search), "mask some steps")
})

test_that("candidates that halving dropped are trained to the end for an ensemble", {
  halved <- small_search(halving = TRUE, keep = "predictions", time_limit = 600)
  expect_gt(sum(!is.na(halved$summary$dropped_at)), 0)
  pools <- lapply(list(halved, small_search()), function(search) {
    pool <- expect_no_warning(candidate_pool(search, Inf, NULL, 0))
    list(pool$predictions, lapply(lapply(pool$models, handle_of), get_weights)) |>
      lapply(`[`, order(pool$candidates))
  })
  expect_identical(pools[[1]], pools[[2]])
})
