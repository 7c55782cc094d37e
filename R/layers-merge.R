#' Layers that join tensors
#'
#' `layer_add()` sums tensors of one shape. `layer_concatenate()` joins tensors along one axis.
#'
#' @param inputs A list of tensors, or the first of them. Without it you get the layer itself.
#' @param ... Further tensors, and the arguments `name` and `trainable`.
#' @param axis The axis to join along: from 2, since 1 is the batch, or from -1 at the end.
#' @return A tensor, or the layer.
#' @examples
#' input <- keras_input(8)
#' hidden <- input |> layer_dense(8, activation = "relu")
#' layer_add(input, hidden)
#' layer_concatenate(list(input, hidden))
#' @family layers
#' @export
layer_add <- function(inputs, ...) {
  merge_layer(inputs, "add", list(), list(...))
}

define_layer(
  "add",
  merges = TRUE, keeps_features = TRUE, changes_range = TRUE,
  # That of an ensemble is a mean, and so of its members' kind.
  activation = function(config) config[["last_activation"]],
  to_keras = function(config, layer) config[names(config) != "last_activation"]
)

#' @rdname layer_add
#' @export
layer_concatenate <- function(inputs, ..., axis = -1L) {
  merge_layer(inputs, "concatenate", list(axis = check_whole(axis, min = -Inf)), list(...))
}

define_layer("concatenate", merges = TRUE)

merge_layer <- function(inputs, kind, config, dots) {
  named <- nzchar(names_or_blanks(dots))
  inputs <- if (!missing(inputs)) {
    c(if (is_bare_list(inputs)) inputs else list(inputs), dots[!named])
  }
  if (any(vapply(inputs, inherits, NA, "minnow_layer"))) {
    abort_input(
      "`inputs` must be tensors, not layers or models.",
      "Call them on a `keras_input()`, or take their `$output`."
    )
  }
  make_layer(inputs, kind, config, do.call(check_dots, c(dots[named], list(.known = layer_dots))))
}
