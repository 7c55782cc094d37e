#' Losses
#'
#' A loss is what training lowers. [compile()][compile.minnow_model()] also takes one by name, which
#' is the function's without `loss_`, or `"mse"`, `"mae"`, `"mape"`, `"msle"` or `"kld"`. There are
#' [more losses for classes, masks and embeddings][class_losses].
#'
#' `loss_categorical_crossentropy()` takes a probability for each class as its target, and
#' `loss_sparse_categorical_crossentropy()` takes class numbers, counted from 0. Both take a factor.
#' After a softmax or a sigmoid, cross-entropy is worked out from the values before it, which keeps
#' it exact for confident predictions.
#'
#' `loss_quantile()` is the pinball loss, whose best prediction is that quantile of the target.
#' `loss_mean_squared_logarithmic_error()` compares `log(1 + y)`, and `loss_log_cosh()` is a smooth
#' relative of the Huber loss. `loss_cosine_similarity()` is -1 where the directions agree.
#'
#' @section Computing a loss:
#' Given `y_true` and `y_pred`, each function gives the loss of every sample, without the last axis.
#' Without them it gives a loss, which can be called as `loss(y_true, y_pred, sample_weight)` to get
#' the weighted and reduced value. Both take arrays, or tensors in a function of your own.
#'
#' @param y_true,y_pred Targets and predictions, to compute with at once.
#' @param delta The error beyond which the loss grows in a straight line.
#' @param quantile A number between 0 and 1.
#' @param from_logits Whether the output has had no softmax or sigmoid. See
#'   [compile()][compile.minnow_model()] for what happens if that is not so.
#' @param label_smoothing How far to move targets towards equal probabilities, from 0 to 1.
#' @param axis The axis of the classes or of the vectors, from 1. Classes can be on another than the
#'   last only with `y_true` and `y_pred`.
#' @param ignore_class A class number, such as -1 or that of padding, whose samples or steps are
#'   left out of the loss and of its mean.
#' @param ... Must be empty.
#' @param reduction `"sum_over_batch_size"` (or `"mean"`) for the mean over a batch, or `"sum"`. A
#'   loss that you only call may also have `"mean_with_sample_weight"`, which divides by the sum of
#'   the weights, or `"none"`.
#' @param name The name of the metric, if the loss is used as a metric.
#' @param dtype `NULL` or `"float32"`.
#' @return A loss, or its values.
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.05), loss_quantile(0.9))
#' fit(model, cars$speed, cars$dist, epochs = 200, verbose = 0)
#' mean(cars$dist <= predict(model, cars$speed))
#'
#' y <- rbind(c(0, 1), c(1, 1))
#' loss_mean_absolute_error(y, y / 2)
#' loss <- loss_mean_absolute_error(reduction = "sum")
#' loss(y, y / 2, sample_weight = c(1, 10))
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
loss_mean_squared_logarithmic_error <- function(y_true, y_pred, ...,
                                                reduction = "sum_over_batch_size",
                                                name = "mean_squared_logarithmic_error",
                                                dtype = NULL) {
  check_dots(...)
  new_loss("mean_squared_logarithmic_error", environment())
}

#' @rdname losses
#' @export
loss_log_cosh <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size", name = "log_cosh",
                          dtype = NULL) {
  check_dots(...)
  new_loss("log_cosh", environment())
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
loss_cosine_similarity <- function(y_true, y_pred, axis = -1L, ...,
                                   reduction = "sum_over_batch_size", name = "cosine_similarity",
                                   dtype = NULL) {
  check_dots(...)
  new_loss("cosine_similarity", environment(), list(axis = check_axis_numbers(axis)))
}

#' @rdname losses
#' @export
loss_kl_divergence <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size",
                               name = "kl_divergence", dtype = NULL) {
  check_dots(...)
  new_loss("kl_divergence", environment())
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

loss_makers <- list(
  mse = loss_mean_squared_error,
  mae = loss_mean_absolute_error,
  mape = loss_mean_absolute_percentage_error,
  msle = loss_mean_squared_logarithmic_error,
  kld = loss_kl_divergence,
  mean_squared_error = loss_mean_squared_error,
  mean_absolute_error = loss_mean_absolute_error,
  mean_absolute_percentage_error = loss_mean_absolute_percentage_error,
  huber = loss_huber,
  quantile = loss_quantile,
  poisson = loss_poisson,
  binary_crossentropy = loss_binary_crossentropy,
  categorical_crossentropy = loss_categorical_crossentropy,
  sparse_categorical_crossentropy = loss_sparse_categorical_crossentropy,
  mean_squared_logarithmic_error = loss_mean_squared_logarithmic_error,
  log_cosh = loss_log_cosh,
  cosine_similarity = loss_cosine_similarity,
  kl_divergence = loss_kl_divergence,
  hinge = loss_hinge,
  squared_hinge = loss_squared_hinge,
  categorical_hinge = loss_categorical_hinge,
  binary_focal_crossentropy = loss_binary_focal_crossentropy,
  categorical_focal_crossentropy = loss_categorical_focal_crossentropy,
  categorical_generalized_cross_entropy = loss_categorical_generalized_cross_entropy,
  dice = loss_dice,
  tversky = loss_tversky,
  circle = loss_circle,
  ctc = loss_ctc,
  kullback_leibler_divergence = loss_kl_divergence
)
