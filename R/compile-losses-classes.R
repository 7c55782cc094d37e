#' Hinge, focal, Dice and other losses
#'
#' These are losses for classification, segmentation, embeddings and sequences. Use them in the same
#' way as the other [losses]. Class numbers count from 0.
#'
#' | `loss_` | Targets | Output | Use |
#' |---|---|---|---|
#' | `hinge`, `squared_hinge` | -1 and 1, or 0 and 1 | linear | maximum-margin classification |
#' | `categorical_hinge` | one-hot | linear | the same for several classes |
#' | `binary_focal_crossentropy` | 0 to 1 | sigmoid | imbalanced labels |
#' | `categorical_focal_crossentropy` | one-hot | softmax | imbalanced classes |
#' | `categorical_generalized_cross_entropy` | class numbers | softmax | noisy labels |
#' | `dice`, `tversky` | 0 to 1 | sigmoid or softmax | segmentation masks |
#' | `circle` | a class number for each sample | unit norm | embeddings that cluster by class |
#' | `ctc` | a row of class numbers | logits at each step | unaligned sequences |
#'
#' The focal losses give less weight to samples that are easy to classify. For `loss_ctc()`, class 0
#' is the blank, and also pads the end of each row of labels. The number of time steps must be
#' fixed.
#'
#' The circle loss compares the samples of a batch with each other, and the Dice and Tversky losses
#' pool them unless you give an `axis`. The values of these losses therefore depend on the batch
#' size.
#'
#' @inheritParams losses
#' @param apply_class_balancing Whether positive labels get the weight `alpha`, and negative ones
#'   `1 - alpha`.
#' @param alpha In a focal loss, the weight of the positive label, or the weight of each class in
#'   the order of the output's units. In the Tversky loss, the weight of false positives.
#' @param beta In the Tversky loss, the weight of false negatives.
#' @param gamma In a focal loss, the focusing parameter: each sample's cross-entropy is multiplied
#'   by its error to this power. In the circle loss, the scale of the similarities.
#' @param q A number between 0 and 1. Near 0 the loss is the cross-entropy, and near 1 it is the
#'   absolute error.
#' @param axis For the Dice and Tversky losses, the axes to sum over, counted from 1, or `NULL` for
#'   all. For the others, see [losses].
#' @param ref_labels,ref_embeddings Reference labels and embeddings to compare the batch with. By
#'   default it is compared with itself. These need `y_true` and `y_pred`.
#' @param remove_diagonal Whether to leave out the pair of a sample with itself.
#' @param margin The cosine distance that pairs of one class should stay within.
#' @return A loss object, or the values of the loss if you give `y_true` and `y_pred`.
#' @examples
#' model <- keras_model_sequential(4) |>
#'   layer_dense(3, activation = "softmax") |>
#'   compile(optimizer_adam(0.1), loss_categorical_focal_crossentropy(alpha = 1), "accuracy")
#' fit(model, scale(iris[1:4]), iris$Species, epochs = 20, verbose = 0)
#' evaluate(model, scale(iris[1:4]), iris$Species)
#'
#' loss_dice(c(1, 1, 0, 0), c(1, 0.5, 0.5, 0))
#' @name class_losses
NULL

#' @rdname class_losses
#' @export
loss_hinge <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size", name = "hinge",
                       dtype = NULL) {
  check_dots(...)
  new_loss("hinge", environment())
}

#' @rdname class_losses
#' @export
loss_squared_hinge <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size",
                               name = "squared_hinge", dtype = NULL) {
  check_dots(...)
  new_loss("squared_hinge", environment())
}

#' @rdname class_losses
#' @export
loss_categorical_hinge <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size",
                                   name = "categorical_hinge", dtype = NULL) {
  check_dots(...)
  new_loss("categorical_hinge", environment())
}

