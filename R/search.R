#' Tune hyperparameters by grid search or random search, and cross-validate
#'
#' * `cross_validate()` estimates a model's loss and metrics by k-fold cross-validation.
#' * `grid_search()` cross-validates each combination of hyperparameters that you list, and then
#'   trains the best one on all rows.
#' * `random_search()` does the same for `n` distinct combinations that it draws. It uses a Latin
#'   hypercube, which covers the range of each hyperparameter evenly.
#'
#' A *candidate* is one combination of hyperparameters. A *trial* trains one candidate for one fold,
#' and evaluates it on the rows that the fold holds out. The trials run in parallel, as in
#' [fit_many()]. See `vignette("many-models")` for an introduction.
#'
#' @details
#' Each trial calls `build` with a seed that depends only on the search's seed, the candidate and
#' the fold. So after `set.seed()`, a search without a time limit gives the same results on any
#' number of threads or workers.
#'
#' The held-out `loss` does not include regularization penalties, although the loss from
#' [evaluate()] does. Both include terms from `add_loss()`. You get a warning if the candidates are
#' ranked by such a loss or by different loss functions, or if a fold is evaluated on its own
#' training rows or on duplicates of them.
#'
#' If a trial fails, its message is recorded in the column `error`, and the other trials continue.
#' If you interrupt a search, it returns the finished trials with a warning, and has no best model.
#' Parallel workers may still finish the trials that they were sent.
#'
#' @section Time limit:
#' `time_limit` covers the whole call, so the trials stop early enough to leave time for training
#' the best candidate on all rows. If that takes longer than its folds suggested, you get the partly
#' trained model, with a warning.
#'
#' With a time limit, the candidates of a grid start in a random order. With `halving`, the first
#' rung gets at most half of the time, and the candidates that finish it continue, best first. With
#' a `checkpoint`, the next call tries the remaining candidates.
#'
#' A search can overrun its limit, because it never interrupts your own functions. If they or a busy
#' machine use up the time reserved for the best model, that model still trains for about 1% of the
#' limit.
#'
#' @section Parallel workers:
#' A search runs on the workers of the current `future::plan()`. They get this session's
#' [settings][session_config()], and workers on the same host divide its threads and memory limit
#' between them. The calling session chooses between CPU and GPU, and each worker then picks its own
#' GPU. If only the workers have GPUs, set `device = "GPU"`.
#'
#' Workers also get the global variables, S3 methods and options that your functions refer to. If a
#' worker dies, its batch of trials fails, and the search continues on new or remaining workers.
#' @section Preprocessing:
#' Use `preprocess` for steps that learn from the data, such as scaling, so that nothing leaks from
#' the held-out rows. minnow first tries the transformation on a few rows, and warns if the result
#' for one row depends on the other rows, as it does with a plain call of `scale()`.
#'
#' Each model that a search returns applies its own transformation to all data that it gets later.
#' The columns and factor levels are first put in the order of `x`, and new levels are put last,
#' with a warning. The model holds a copy of the global variables that the function reads, and of
#' layers that can be adapted. Other layers and models stay shared. Save such a model with
#' [saveRDS()], because [save_model()] can't store the function.
#'
#' @param build A function that returns a new, compiled model. Its arguments are the
#'   hyperparameters.
#' @param grid A data frame with a row for each candidate, or a named list of values, of which every
#'   combination is tried. Each name must be an argument of `build`, `epochs` or `batch_size`.
#' @param space A named list of the hyperparameters to draw, with names as for `grid`. Each element
#'   is a [range][range_real()], a vector or list of values to choose from, or a parameter from the
#'   dials package. You can also pass the result of `dials::parameters()`.
#' @param n The number of candidates to draw. You get fewer if `space` has fewer combinations.
#' @param x,y The inputs and targets, which must be in memory: see [minnow-data]. Leave out `y` if
#'   the model needs no targets. `x` can also be a data set of [time series
#'   windows][rolling_folds()].
#' @param folds The number of random folds, which are stratified if `y` holds classes. It can also
#'   be a vector that gives the fold of each row, [rolling_folds()] for a time series, or resamples
#'   from the rsample package. Results number a vector's folds from 1, in the order of its sorted
#'   values. If those are not the numbers themselves, `cross_validate()` names its rows by them.
#' @param ... Arguments of [fit()][fit.minnow_model()] for every trial: `batch_size`, `epochs`,
#'   `callbacks`, `validation_split`, `shuffle`, `class_weight`, `sample_weight`, `steps_per_epoch`,
#'   `validation_steps`, `validation_batch_size` and `validation_freq`. `validation_split` takes a
#'   random sample of a trial's training rows, or the latest of them with [rolling_folds()]. It
#'   never uses the held-out fold. It defaults to 0.2 if a callback monitors a validation metric.
#' @param metric The name of the metric whose mean over the folds ranks the candidates.
#' @param direction Whether to `"minimize"` or `"maximize"` the metric. `"auto"` maximizes metrics
#'   such as accuracy, AUC, precision and recall, and minimizes losses and errors. It minimizes a
#'   custom metric, with a warning unless its name contains "loss" or "error".
#' @param halving `TRUE` or the result of [halving()] to drop poor candidates early by successive
#'   halving. `epochs` is then the total for a candidate that is never dropped.
#' @param time_limit The time allowed for the search, in seconds or as a `difftime`.
#' @param preprocess A `function(x, y)` that takes a fold's training rows and returns a function
#'   that transforms `x`. See the section on preprocessing.
#' @param keep What else to return: any of `"predictions"` and `"models"`. Add `"data"` to store the
#'   data and the functions in the result, so that [ensemble()] works after saving and reloading it.
#' @param checkpoint A folder in which to save finished trials. If you run the same call again, it
#'   resumes from there and retries failed trials. It is an error to resume with different data,
#'   folds, grid or space, arguments, `halving`, `build` or `preprocess`, or after changing a
#'   variable that those functions read. A changed option or environment variable that they name
#'   gives a warning. Files that they read are not checked, so use a new folder if one has changed.
#' @inheritParams fit_many
#' @return `cross_validate()` returns a data frame with a row for each `fold`, and columns for the
#'   metrics, `epochs_run` and `error`. `keep` adds the list columns `predictions` and `models`. The
#'   predictions of a trial are a data frame whose first column, `row`, has the row numbers.
#'
#' `grid_search()` and `random_search()` return a list of class `minnow_search`, which has
#' [methods][print.minnow_search()] and these elements:
#' * `results`: a data frame with a row for each `candidate` and `fold`. It has the same columns,
#'   and one for each hyperparameter, with the prefix `param_` if its name is already taken.
#' * `summary`: a data frame with a row for each candidate, best first. It has the mean of each
#'   metric, the `std_error` of `metric`, and the number of `folds` that succeeded. Candidates with
#'   a failed fold come last. With `halving`, `dropped_at` is the epoch after which a candidate was
#'   dropped, its metrics are from that epoch, and candidates that lasted longer come first.
#' * `best_params`: the best candidate's hyperparameters.
#' * `best_model`: the best candidate, trained on all rows. No rows are left for validation, so
#'   early stopping is replaced by the median number of epochs that the folds chose, and
#'   [callback_reduce_lr_on_plateau()] monitors the training metric.
#' * `importance`: a data frame with a row for each hyperparameter (`setting`) that varies. `share`
#'   is the fraction of the variance in the candidates' ranks that it explains alone, and `best` is
#'   its best value on average.
#' * `predictions` and `models`, if kept: lists with an element for each row of `results`.
#' * `rungs`, with `halving`: the mean `metric` of each `candidate` at each `rung` that it finished,
#'   and the number of `epochs` by then.
#' * `untried` and `out_of_time`, with a `time_limit`: the candidates that got no result in time,
#'   and whether the limit stopped any training.
#' * `metric`, `direction` and `device`, and the `space` of a random search.
#' @examples
#' build <- function(units = 8, rate = 0.01) {
#'   keras_model_sequential() |>
#'     layer_dense(units, activation = "relu") |>
#'     layer_dense(3, activation = "softmax") |>
#'     compile(optimizer_adam(rate), "sparse_categorical_crossentropy", metrics = "accuracy")
#' }
#' set.seed(1)
#' cross_validate(build, iris[1:4], iris$Species, epochs = 50)
#'
#' grid <- list(units = c(2, 8), rate = c(0.001, 0.01))
#' search <- grid_search(build, grid, iris[1:4], iris$Species, epochs = 50)
#' search
#' predict(search, iris[c(1, 51, 101), ], type = "class")
#'
#' space <- list(units = range_integer(2, 32), rate = range_real(1e-4, 0.1, log = TRUE))
#' random_search(build, space, iris[1:4], iris$Species, n = 27, epochs = 50, halving = TRUE)
#' @export
grid_search <- function(build, grid, x, y, folds = 5, ..., metric = "loss", direction = "auto",
                        halving = FALSE, time_limit = Inf, preprocess = NULL, keep = NULL,
                        checkpoint = NULL,
                        verbose = getOption("keras.verbose", default = "auto"), device = NULL,
                        view_metrics = getOption("keras.view_metrics", default = "auto")) {
  goal <- new_goal(metric, direction, halving, time_limit)
  check_function(build)
  grid <- check_grid(grid, build)
  arguments <- check_dots(..., .known = trial_arguments)
  find_best(
    new_search(build, grid, x, y, folds, arguments, preprocess, keep, checkpoint, device, goal),
    check_verbose(verbose), view_metrics
  )
}

