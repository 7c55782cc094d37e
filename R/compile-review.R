# Warns of models that would run, and give numbers that mislead.

# Runs at compile() and before each job, since a model may be built or changed in between. Each
# warning comes once for each compile().
review_model <- function(model, scores = TRUE) {
  if (!is_built(model)) {
    return()
  }
  layers <- leaves_of(model)
  cautions <- c(
    lone_softmax_caution(layers), mask_caution(model, layers), preprocess_caution(model, layers)
  )
  asked <- if (scores) model$compiled$heads
  for (i in seq_along(asked)) {
    head <- settle_head(asked[[i]], model$outputs[[i]])
    output <- if (length(asked) > 1) paste("output", quoted(output_names(model)[i])) else "output"
    cautions <- c(
      cautions, repeat_caution(model$outputs[[i]]$node, head, output),
      loss_caution(head, asked[[i]]$loss, output)
    )
    for (metric in head$metrics) cautions <- c(cautions, metric_caution(metric, head, output))
  }
  warn_of_cautions(model, cautions)
}

warn_of_cautions <- function(model, cautions) {
  for (caution in cautions) {
    if (caution$problem %in% model$warned) next
    model$warned <- c(model$warned, caution$problem)
    warn_minnow(caution$problem, caution$remedy)
  }
}

new_caution <- function(problem, remedy) list(list(problem = problem, remedy = remedy))

# Without automatic names, many models with one fault give one warning.
layer_phrase <- function(layer) {
  if (layer$named) sprintf("Layer '%s'", layer$name) else sprintf("The %s layer", layer$kind)
}

preprocess_caution <- function(model, layers) {
  if (is.null(model$preprocess) && is_preprocessed(layers)) {
    new_caution(
      "These weights were trained behind a search's `preprocess`, which this model does not apply.",
      "Give it data that has been through that transform, or use the search's own model."
    )
  }
}

is_preprocessed <- function(layers) {
  !is.null(Find(function(layer) isTRUE(layer$is_preprocessed), layers))
}

lone_softmax_caution <- function(layers) {
  for (layer in layers) {
    shape <- if (identical(layer$config[["activation"]], "softmax")) layer$first_call$outputs[[1]]
    if (isTRUE(shape[length(shape)] == 1)) {
      return(new_caution(
        paste(layer_phrase(layer), "has a softmax over one unit, which always gives 1."),
        "Use `activation = \"sigmoid\"`, or a unit for each class."
      ))
    }
  }
}

repeat_caution <- function(node, head, output) {
  if (node$layer$kind != "activation" || node$layer$config$activation == "linear") {
    return()
  }
  earlier <- list(activation = last_activation(node$inputs[[1]]))
  if (gives_probabilities(head) && gives_probabilities(earlier)) {
    new_caution(
      sprintf(
        "The %s has a %s after a %s, so its probabilities can't span 0 to 1.", output,
        head$activation, earlier$activation
      ),
      "Leave out one of the two."
    )
  }
}

loss_caution <- function(head, asked, output) {
  if (!endsWith(asked$kind, "crossentropy")) {
    return()
  }
  multiclass <- is_multiclass(asked)
  c(
    if (isTRUE(asked$from_logits) && gives_probabilities(head)) {
      new_caution(
        sprintf(
          "The loss has `from_logits = TRUE`, but the %s has been through a %s, %s.", output,
          head$activation, "so it is read as probabilities"
        ),
        "Leave out `from_logits`, or the activation."
      )
    },
    if (!isTRUE(asked$from_logits)) range_caution(head, output),
    if (head$units > 1 && multiclass && head$activation == "sigmoid") {
      new_caution(
        sprintf(
          "The loss \"%s\" is for one class a sample, but the %s's sigmoids don't add up to 1.",
          asked$kind, output
        ),
        "Use `activation = \"softmax\"`. For several labels a sample, use \"binary_crossentropy\"."
      )
    },
    # For two classes, both cross-entropies are the same.
    if (head$units > 2 && !multiclass && head$activation == "softmax") {
      new_caution(
        sprintf(
          "The loss \"%s\" takes each unit as a label of its own, but the %s's softmax picks one.",
          asked$kind, output
        ),
        "Use \"categorical_crossentropy\". For several labels a sample, use a sigmoid."
      )
    }
  )
}

range_caution <- function(head, output) {
  multiclass <- is_multiclass(head$loss)
  # Categorical cross-entropy divides by the sum, so any positive values will do.
  sound <- c("sigmoid", "softmax", "unknown", if (multiclass) c("softplus", "exponential"))
  if (!head$activation %in% sound) {
    new_caution(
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

metric_caution <- function(metric, head, output) {
  config <- metric$config
  problem <- function(...) paste0("The metric '", metric$name, "' ", ..., ".")
  if (head$units > 2 && picks_one_class(head) && is.null(config$class_id)) {
    if (counts_positives(config)) {
      return(new_caution(
        problem("pools all classes of the ", output, ", so the common ones decide it"),
        sprintf("Use `metric_%s(class_id =)` for each class.", config$kind)
      ))
    }
    if (config$kind == "binary_accuracy") {
      return(new_caution(
        problem("counts each class that the ", output, " rules out, which flatters"),
        "Use \"accuracy\"."
      ))
    }
  }
  if (lacks_probabilities(config, head)) {
    new_caution(
      problem("needs probabilities, but the ", output, " is ", quoted(head$activation)),
      sprintf("Use `metric_%s(from_logits = TRUE)`.", config$kind)
    )
  }
}

# A cross-entropy loss settles what the output is, or has its own warning.
lacks_probabilities <- function(metric, head) {
  isFALSE(metric$from_logits) && !endsWith(head$loss$kind, "crossentropy") &&
    !gives_probabilities(head) && head$activation != "unknown"
}