#' @rdname class_losses
#' @export
loss_binary_focal_crossentropy <- function(y_true, y_pred, apply_class_balancing = FALSE,
                                           alpha = 0.25, gamma = 2, from_logits = FALSE,
                                           label_smoothing = 0, axis = -1L, ...,
                                           reduction = "sum_over_batch_size",
                                           name = "binary_focal_crossentropy", dtype = NULL) {
  check_dots(...)
  new_loss("binary_focal_crossentropy", environment(), binary_focal_config(environment()))
}

#' @rdname class_losses
#' @export
loss_categorical_focal_crossentropy <- function(y_true, y_pred, alpha = 0.25, gamma = 2,
                                                from_logits = FALSE, label_smoothing = 0,
                                                axis = -1L, ..., reduction = "sum_over_batch_size",
                                                name = "categorical_focal_crossentropy",
                                                dtype = NULL) {
  check_dots(...)
  new_loss("categorical_focal_crossentropy", environment(), focal_config(environment()))
}

focal_config <- function(args, alpha = check_numbers(args$alpha, "alpha")) {
  if (any(alpha < 0)) abort_argument("alpha", "weights of 0 or more", alpha)
  classes <- names(args$alpha)
  if (length(classes) > 1 && !isTRUE(is_usual_order(classes))) {
    warn_minnow(
      sprintf("`alpha` is taken by position, and not by its names %s.", listing(quoted(classes))),
      "Put it in the order of the classes, as with `unname(alpha[levels(y)])`."
    )
  }
  c(entropy_config(args), list(alpha = alpha, gamma = check_number(args$gamma, 0, arg = "gamma")))
}

binary_focal_config <- function(args) {
  c(
    focal_config(args, check_number(args$alpha, 0, 1, arg = "alpha")),
    apply_class_balancing = check_flag(args$apply_class_balancing, "apply_class_balancing")
  )
}

#' @rdname class_losses
#' @export
loss_categorical_generalized_cross_entropy <- function(
    y_true, y_pred, q = 0.5, ..., reduction = "sum_over_batch_size",
    name = "categorical_generalized_cross_entropy", dtype = NULL, from_logits = FALSE) {
  check_dots(...)
  new_loss("categorical_generalized_cross_entropy", environment(), list(
    q = check_number(q, above = 0, below = 1), from_logits = check_flag(from_logits)
  ))
}

#' @rdname class_losses
#' @export
loss_dice <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size", name = "dice",
                      axis = NULL, dtype = NULL) {
  check_dots(...)
  new_loss("dice", environment(), list(axis = check_axis_numbers(axis, null = TRUE)))
}

#' @rdname class_losses
#' @export
loss_tversky <- function(y_true, y_pred, ..., alpha = 0.5, beta = 0.5,
                         reduction = "sum_over_batch_size", name = "tversky", axis = NULL,
                         dtype = NULL) {
  check_dots(...)
  new_loss("tversky", environment(), list(
    alpha = check_number(alpha, min = 0), beta = check_number(beta, min = 0),
    axis = check_axis_numbers(axis, null = TRUE)
  ))
}

#' @rdname class_losses
#' @export
loss_circle <- function(y_true, y_pred, ref_labels = NULL, ref_embeddings = NULL,
                        remove_diagonal = TRUE, gamma = 80L, margin = 0.4, ...,
                        reduction = "sum_over_batch_size", name = "circle", dtype = NULL) {
  check_dots(...)
  reference <- compact(list(ref_labels = ref_labels, ref_embeddings = ref_embeddings))
  if (length(reference) > 0 && !is_given_values(environment())) {
    abort_unsupported(names(reference)[1], only_with_values)
  }
  new_loss("circle", environment(), c(reference, list(
    remove_diagonal = check_flag(remove_diagonal), gamma = check_number(gamma, above = 0),
    margin = check_number(margin)
  )))
}

#' @rdname class_losses
#' @export
loss_ctc <- function(y_true, y_pred, ..., reduction = "sum_over_batch_size", name = "ctc",
                     dtype = NULL) {
  check_dots(...)
  new_loss("ctc", environment())
}
