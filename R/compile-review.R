# Warns of models that would run, and give numbers that mislead.

# Runs at compile() and before each job, since a model may be built or changed in between. Each
# warning comes once for each compile().
review_model <- function(model) {
  if (is.null(model$outputs) || is_plain_model(model)) {
    return()
  }
  layers <- leaves_of(model)
  warn_once(owner = model, {
    for (layer in layers) if (has_lone_softmax(layer)) warn_of_lone_softmax(layer)
    if (is.null(model$preprocess) && is_preprocessed(layers)) warn_of_lost_preprocess()
    if (!is.null(Find(makes_mask, layers))) review_masks(model, layers)
    review_names(model)
    review_categories(model)
    if (!is.null(Find(function(layer) !is.null(layer$row_words), layers))) review_words(model)
    for (i in seq_along(model$compiled$heads)) warn_of_second_activation(model, i)
  })
}

# Searches build small models by the thousand, and most have nothing that this review is about.
is_plain_model <- function(model) {
  for (layer in model$layers) {
    type <- layer_type(layer$kind)
    suspects <- c(
      layer$layers, layer$sublayers, layer$columns, layer$is_preprocessed, type$makes_mask,
      type$categories
    )
    if (length(suspects) > 0 || type$merges || has_lone_softmax(layer)) {
      return(FALSE)
    }
  }
  length(model$outputs) == 1 && !layer_type(model$outputs[[1]]$node$layer$kind)$keeps_features
}

has_lone_softmax <- function(layer) {
  shape <- layer$first_call$outputs[[1]]
  activation <- if (layer$kind == "softmax") activation_of(layer) else layer$config[["activation"]]
  any(shape[length(shape)] == 1, na.rm = TRUE) && any(activation == "softmax")
}

# Runs at compile(), and when targets are checked, which the models of a fleet share.
review_heads <- function(model, heads) {
  # A search compiles the same heads for each trial, so the last that were sound are remembered.
  both <- list(heads, model$compiled$heads)
  if (identical(both, the$sound_heads)) {
    return()
  }
  warn_once(owner = model, for (i in seq_along(heads)) {
    review_loss(heads[[i]], model$compiled$heads[[i]]$loss, output_phrase(model, i))
    for (metric in heads[[i]]$metrics) review_metric(metric, heads[[i]], output_phrase(model, i))
  })
  if (is.null(model$said)) the$sound_heads <- both
}

output_phrase <- function(model, i) {
  if (length(model$outputs) > 1) paste("output", quoted(output_names(model)[i])) else "output"
}

# Without automatic names, many models with one fault give one warning.
layer_phrase <- function(layer) {
  if (layer$named) sprintf("Layer '%s'", layer$name) else sprintf("The %s layer", layer$kind)
}

warn_of_lost_preprocess <- function() {
  warn_minnow(
    "These weights were trained behind a search's `preprocess`, which this model does not apply.",
    "Give it data that has been through that transform, or use the search's own model."
  )
}

is_preprocessed <- function(layers) {
  !is.null(Find(function(layer) isTRUE(layer$is_preprocessed), layers))
}

warn_of_lone_softmax <- function(layer) {
  warn_minnow(
    paste(layer_phrase(layer), "has a softmax over one unit, which always gives 1."),
    "Use `activation = \"sigmoid\"`, or a unit for each class."
  )
}

warn_of_second_activation <- function(model, i) {
  node <- model$outputs[[i]]$node
  own <- if (layer_type(node$layer$kind)$keeps_features) activation_of(node$layer)
  both <- if (!is.null(own)) c(own, last_activation(node$inputs[[1]]))
  if (length(both) > 0 && all(both %in% c("sigmoid", "softmax"))) {
    warn_minnow(
      sprintf(
        "The %s has a %s after a %s, so its probabilities can't span 0 to 1.",
        output_phrase(model, i), both[1], both[2]
      ),
      "Leave out one of the two."
    )
  }
}

review_loss <- function(head, asked, output) {
  multiclass <- is_multiclass(asked)
  if (is.null(asked$from_logits) || !is_crossentropy(asked)) {
    return(warn_of_unsuited_output(head, output))
  }
  if (asked$from_logits && gives_probabilities(head)) {
    warn_minnow(
      sprintf(
        "The loss has `from_logits = TRUE`, but the %s has been through a %s, %s.", output,
        head$activation, "so it is read as probabilities"
      ),
      "Leave out `from_logits`, or the activation."
    )
  }
  if (gives_probabilities(head)) {
    warn_of_other_activation(head, multiclass, output)
  } else if (!asked$from_logits) {
    warn_of_range(head, output)
  }
}

