#' Call functions of your own during training
#'
#' While your function runs, the model is up to date, and what you change is used from then on: its
#' weights, `model$optimizer$learning_rate`, or `model$stop_training`. That means a copy of the
#' weights for each call, so a function for every batch slows training.
#'
#' @param on_epoch_begin,on_epoch_end Functions of `epoch`, counted from 1, and `logs`, a named list
#'   of scores.
#' @param on_train_begin,on_train_end Functions of `logs`.
#' @param on_train_batch_begin,on_train_batch_end Functions of `batch`, counted from 1, and `logs`,
#'   the scores of the epoch so far.
#' @param ... The same four with `test` (for validation and `evaluate()`) or `predict` in place of
#'   `train`.
#' @inherit callback_early_stopping return
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.1), "mse")
#' good_enough <- callback_lambda(on_epoch_end = function(epoch, logs) {
#'   if (logs$loss < 300) model$stop_training <- TRUE
#' })
#' print(fit(model, cars$speed, cars$dist, epochs = 500, callbacks = good_enough, verbose = 0))
#' @family callbacks
#' @export
callback_lambda <- function(on_epoch_begin = NULL, on_epoch_end = NULL, on_train_begin = NULL,
                            on_train_end = NULL, on_train_batch_begin = NULL,
                            on_train_batch_end = NULL, ...) {
  others <- outer(
    c("on_test", "on_predict"), c("_begin", "_end", "_batch_begin", "_batch_end"), paste0
  )
  given <- mget(setdiff(names(formals()), "..."))
  functions <- compact(c(given, check_dots(..., .known = c(others))))
  for (arg in names(functions)) check_function(functions[[arg]], arg)
  new_callback("lambda", functions = functions)
}

start_lambda <- function(callback, context, saved, index) {
  notify <- function(event, index, logs, stopping) {
    action <- callback$functions[[paste0("on_", event)]]
    count <- if (grepl("epoch|batch", event)) as.integer(index + 1)
    with_current_model(context$session, do.call(action, c(count, list(as.list(logs)))))
    list(stop = context$session$trains && isTRUE(context$model$stop_training))
  }
  new_listener(substring(names(callback$functions), 4), notify)
}

define_callback("lambda", start_lambda, runs_in_inference = TRUE)

#' Set the learning rate for each epoch
#'
#' The history gets the score `learning_rate`. The optimizer must not have a schedule of its own.
#'
#' @param schedule A function of the epoch and the present rate that returns the new rate. As in
#'   keras3, the epoch counts from 0 here.
#' @inheritParams callback_early_stopping
#' @inherit callback_early_stopping return
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile("adam", "mse")
#' halving <- callback_learning_rate_scheduler(function(epoch, lr) 0.1 / 2^epoch)
#' history <- fit(model, cars$speed, cars$dist, epochs = 3, callbacks = halving, verbose = 0)
#' history$metrics$learning_rate
#' @family callbacks
#' @export
callback_learning_rate_scheduler <- function(schedule, verbose = 0L) {
  new_callback("scheduler", schedule = check_function(schedule), verbose = check_verbose(verbose))
}

start_scheduler <- function(callback, context, saved, index) {
  model <- context$model
  check_no_schedule(model)
  arguments <- names(formals(callback$schedule))
  takes_rate <- length(arguments) != 1 || arguments == "..."
  rate <- NULL
  notify <- function(event, index, logs, stopping) {
    if (event == "epoch_end") {
      return(list(logs = replace(logs, "learning_rate", rate)))
    }
    present <- engine_progress(context$session$handle)
    epoch <- as.integer(index)
    arguments <- c(list(epoch), if (takes_rate) present[["learning_rate"]])
    wanted <- with_current_model(
      context$session, do.call(callback$schedule, arguments), lazy = TRUE
    )
    rate <<- check_number(wanted, min = 0, arg = "schedule(epoch, lr)")
    engine_set_progress(context$session$handle, as.list(replace(present, "learning_rate", rate)))
    if (callback$verbose > 0) say("Epoch ", epoch + 1, ": the learning rate is ", format(rate))
    list(stop = isTRUE(model$stop_training))
  }
  new_listener(c("epoch_begin", "epoch_end"), notify)
}

define_callback("scheduler", start_scheduler)
