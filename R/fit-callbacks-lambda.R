#' Call functions of your own during training
#'
#' While your function runs, the model is up to date, and what you change is used from then on: its
#' weights, `model$optimizer$learning_rate`, or `model$stop_training`. That means a copy of the
#' weights for each call, so a function for every batch slows training.
#'
#' @param on_epoch_begin,on_epoch_end Functions of `epoch`, counted from 1, and `logs`, a named list
#'   of metrics.
#' @param on_train_begin,on_train_end Functions of `logs`.
#' @param on_train_batch_begin,on_train_batch_end Functions of `batch`, counted from 1, and `logs`,
#'   the metrics of the epoch so far.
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
  functions <- compact(
    c(given, check_dots(..., .known = c(others, "on_batch_begin", "on_batch_end")))
  )
  names(functions) <- sub("^on_batch", "on_train_batch", names(functions))
  if (anyDuplicated(names(functions))) abort_input("Give `on_train_batch_*` or `on_batch_*`.")
  for (arg in names(functions)) check_function(functions[[arg]], arg)
  new_callback("lambda", functions = functions)
}

start_lambda <- function(callback, context, saved, index) {
  notify <- function(event, index, logs, stopping) {
    call_hook(callback$functions[[paste0("on_", event)]], context, event, index + 1, logs)
  }
  new_listener(substring(names(callback$functions), 4), notify)
}

# Gives a listener's reply. `lazy` is as in with_current_model().
call_hook <- function(hook, context, event, number, logs, lazy = FALSE) {
  count <- if (grepl("epoch|batch", event)) as.integer(number)
  with_current_model(context$session, do.call(hook, c(count, list(as.list(logs)))), lazy)
  list(stop = context$session$trains && isTRUE(context$model$stop_training))
}

is_idle <- function(callback) callback$kind == "lambda" && length(callback$functions) == 0

define_callback("lambda", start_lambda, runs_in_inference = TRUE)