#' @rdname grid_search
#' @export
random_search <- function(build, space, x, y, n = 50, folds = 5, ..., metric = "loss",
                          direction = "auto", halving = FALSE, time_limit = Inf, preprocess = NULL,
                          keep = NULL, checkpoint = NULL,
                          verbose = getOption("keras.verbose", default = "auto"), device = NULL,
                          view_metrics = getOption("keras.view_metrics", default = "auto")) {
  goal <- new_goal(metric, direction, halving, time_limit)
  check_function(build)
  space <- check_space(space, n, build)
  arguments <- check_dots(..., .known = trial_arguments)
  find_best(
    new_search(build, space, x, y, folds, arguments, preprocess, keep, checkpoint, device, goal),
    check_verbose(verbose), view_metrics
  )
}

#' @rdname grid_search
#' @export
cross_validate <- function(build, x, y, folds = 5, ..., preprocess = NULL, keep = NULL,
                           checkpoint = NULL,
                           verbose = getOption("keras.verbose", default = "auto"), device = NULL,
                           view_metrics = getOption("keras.view_metrics", default = "auto")) {
  check_function(build)
  arguments <- check_dots(..., .known = trial_arguments)
  grid <- data.frame(row.names = 1)
  warn_once({
    search <- new_search(build, grid, x, y, folds, arguments, preprocess, keep, checkpoint, device)
    records <- run_search(search, check_verbose(verbose), view_metrics)
  })
  results <- data.frame(fold = seq_along(records), record_columns(records), check.names = FALSE)
  rownames(results) <- fold_names(folds)
  for (part in search$task$keep) results[[part]] <- lapply(records, `[[`, part)
  structure(results, class = c("minnow_folds", "data.frame"))
}

