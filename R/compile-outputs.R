# What an output's values are, and so how its loss and metrics must read them. This is worked out
# from the layers each time, since a sequential model can change after compile().

# The heads as the engine gets them. Each gains the `activation` and `units` of its output.
settled_heads <- function(model, heads = model$compiled$heads) {
  outputs <- model$outputs
  if (is.null(outputs)) {
    return(heads)
  }
  for (i in seq_along(heads)) heads[[i]] <- settle_head(heads[[i]], outputs[[i]])
  heads
}

settle_head <- function(head, output) {
  shape <- shape_of(output)
  head$units <- shape[length(shape)]
  if (is.na(head$units)) head$units <- Inf
  head$activation <- last_activation(output)
  if (any(head$loss$from_logits) && gives_probabilities(head)) head$loss$from_logits <- FALSE
  for (i in seq_along(head$metrics)) {
    head$metrics[[i]]$config <- settle_metric(head$metrics[[i]]$config, head)
  }
  head
}

gives_probabilities <- function(head) head$activation == "sigmoid" || head$activation == "softmax"

# Whether the units share one class between them, rather than each have a label of its own.
picks_one_class <- function(head) head$activation == "softmax" || is_multiclass(head$loss)

settle_metric <- function(metric, head) {
  # As in Keras, the user's own gets the output as it is.
  if (metric$kind == "function") {
    return(metric)
  }
  if (has_trait(metric, "picks")) {
    metric$kind <- accuracy_kind(metric, head)
  } else if (head$units == 2 && picks_one_class(head) && has_positive_class(metric)) {
    metric$class_id <- metric$class_id %||% 1
  }
  metric_on_output(metric, head)
}

has_positive_class <- function(metric) counts_positives(metric) || metric$kind == "binary_iou"

# Says how the metric gets probabilities from the output.
metric_on_output <- function(metric, head) {
  if (any(head$loss$from_logits)) {
    return(metric_on_logits(metric, if (is_multiclass(head$loss)) "softmax" else "sigmoid"))
  }
  if (has_margin(head) && cuts_at_threshold(metric)) {
    return(metric_on_logits(metric, "sigmoid"))
  }
  if (any(metric$from_logits) && gives_probabilities(head)) metric$from_logits <- FALSE
  metric
}

# A hinge loss parts the classes at 0, as logits do.
has_margin <- function(head) takes_targets(head$loss, "signs") && !gives_probabilities(head)

cuts_at_threshold <- function(metric) {
  has_trait(metric, "accuracy") || has_trait(metric, "positives") || !is.null(metric[["threshold"]])
}

accuracy_kind <- function(metric, head) {
  if (head$units == 1) {
    return("accuracy")
  }
  has_labels <- !picks_one_class(head) && (head$activation == "sigmoid" || is_binary(head$loss))
  if (has_labels && has_trait(metric, "follows_head")) "label_accuracy" else metric$kind
}

metric_on_logits <- function(metric, activation) {
  if (is_crossentropy(metric) && is_multiclass(metric) == (activation == "softmax")) {
    return(replace(metric, "from_logits", TRUE))
  }
  # Keras's way to measure logits is a threshold of 0, which no probability would be given.
  threshold <- metric[["threshold"]] %||% 0.5
  if (threshold > 0 && threshold < 1) metric$activation <- activation
  if (isTRUE(metric$from_logits)) metric$from_logits <- FALSE
  metric
}

# The activation that made a tensor's values, "linear" if none did, or "unknown" if the layers
# don't tell, as for an input or a mean of probabilities.
last_activation <- function(tensor) {
  # Most outputs have their own, and each call of a model asks.
  own <- activation_of(tensor$node$layer)
  if (is.null(own)) earlier_activation(tensor) else own
}

earlier_activation <- function(tensor) {
  found <- character()
  is_computed <- FALSE
  waiting <- list(tensor)
  while (length(waiting) > 0) {
    earlier <- list()
    for (tensor in waiting) {
      layer <- tensor$node$layer
      activation <- activation_of(layer)
      found <- c(found, activation)
      is_computed <- is_computed || layer_type(layer$kind)$changes_range
      if (is.null(activation)) {
        earlier <- c(earlier, layer$outputs[tensor$port] %||% tensor$node$inputs)
      }
    }
    waiting <- unique.default(earlier)
  }
  if (all(found == found[1]) && (!is_computed || found[1] == "linear")) found[1] else "unknown"
}

# NULL for a layer that passes on the kind of values that it gets.
activation_of <- function(layer) {
  own <- layer_type(layer$kind)$activation
  if (is.null(own)) layer$config[["activation"]] else own(layer$config)
}
