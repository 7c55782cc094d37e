#' Regularizers
#'
#' These add `l1 * sum(abs(x)) + l2 * sum(x^2)` to the loss, where `x` is a layer's weight or its
#' output. A penalty on the output is divided by the batch size. A layer also takes the names
#' `"l1"`, `"l2"` and `"l1_l2"`.
#'
#' @param l1,l2 The factors.
#' @return A regularizer.
#' @examples
#' layer_dense(units = 8, kernel_regularizer = regularizer_l2(0.001))
#' @name regularizers
NULL

#' @rdname regularizers
#' @export
regularizer_l1 <- function(l1 = 0.01) regularizer_l1_l2(l1 = l1)

#' @rdname regularizers
#' @export
regularizer_l2 <- function(l2 = 0.01) regularizer_l1_l2(l2 = l2)

#' @rdname regularizers
#' @export
regularizer_l1_l2 <- function(l1 = 0, l2 = 0) {
  settings("minnow_regularizer", l1 = check_number(l1, min = 0), l2 = check_number(l2, min = 0))
}

regularizer_makers <- list(l1 = regularizer_l1, l2 = regularizer_l2, l1_l2 = regularizer_l1_l2)

as_regularizer <- function(x, arg = deparse(substitute(x))) {
  if (!is.null(x)) resolve(x, "minnow_regularizer", regularizer_makers, arg)
}
