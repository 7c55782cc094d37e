#' Losses
#'
#' A loss is what training lowers. [compile()][compile.minnow_model()] also takes one by name, which
#' is the function's without `loss_`, or `"mse"`, `"mae"` or `"mape"`.
#'
#' `loss_categorical_crossentropy()` takes a probability for each class as its target, and
#' `loss_sparse_categorical_crossentropy()` takes class numbers, counted from 0. Both take a factor.
#' After a softmax or a sigmoid, cross-entropy is worked out from the values before it, which keeps
#' it exact for confident predictions.
#'
#' `loss_quantile()` is the pinball loss, whose best prediction is that quantile of the target.
#'
#' @param y_true,y_pred Not supported: a loss runs only within a model.
#' @param delta The error beyond which the loss grows in a straight line.
#' @param quantile A number between 0 and 1.
#' @param from_logits Whether the output has had no softmax or sigmoid. See
#'   [compile()][compile.minnow_model()] for what happens if that is not so.
#' @param label_smoothing How far to move targets towards equal probabilities, from 0 to 1.
#' @param axis The axis of the classes, which must be -1.
#' @param ignore_class Not supported.
#' @param ... Must be empty.
#' @param reduction `"sum_over_batch_size"` (or `"mean"`) for the mean over a batch, or `"sum"`.
#' @param name The name of the metric, if the loss is used as a metric.
#' @param dtype `NULL` or `"float32"`.
#' @return A loss.
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.05), loss_quantile(0.9))
#' fit(model, cars$speed, cars$dist, epochs = 200, verbose = 0)
#' mean(cars$dist <= predict(model, cars$speed))
#' @name losses
NULL

#' @rdname losses
#' @export
loss_mean_squared_error <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size",
                                    name = "mean_squared_error", dtype = NULL) {
  check_dots(...)
  new_loss("mean_squared_error", environment())
}

#' @rdname losses
#' @export
loss_mean_absolute_error <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size",
                                     name = "mean_absolute_error", dtype = NULL) {
  check_dots(...)
  new_loss("mean_absolute_error", environment())
}

#' @rdname losses
#' @export
loss_mean_absolute_percentage_error <- function(y_true, y_pred, ...,
                                                reduction = "sum_over_batch_size",
                                                name = "mean_absolute_percentage_error",
                                                dtype = NULL) {
  check_dots(...)
  new_loss("mean_absolute_percentage_error", environment())
}

#' @rdname losses
#' @export
loss_huber <- function(y_true, y_pred, delta = 1, ..., reduction = "sum_over_batch_size",
                       name = "huber_loss", dtype = NULL) {
  check_dots(...)
  new_loss("huber", environment(), list(delta = check_number(delta, above = 0)))
}

#' @rdname losses
#' @export
loss_quantile <- function(quantile = 0.5, ..., reduction = "sum_over_batch_size", name = "quantile",
                          dtype = NULL) {
  check_dots(...)
  new_loss("quantile", environment(), list(
    quantile = check_number(quantile, above = 0, below = 1)
  ))
}

#' @rdname losses
#' @export
loss_poisson <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size", name = "poisson",
                         dtype = NULL) {
  check_dots(...)
  new_loss("poisson", environment())
}

#' @rdname losses
#' @export
loss_binary_crossentropy <- function(y_true, y_pred, from_logits = FALSE, label_smoothing = 0,
                                     axis = -1L, ..., reduction = "sum_over_batch_size",
                                     name = "binary_crossentropy", dtype = NULL) {
  check_dots(...)
  new_loss("binary_crossentropy", environment(), entropy_config(environment()))
}

#' @rdname losses
#' @export
loss_categorical_crossentropy <- function(y_true, y_pred, from_logits = FALSE, label_smoothing = 0,
                                          axis = -1L, ..., reduction = "sum_over_batch_size",
                                          name = "categorical_crossentropy", dtype = NULL) {
  check_dots(...)
  new_loss("categorical_crossentropy", environment(), entropy_config(environment()))
}

#' @rdname losses
#' @export
loss_sparse_categorical_crossentropy <- function(y_true, y_pred, from_logits = FALSE,
                                                 ignore_class = NULL, axis = -1L, ...,
                                                 reduction = "sum_over_batch_size",
                                                 name = "sparse_categorical_crossentropy",
                                                 dtype = NULL) {
  check_dots(...)
  new_loss("sparse_categorical_crossentropy", environment(), entropy_config(environment()))
}

# In these, `args` is the frame of a loss_*() or metric_*() function.
entropy_config <- function(args) {
  require_defaults(axis = -1, .frame = args)
  if (!is.null(args$ignore_class)) abort_unsupported("ignore_class")
  list(
    from_logits = check_flag(args$from_logits, "from_logits"),
    label_smoothing = check_number(args$label_smoothing, 0, 1, null = TRUE, arg = "label_smoothing")
  )
}

new_loss_or_metric <- function(class, kind, args, config) {
  for (arg in intersect(c("y_true", "y_pred"), names(args))) {
    if (!eval(call("missing", as.name(arg)), args)) {
      abort_unsupported(arg, "Losses and metrics run only within a model. Name their arguments.")
    }
  }
  check_dtype(args$dtype)
  name <- check_string(args$name, null = TRUE, arg = "name") %||% kind
  sealed(c(class, "minnow_score"), c(list(kind = kind, name = name), config))
}

new_loss <- function(kind, args, config = list()) {
  reduction <- check_choice(args$reduction, c("sum_over_batch_size", "mean", "sum"), "reduction")
  config$reduction <- if (reduction == "sum") "sum" else "sum_over_batch_size"
  new_loss_or_metric("minnow_loss", kind, args, config)
}

loss_makers <- list(
  mse = loss_mean_squared_error,
  mae = loss_mean_absolute_error,
  mape = loss_mean_absolute_percentage_error,
  mean_squared_error = loss_mean_squared_error,
  mean_absolute_error = loss_mean_absolute_error,
  mean_absolute_percentage_error = loss_mean_absolute_percentage_error,
  huber = loss_huber,
  quantile = loss_quantile,
  poisson = loss_poisson,
  binary_crossentropy = loss_binary_crossentropy,
  categorical_crossentropy = loss_categorical_crossentropy,
  sparse_categorical_crossentropy = loss_sparse_categorical_crossentropy
)

#' @export
print.minnow_score <- function(x, ...) {
  say("<", x$name, " ", sub("minnow_", "", class(x)[1], fixed = TRUE), ">")
  invisible(x)
}
