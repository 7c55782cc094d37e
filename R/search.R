#' Cross-validate a model, or search a grid of settings
#'
#' Each candidate is trained once for each fold, and evaluated on the rows that the fold holds out.
#' All these trials run side by side, as in [fit_many()]. `vignette("many-models")` is the tour.
#'
#' Each trial calls `build` afresh, under a seed that depends only on the search's own seed, the
#' candidate and the fold. So after `set.seed()`, a search gives the same results on any number of
#' threads or workers.
#'
#' A held-out `loss` leaves out the regularizers' penalty, which [evaluate()] includes. You get a
#' warning if candidates are ranked by losses that differ, or if a fold is evaluated on rows that it
#' trained on, or on copies of them.
#'
#' A trial that fails is recorded in `error`, and the others go on. An interrupt returns the trials
#' that have ended, with a warning and no best model. Workers may go on to the end of their batches.
#'
#' @section Workers:
#' A search runs on the current `future::plan()`. Workers get this session's
#' [settings][session_config()], and those on one host divide its threads and memory limit. The
#' choice between CPU and GPU is made once, here, and each worker then picks its own GPU. If only
#' the workers have GPUs, give `device = "GPU"`.
#'
#' Workers also get the global variables, S3 methods and options that your functions name. If one
#' dies, its batch of trials fails, and the search goes on with new workers or with the others.
#'
#' @param build A function that returns a new, compiled model.
#' @param grid A data frame with a row for each candidate, or a named list of values to take every
#'   combination of. The names are arguments of `build`, or `epochs` and `batch_size`.
#' @param x,y Data in memory: see [minnow-data].
#' @param folds A number of random folds, which are stratified if `y` holds classes. Or the fold of
#'   each row, or resamples from the rsample package.
#' @param ... Arguments of [fit()][fit.minnow_model()] for every trial: `batch_size`, `epochs`,
#'   `callbacks`, `validation_split`, `shuffle`, `class_weight`, `sample_weight`, `steps_per_epoch`,
#'   `validation_steps`, `validation_batch_size` and `validation_freq`. The validation split is a
#'   random share of the training rows, never the fold that is evaluated. It is 0.2 by default if a
#'   callback watches a validation metric.
#' @param metric The metric that ranks the candidates, by its mean over the folds.
#' @param direction `"minimize"` or `"maximize"`. `"auto"` maximizes accuracy, AUC, precision and
#'   recall.
#' @param preprocess A `function(x, y)` that is given a fold's training rows, and returns a function
#'   that transforms `x`. A model that is kept applies its own to all data that it is given later,
#'   with the columns and factor levels in the order of `x`, and new levels last, with a warning. It
#'   has its own copy of the global variables that the function reads. [saveRDS()] stores all that
#'   with it, and [save_model()] can't. The function is tried on a few rows first, and you get a
#'   warning if its result for one row depends on the others, as that of `scale()` alone does.
#' @param keep Any of `"predictions"` and `"models"`. With `"data"`, a search that is stored holds
#'   its data and functions too, so that [ensemble()] still works on it.
#' @param checkpoint A folder for the trials that have ended. The same call then resumes from it,
#'   and trains failed trials again. It is refused if the data, folds, grid, arguments, `build` or
#'   `preprocess` differ, or a variable that those functions read.
#' @inheritParams fit_many
#' @return `cross_validate()` returns a data frame with a row for each `fold`: its metrics,
#'   `epochs_run` and `error`. What `keep` asks for is in the list columns `predictions` and
#'   `models`. A trial's predictions are a data frame that starts with the number of the `row`.
#'
#'   `grid_search()` returns a list, which has [methods][print.minnow_search()]:
#'   * `results`: those rows for each `candidate`, with its settings. A setting with the name of
#'     another column gets the prefix `param_`.
#'   * `summary`: a row for each candidate, best first, with the mean of each metric, the
#'     `std_error` of `metric`, and the number of `folds` that gave it. Those with a failed fold
#'     come last.
#'   * `best_params`, and `best_model`, which has been trained on all rows. That leaves none to
#'     validate on, so in place of early stopping it trains for the median of the epochs that its
#'     folds chose, and the rate is reduced on a plateau of the training metric.
#'   * `importance`: for each `setting` that varies, the `share` of the candidates' ranking that it
#'     explains on its own, and its `best` value on average.
#'   * `predictions` and `models`, if kept: lists with an element for each row of `results`.
#'   * `metric`, `direction` and `device`.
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
#' @export
grid_search <- function(build, grid, x, y, folds = 5, ..., metric = "loss", direction = "auto",
                        preprocess = NULL, keep = NULL, checkpoint = NULL,
                        verbose = getOption("keras.verbose", default = "auto"), device = NULL,
                        view_metrics = getOption("keras.view_metrics", default = "auto")) {
  check_function(build)
  grid <- check_grid(grid, build)
  check_string(metric)
  direction <- check_direction(direction)
  arguments <- check_dots(..., .known = trial_arguments)
  warn_once({
    search <- new_search(build, grid, x, y, folds, arguments, preprocess, keep, checkpoint, device)
    direction <- direction_for(search$sample$model$compiled$heads, metric, direction)
    records <- run_search(search, check_verbose(verbose), view_metrics, metric, direction)
  })
  warn_of_unlike_losses(records, metric)
  result <- search_result(search, grid, records, metric, direction)
  attr(result, "task") <- hold_task(search$task, records, "data" %in% keep)
  if (!search$interrupted) result$best_model <- refit(search, result, records)
  result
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
  for (part in search$task$keep) results[[part]] <- lapply(records, `[[`, part)
  structure(results, class = c("minnow_folds", "data.frame"))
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
  if (!is.null(named) && higher_is_better(named$config)) "maximize" else "minimize"
}

