#' Freeze or unfreeze layers
#'
#' Training leaves a frozen layer's weights alone, and a frozen batch normalisation uses its stored
#' statistics. The change holds from the next [fit()][fit.minnow_model()], with no need to compile
#' again. But once another model that shares the layers is compiled, the change belongs to that
#' model, and those compiled before keep the settings that they had. So, as in Keras, a GAN's
#' discriminator trains on its own and is frozen within the combined model.
#'
#' With `from`, `to` or `which`, all other layers get the opposite setting, as in keras3.
#'
#' @param object A layer or a model.
#' @param from,to The first and last layer: a name, a place in `object$layers` (negative from the
#'   end), or the layer itself.
#' @param which Several such layers, a logical vector with a value for each layer, or a function
#'   that takes a layer and returns `TRUE` or `FALSE`.
#' @return `object`, invisibly.
#' @examples
#' model <- keras_model_sequential(4) |>
#'   layer_dense(8) |>
#'   layer_dense(1)
#' freeze_weights(model, to = -2)
#' model
#' unfreeze_weights(model)
#' @export
freeze_weights <- function(object, from = NULL, to = NULL, which = NULL) {
  set_layers_trainable(state_of(object), FALSE, from, to, which)
  invisible(object)
}

#' @rdname freeze_weights
#' @export
unfreeze_weights <- function(object, from = NULL, to = NULL, which = NULL) {
  set_layers_trainable(state_of(object), TRUE, from, to, which)
  invisible(object)
}

set_layers_trainable <- function(state, value, from, to, which) {
  if (is.null(c(from, to, which))) {
    return(set_trainable(state, value))
  }
  if (!is_model_state(state)) abort_input("`from`, `to` and `which` need a model as `object`.")
  if (!is.null(which) && !is.null(c(from, to))) {
    abort_input("Give `which`, or `from` and `to`, but not both.")
  }
  chosen <- if (is.null(which)) layer_range(state, from, to) else layer_choice(state, which)
  layers <- listed_layers(state)
  for (i in seq_along(layers)) set_trainable(layers[[i]], (i %in% chosen) == value)
}

layer_range <- function(model, from, to) {
  ends <- c(find_layers(model, from %||% 1, "from"), find_layers(model, to %||% -1, "to"))
  if (length(ends) != 2 || ends[1] > ends[2]) {
    abort_input("`from` and `to` must be one layer each, in that order.")
  }
  ends[1]:ends[2]
}

layer_choice <- function(model, chosen) {
  if (is.function(chosen) && !inherits(chosen, "minnow_layer")) {
    chosen <- vapply(listed_layers(model), function(layer) isTRUE(chosen(handle_of(layer))), NA)
  }
  if (is.logical(chosen) && length(chosen) == length(listed_layers(model)) && !anyNA(chosen)) {
    return(which(chosen))
  }
  find_layers(model, chosen, "which")
}

is_trainable <- function(state) {
  layers <- leaves_of(state)
  length(layers) == 0 || any(vapply(layers, `[[`, NA, "trainable"))
}

set_trainable <- function(state, value) {
  for (layer in leaves_of(state)) {
    layer$trainable <- value
    layer$trainable_change <- "open"
  }
}

# Compiling a model closes the changes to its layers.
note_trainable_at_compile <- function(model) {
  leaves <- leaves_of(model)
  for (layer in leaves) if (!is.null(layer$trainable_change)) layer$trainable_change <- "closed"
  model$trainable_at_compile <- vapply(leaves, `[[`, NA, "trainable")
}

# The `specs` of a model's `leaves`, without the changes that another model was compiled for.
trainable_as_compiled <- function(specs, leaves, model) {
  former <- model$trainable_at_compile
  if (length(former) == length(leaves) && is.null(model$own_steps)) {
    for (i in seq_along(leaves)) {
      if (identical(leaves[[i]]$trainable_change, "closed")) specs[[i]]$trainable <- former[i]
    }
  }
  specs
}
