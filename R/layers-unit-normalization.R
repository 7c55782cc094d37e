#' Unit normalization layer
#'
#' Divides each sample by its Euclidean (L2) norm, as before a cosine similarity. Zeros stay zeros.
#'
#' @inheritParams layer_dense
#' @param axis The axes to take the norm over. They count from 1, which is the batch, or from -1 at
#'   the end.
#' @inherit layer_dense return
#' @examples
#' layer_unit_normalization(rbind(c(3, 4)))
#' @family layers
#' @export
layer_unit_normalization <- function(object, axis = -1L, ...) {
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "unit_normalization", list(axis = check_layer_axes(axis)), dots)
}

define_layer(
  "unit_normalization",
  activation = function(config) "unknown", spans_steps = axis_spans_steps,
  compute = function(x, config, weights) {
    norm <- primitive("norm", x, axes = engine_axes(config$axis), keepdims = TRUE)
    x / primitive("maximum", norm, 1e-12)
  }
)
