# Weights that training leaves as they are: the moments of a normalisation, and frozen layers.

has_own_moments <- function(layer) layer$kind == "normalization" && length(layer$weights) > 0

moment_bytes <- function(layer) c(layer$weights$mean$values, layer$weights$variance$values)

# As a model starts to train. Most have no such weights, and are spared the walk.
note_fixed_weights <- function(model) {
  for (layer in model$layers) {
    if (layer$kind == "normalization" || !is.null(layer$layers) || !is.null(layer$is_blank)) {
      layers <- leaves_of(model)
      warn_once(owner = model, warn_of_blank_layers(model, layers))
      return(note_trained_moments(model, layers))
    }
  }
}

warn_of_blank_layers <- function(model, layers) {
  for (layer in layers) {
    if (has_own_moments(layer) && is.null(model$history) && lacks_moments(layer)) {
      warn_of_no_moments(layer)
    }
    if (isTRUE(layer$is_blank) && layer$trainable) layer$is_blank <- NULL
  }
  if (!is.null(Find(function(layer) isTRUE(layer$is_blank), layers))) {
    warn_minnow(
      "`clone_model()` gave the frozen layers new weights, which training will not change.",
      "Give them the original's with `set_weights()`, or build the model anew around them."
    )
  }
}

lacks_moments <- function(layer) {
  moments <- moments_of(layer)
  is.null(layer$adapted) && all(moments$mean == 0) && all(moments$variance == 1)
}

warn_of_no_moments <- function(layer) {
  warn_minnow(
    paste(layer_phrase(layer), "has not been adapted, so it leaves its input as it is."),
    "Call `adapt()` on it before training, and again in the result of `clone_model()`."
  )
}

# A trained model from a file has no record, until it hands out `layers` that could then be adapted.
note_handed_out <- function(layers, model) {
  note_trained_text(layers)
  note_trained_moments(model, layers, anew = FALSE)
}

note_trained_moments <- function(model, layers, anew = TRUE) {
  layers <- Filter(has_own_moments, layers)
  kept <- if (!anew) model$trained_moments
  layers <- layers[is.na(positions_of(layers, lapply(kept, `[[`, "layer")))]
  if (length(layers) > 0) {
    model$trained_moments <- c(kept, lapply(layers, function(layer) {
      list(layer = layer, moments = moment_bytes(layer))
    }))
  }
}

warn_of_new_moments <- function(model) {
  for (record in model$trained_moments) {
    adapted <- record$layer$adapted
    if (!is.null(adapted) && !identical(adapted, record$moments)) {
      return(warn_minnow(
        paste(layer_phrase(record$layer), "has been adapted again since the model was trained."),
        "Adapt it only to the training data, and give each model a layer of its own."
      ))
    }
  }
}