# The plain value that a worker needs to run any trial of a search.
new_search_task <- function(build, candidates, x, y, rows, settings, preprocess, keep) {
  list(
    build = build, candidates = candidates, x = x, y = y, rows = rows, preprocess = preprocess,
    keep = keep, options = settings$options, callbacks = settings$callbacks,
    sample_weight = settings$sample_weight, class_weight = settings$class_weight,
    # These are settled as the search starts, by its checkpoint if it has been started before.
    seed = NULL, omits_penalty = TRUE, folds = NULL, device = NULL, is_watched = FALSE,
    # By candidate, for the trials that train on all rows.
    final_epochs = NULL
  )
}

# All but the `task` stays in this session. `sample` is a trial that has been made without error.
new_search <- function(build, grid, x, y, folds, arguments, preprocess, keep, checkpoint, device) {
  if (!missing(x)) refuse_generators(x = x)
  if (missing(x) || missing(y)) abort_input("`x` and `y` are both needed.")
  if (!is.null(preprocess)) check_function(preprocess)
  for (part in keep) check_choice(part, c("predictions", "models", "data"), "keep")
  rows <- common_rows(lapply(list(x = x, y = y), function(data) list(rows = count_rows(data))))
  folds <- check_folds(folds, rows)
  settings <- trial_settings(arguments, rows)
  keep <- sort(setdiff(as.character(keep), "data"))
  task <- new_search_task(build, candidates_of(grid), x, y, rows, settings, preprocess, keep)
  seed <- draw_seed()
  checkpoint <- open_checkpoint(checkpoint, task, folds)
  task$seed <- checkpoint$seed %||% seed
  task$omits_penalty <- checkpoint$omits_penalty %||% TRUE
  sample <- first_valid_trial(task, folds)
  task$folds <- sample$folds
  warn_of_leaks(task, sample)
  search <- mutable_record(
    task = task, checkpoint = checkpoint, sample = sample, fold_data = sample$fold_data,
    count = length(task$candidates) * length(task$folds), interrupted = FALSE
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
        task$folds <- with_seed(task, 0, 0, make_folds(folds, task$y, model))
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
  on_device(key, fleet_estimate(list(search$sample), search$count), function(device) {
    if (device$type == "CPU") {
      return(device$name)
    }
    check_gpu_works(device)
    if (!engine_is_gpu_open(ordinal_of(device))) engine_claim_gpu(device$uuid, FALSE)
    "GPU"
  })
}
