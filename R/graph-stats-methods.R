# Without these, R's defaults would ask a model for fields that only lm() has.

#' @importFrom stats residuals
#' @export
residuals.minnow_model <- function(object, ...) abort_no_data("Use `y - predict(model, x)`.")

#' @importFrom stats fitted
#' @export
fitted.minnow_model <- function(object, ...) abort_no_data("Use `predict(model, x)`.")

abort_no_data <- function(remedy) abort_input("A model does not keep its training data.", remedy)

#' @importFrom stats coef
#' @export
coef.minnow_model <- function(object, ...) {
  abort_input("A model has weights in layers, not coefficients.", "Use `get_weights(model)`.")
}