# `search` is evaluated here, so that its warnings and those of its trials come once.
find_best <- function(search, verbose, view_metrics) {
  warn_once({
    refuse_metric_named_error(search$sample$model)
    records <- run_search(search, verbose, view_metrics)
  })
  warn_of_unlike_losses(records, search$metric)
  warn_of_unlike_masks(records)
  result <- search_result(search, records)
  attr(result, "task") <- hold_task(search$task, records, search$keeps_data)
  if (!search$interrupted) result["best_model"] <- list(refit(search, result, records))
  if (!is.null(search$task$clock)) result$out_of_time <- search$is_cut && !search$interrupted
  result
}

# What is best, and what may be spent on finding it.
new_goal <- function(metric = "loss", direction = "auto", halving = FALSE, time_limit = Inf) {
  list(
    clock = start_clock(time_limit), metric = check_string(metric),
    direction = check_direction(direction), halving = check_halving(halving)
  )
}

trial_arguments <- c(
  "batch_size", "epochs", "callbacks", "validation_split", "shuffle", "class_weight",
  "sample_weight", "steps_per_epoch", "validation_steps", "validation_batch_size", "validation_freq"
)

check_direction <- function(direction) {
  if (is_string(direction)) direction <- sub("^(min|max)(imise)?$", "\\1imize", direction)
  check_choice(direction, c("auto", "minimize", "maximize"))
}

direction_for <- function(heads, metric, direction) {
  check_choice(metric, metric_names(heads))
  named <- Find(function(one) one$name == metric, metrics_of(heads))
  if (direction != "auto") {
    return(direction)
  }
  if (!is.null(named) && higher_is_better(named, "direction")) "maximize" else "minimize"
}

# The plain value that a worker needs to run any trial of a search.
new_search_task <- function(build, candidates, x, y, rows, settings, preprocess, keep) {
  list(
    build = build, candidates = candidates, x = x, y = y, rows = rows, preprocess = preprocess,
    keep = keep, options = settings$options, callbacks = settings$callbacks,
    sample_weight = settings$sample_weight, class_weight = settings$class_weight,
    # These are settled as the search starts, by its checkpoint if it has been started before.
    seed = NULL, omits_penalty = TRUE, folds = NULL, device = NULL, is_watched = FALSE,
    # The time limit, and the end of the rung that is running, unless it is the last.
    clock = NULL, pause_epoch = NULL,
    # By candidate, for the trials that train on all rows.
    final_epochs = NULL
  )
}