# For the losses that have no `from_logits`.
warn_of_unsuited_output <- function(head, output) {
  suited <- loss_activations[[head$loss$kind]]
  if (head$loss$kind == "kl_divergence" && head$units == 1) suited <- "sigmoid"
  if (!is.null(suited) && !head$activation %in% c(suited, "unknown")) {
    warn_minnow(
      sprintf(
        "The loss \"%s\" does not suit the %s's activation, \"%s\".", head$loss$kind, output,
        head$activation
      ),
      sprintf("End with `activation = \"%s\"`.", suited[1])
    )
  }
}

warn_of_other_activation <- function(head, multiclass, output) {
  if (head$units > 1 && multiclass && head$activation == "sigmoid") {
    warn_minnow(
      sprintf(
        "The loss \"%s\" is for one class a sample, but the %s's sigmoids don't add up to 1.",
        head$loss$kind, output
      ),
      "Use `activation = \"softmax\"`. For several labels a sample, use \"binary_crossentropy\"."
    )
  }
  # For two classes, both cross-entropies are the same.
  if (head$units > 2 && !multiclass && head$activation == "softmax") {
    warn_minnow(
      sprintf(
        "The loss \"%s\" takes each unit as a label of its own, but the %s's softmax picks one.",
        head$loss$kind, output
      ),
      "Use \"categorical_crossentropy\". For several labels a sample, use a sigmoid."
    )
  }
}

warn_of_range <- function(head, output) {
  multiclass <- is_multiclass(head$loss)
  # Categorical cross-entropy divides by the sum, so any positive values will do.
  sound <- c("unknown", if (multiclass) c("softplus", "squareplus", "exponential"))
  if (!head$activation %in% sound) {
    warn_minnow(
      sprintf(
        "The loss \"%s\" needs probabilities, but the %s's activation is \"%s\".", head$loss$kind,
        output, head$activation
      ),
      sprintf(
        "End with `activation = \"%s\"`, or with none and `loss_%s(from_logits = TRUE)`.",
        if (multiclass) "softmax" else "sigmoid", head$loss$kind
      )
    )
  }
}

review_metric <- function(metric, head, output) {
  config <- metric$config
  problem <- function(...) paste0("The metric '", metric$name, "' ", ..., ".")
  if (may_cut_logits(config, head)) {
    return(warn_minnow(
      problem("parts the ", output, " at 0.5, which is wrong if your loss reads it as logits"),
      "If it does, end with a sigmoid and leave out `from_logits`, or give a threshold of 0."
    ))
  }
  if (has_trait(config, "picks")) {
    return()
  }
  if (head$units > 2 && is.null(config$class_id) && picks_one_class(head)) {
    fault <- fault_on_classes(config, output)
    if (!is.null(fault)) {
      return(warn_minnow(problem(fault[1]), fault[2]))
    }
  }
  if (!is.null(config$from_logits) && lacks_probabilities(config, head)) {
    warn_minnow(
      problem("needs probabilities, but the ", output, " is ", quoted(head$activation)),
      sprintf("Use `metric_%s(from_logits = TRUE)`.", config$kind)
    )
  }
}

# The problem and its remedy, for a metric that is not made for many classes of which one holds.
fault_on_classes <- function(metric, output) {
  if (counts_positives(metric)) {
    c(
      paste0("pools all classes of the ", output, ", so the common ones decide it"),
      sprintf("Use `metric_%s(class_id =)` for each class.", metric$kind)
    )
  } else if (has_trait(metric, "counts_each_unit") || metric$kind == "binary_iou") {
    c(
      paste0("counts each class that the ", output, " rules out, so it is too high"),
      if (metric$kind == "binary_iou") "Use `metric_iou()`." else "Use \"accuracy\"."
    )
  }
}

# Only the user's own loss knows what a lone linear unit means.
may_cut_logits <- function(metric, head) {
  threshold <- metric[["threshold"]] %||% metric[["thresholds"]] %||% 0.5
  is_own_score(head$loss) && head$units == 1 && head$activation == "linear" &&
    cuts_at_threshold(metric) && is.null(metric$from_logits) && identical(threshold, 0.5)
}

# A cross-entropy loss settles what the output is, or has its own warning.
lacks_probabilities <- function(metric, head) {
  !metric$from_logits && is.null(head$loss$from_logits) && is.null(metric[["activation"]]) &&
    !gives_probabilities(head) && head$activation != "unknown"
}
