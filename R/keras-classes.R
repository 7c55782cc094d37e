# Keras's classes beside our kinds, and their settings in both directions.

# Each class, with our kind and the function that makes it. The first class of a kind is written.
keras_layers <- function() {
  declared <- compact(lapply(stats::setNames(nm = defined_kinds()), \(kind) layer_type(kind)$keras))
  makers <- unlist(unname(declared))
  others <- setdiff(supported_exports("^layer_"), makers)
  kinds <- sub("layer_", "", others, fixed = TRUE)
  list(
    class = c(names(makers), vapply(kinds, camel_case, "", USE.NAMES = FALSE)),
    kind = c(rep(names(declared), lengths(declared)), kinds), maker = c(unname(makers), others)
  )
}

# NULL if Keras has no such layer.
keras_class <- function(kind) {
  declared <- layer_type(kind)$keras
  if (!is.null(declared)) {
    names(declared)[1]
  } else if (paste0("layer_", kind) %in% supported_exports("^layer_")) {
    camel_case(kind)
  }
}

keras_object <- function(module, class, config) {
  list(
    module = paste0("keras", module), class_name = class, config = config, registered_name = NULL
  )
}

# Where these settings are absent, Keras would take its default and not None, or fail.
with_nulls <- function(config, names) {
  for (name in names) config[name] <- list(config[[name]])
  config
}

camel_case <- function(name) {
  words <- strsplit(name, "_", fixed = TRUE)[[1]]
  plain <- sub("(.)", "\\U\\1", words, perl = TRUE)
  paste(ifelse(words %in% names(keras_spellings), keras_spellings[words], plain), collapse = "")
}

keras_spellings <- c(
  sgd = "SGD", rmsprop = "RMSprop", auc = "AUC", kl = "KL", ctc = "CTC", iou = "IoU",
  fbeta = "FBeta"
)

# Calls the one of `makers` that Keras's class names, with the settings that it takes.
from_keras_object <- function(object, makers) {
  if (!is.list(object)) {
    return(object)
  }
  # A plain function's name is in place of the settings.
  if (is_string(object$config)) {
    return(object$config)
  }
  place <- match(tolower(object$class_name), gsub("_", "", names(makers), fixed = TRUE))
  if (is.na(place)) stop(sprintf("minnow has nothing like Keras's `%s`.", object$class_name))
  given <- compact(object$config)
  given[c("dtype", "fn")] <- NULL
  if (identical(given$reduction, "auto")) given$reduction <- NULL
  if (!is.null(given[["axis"]])) given$axis <- shift_axis(unlist(given$axis), 1)
  if (isTRUE(given$label_smoothing == 0)) given$label_smoothing <- NULL
  taken <- names(given) %in% names(formals(makers[[place]]))
  dropped <- setdiff(names(Filter(Negate(isFALSE), given[!taken])), ignored_object_settings)
  made <- do.call(makers[[place]], given[taken])
  if (length(dropped) > 0) {
    warn_minnow(
      sprintf("minnow leaves out %s of Keras's `%s`.", listing(code(dropped)), object$class_name),
      "Predictions are as in Keras, but training and metrics may differ."
    )
  }
  made
}

# These change no result, or are read apart.
ignored_object_settings <- c("name", "seed", "jit_compile", "is_legacy_optimizer", "lr", "decay")

initializer_to_keras <- function(x) {
  described <- function(class, ...) {
    keras_object(".initializers", class, compact(list(..., seed = x$seed)))
  }
  switch(x$kind,
    constant = described("Constant", value = x$value),
    variance_scaling = described(
      "VarianceScaling", scale = x$scale, mode = x$mode, distribution = x$distribution
    ),
    random = switch(x$distribution,
      uniform = described(
        "RandomUniform", minval = x$centre - x$spread, maxval = x$centre + x$spread
      ),
      truncated_normal = described("TruncatedNormal", mean = x$centre, stddev = x$spread),
      described("RandomNormal", mean = x$centre, stddev = x$spread)
    ),
    described(camel_case(x$kind), gain = x$gain)
  )
}

# A constraint or a regularizer. NULL if it is the user's own.
weight_function_to_keras <- function(module, stored) {
  keras <- stored[["keras"]]
  if (!is.null(keras)) keras_object(module, keras$class_name, keras$config %||% empty_named_list)
}

# Keras counts axes from 0.
shift_axis <- function(axis, by) if (is.numeric(axis)) ifelse(axis < 0, axis, axis + by) else axis