# All but the `task` stays in this session. `sample` is a trial that has been made without error.
# `grid` may be a space to draw one from.
new_search <- function(build, grid, x, y, folds, arguments, preprocess, keep, checkpoint, device,
                       goal = new_goal()) {
  if (missing(x)) abort_input("`x` and `y` are both needed.")
  if (missing(y)) y <- NULL
  if (inherits(x, "minnow_windows")) list2env(windows_for_search(x, y, folds), environment())
  refuse_generators(x = x)
  if (!is.null(preprocess)) check_function(preprocess)
  for (part in keep) check_choice(part, c("predictions", "models", "data"), "keep")
  given <- c(list(x = x), if (!is.null(y)) list(y = y))
  rows <- common_rows(lapply(given, function(data) list(rows = count_rows(data))))
  warn_of_reordered_folds(x, folds, rows)
  folds <- check_folds(folds, rows, y)
  settings <- trial_settings(arguments, rows)
  keeps_data <- "data" %in% keep
  keep <- sort(setdiff(as.character(keep), "data"))
  space <- if (inherits(grid, "minnow_space")) grid
  candidates <- if (is.null(space)) candidates_of(grid)
  task <- new_search_task(build, candidates, x, y, rows, settings, preprocess, keep)
  seed <- draw_seed()
  checkpoint <- open_checkpoint(checkpoint, task, folds, space, goal$halving)
  task$seed <- checkpoint$seed %||% seed
  task$omits_penalty <- checkpoint$omits_penalty %||% TRUE
  task["clock"] <- list(goal$clock)
  if (!is.null(space)) {
    # No fold has this number, so the draw has a stream of its own.
    grid <- with_seed(task, 0, .Machine$integer.max, draw_candidates(space))
    task$candidates <- candidates_of(grid)
  }
  sample <- first_valid_trial(task, folds)
  task$folds <- sample$folds
  warn_of_leaks(task, sample)
  search <- mutable_record(
    task = task, checkpoint = checkpoint, sample = sample, fold_data = sample$fold_data,
    count = length(task$candidates) * length(task$folds), grid = grid, space = space,
    metric = goal$metric, halving = goal$halving, keeps_data = keeps_data,
    direction = direction_for(sample$model$compiled$heads, goal$metric, goal$direction),
    # Each candidate's metric at each rung, and whether any training was left undone.
    rungs = NULL, is_cut = FALSE, interrupted = FALSE
  )
  search$task$device <- search_device(search, device)
  start_checkpoint_folder(checkpoint, search$task)
  search
}

watches_validation <- function(one) is_monitor(one) && startsWith(one$monitor, "val_")

trial_settings <- function(arguments, rows) {
  callbacks <- shared_callbacks(arguments$callbacks, Inf)
  if (any(vapply(callbacks, watches_validation, NA))) {
    arguments$validation_split <- arguments$validation_split %||% 0.2
  }
  weights <- arguments$sample_weight
  for (part in compact(if (is_bare_list(weights)) weights else list(weights))) {
    check_weights(part, rows, "sample_weight")
  }
  own <- c("callbacks", "sample_weight", "class_weight")
  list(
    options = do.call(fit_options, arguments[setdiff(names(arguments), own)]),
    callbacks = callbacks, sample_weight = weights, class_weight = arguments$class_weight
  )
}

# Makes one trial here, so that a mistake in the call is an error at once. Its model also tells
# whether `y` holds classes, which decides the folds.
first_valid_trial <- function(task, folds) {
  first_error <- NULL
  for (candidate in seq_along(task$candidates)) {
    trial <- tryCatch(
      {
        model <- build_candidate(task, candidate, 1)
        if (identical(model, build_candidate(task, candidate, 1))) {
          abort_input("`build` must make a new model each time.")
        }
        if (is.null(task$y) && !may_lack_targets(model, FALSE)) {
          abort_input("`x` and `y` are both needed.")
        }
        task$folds <- with_seed(task, 0, 0, make_folds(folds, task$rows, task$y, model))
        fold_data <- fold_data_cache(task)
        trial <- search_trial(task, model, candidate, 1, fold_data)
        c(trial, list(folds = task$folds, fold_data = fold_data))
      },
      error = identity
    )
    if (!inherits(trial, "error")) {
      return(trial)
    }
    first_error <- first_error %||% trial
  }
  stop(first_error)
}

# Devices agree only to rounding, so all trials take one kind, even those of a resumed search.
search_device <- function(search, device) {
  key <- wanted_devices(device)
  former <- search$checkpoint$device
  if (key[1] != "auto") {
    if (!all(startsWith(key, former %||% ""))) refuse_checkpoint(search$checkpoint, "device")
    if (!has_workers()) lapply(key, usable_devices)
    return(key)
  }
  if (!is.null(former)) {
    return(device_key(former, "device"))
  }
  if (forks_workers() && engine_cuda_state()$started) {
    return("CPU:0")
  }
  estimate <- fleet_estimate(list(search$sample), search$count, alike = length(search$task$folds))
  on_device(key, estimate, function(device) {
    if (device$type == "CPU") {
      return(device$name)
    }
    check_gpu_works(device)
    if (!engine_is_gpu_open(ordinal_of(device))) engine_claim_gpu(device$uuid, FALSE)
    "GPU"
  })
}
