# Warns of metrics that mislead on these targets, which compile() has not seen.

review_targets <- function(model, heads, targets) {
  for (i in seq_along(targets)) {
    for (metric in heads[[i]]$metrics) {
      for (check in list(regression_caution, rare_class_caution, pooling_caution)) {
        warn_of_cautions(model, check(metric, heads[[i]], targets[[i]]))
      }
    }
  }
}

regression_caution <- function(metric, head, table) {
  is_accuracy <- endsWith(metric$config$kind, "accuracy")
  if (is_accuracy && is_regression(head) && !has_only_zeros_and_ones(table)) {
    new_caution(
      sprintf("The metric '%s' is for classes, but this is a regression.", metric$name),
      "Use \"mae\". For classes, use a softmax with a unit for each, and a cross-entropy."
    )
  }
}

# A model that fits gives probabilities near the share of positives, which the thresholds must part.
rare_class_caution <- function(metric, head, table) {
  config <- metric$config
  if (config$kind != "auc" || !is.null(config[["thresholds"]]) || head$units > 1) {
    return()
  }
  share <- mean(table$numbers() %||% NA)
  rarity <- min(share, 1 - share)
  if (isTRUE(rarity > 0 && rarity * config$num_thresholds < 1.5)) {
    new_caution(
      sprintf("The metric '%s' has too few thresholds for so rare a class.", metric$name),
      "It may come out too near 0.5. Use `metric_auc(thresholds = plogis(seq(-15, 15, 0.05)))`."
    )
  }
}

pooling_caution <- function(metric, head, table) {
  config <- metric$config
  pools <- counts_positives(config) && is.null(config$class_id) && head$units > 1
  if (pools && !picks_one_class(head) && has_one_class_each(table, head$units)) {
    new_caution(
      sprintf("The metric '%s' pools all classes, so the common ones decide it.", metric$name),
      sprintf("Use `metric_%s(class_id =)`, which counts classes from 0.", config$kind)
    )
  }
}

is_regression <- function(head) {
  !endsWith(head$loss$kind, "crossentropy") && !gives_probabilities(head)
}

has_only_zeros_and_ones <- function(table) {
  values <- table$values %||% table$parts[[1]]$values
  has_labels(table$classes) || all(evenly(values, 1e4) %in% 0:1)
}

# A few rows of several labels can have one each by chance.
has_one_class_each <- function(table, units) {
  values <- table$parts[[1]]$values
  has_labels(table$classes) || (table$rows >= 20 && length(values) == table$rows * units &&
    all(.rowSums(values, table$rows, units) == 1))
}

# For the `rows` of a fold that are scored.
review_held_out <- function(model, data, rows) {
  for (name in undefined_metrics(model, data, rows, c("auc", "precision", "recall"))) {
    warn_minnow(
      sprintf("A fold lacks a class, so its '%s' is 0, which spoils the mean.", name),
      "Use fewer folds, or score the out-of-fold predictions: `keep = \"predictions\"`."
    )
  }
}

# For evaluate(), where one class is a fair thing to give, and recall and precision of 0 are plain.
warn_of_undefined_auc <- function(model, data) {
  for (name in undefined_metrics(model, data, TRUE, "auc")) {
    warn_minnow(
      sprintf("`y` lacks a class, so '%s' is undefined, and is given as 0.", name),
      "Score rows of both classes together."
    )
  }
}

# The names of the metrics of these `kinds` that are undefined on those rows, and given as 0.
undefined_metrics <- function(model, data, rows, kinds) {
  heads <- settled_heads(model)
  found <- character()
  for (i in seq_along(heads)) {
    for (metric in heads[[i]]$metrics) {
      config <- metric$config
      if (config$kind %in% kinds && is_undefined(config, heads[[i]], data$targets[[i]], rows)) {
        found <- c(found, metric$name)
      }
    }
  }
  found
}

is_undefined <- function(metric, head, table, rows) {
  if (head$units != 1 && is.null(metric$class_id)) {
    return(FALSE)
  }
  is_positive <- table$numbers()[rows] == (metric$class_id %||% 1)
  length(is_positive) > 0 && (!any(is_positive) || (metric$kind == "auc" && all(is_positive)))
}
