# What the metrics compute that are no loss, on tensors.

has_class_numbers <- function(y_true, y_pred) {
  rank_of(y_true) < rank_of(y_pred) || (isTRUE(last_size(y_true) == 1) && !has_one_unit(y_pred))
}

has_one_unit <- function(y_pred) isTRUE(last_size(y_pred) == 1)

# From 0, and of equal values the first.
highest_unit <- function(x) primitive("argmax", x, axes = rank_of(x) - 1, keepdims = TRUE)

# A metric gets its targets in the form that the loss takes, so these read either.
true_classes <- function(y_true, y_pred) {
  if (has_class_numbers(y_true, y_pred)) {
    class_column(y_true, y_pred)
  } else {
    highest_unit(one_hot_targets(y_true, y_pred))
  }
}

true_labels <- function(y_true, y_pred) {
  y_true <- aligned_targets(y_true, y_pred)
  if (has_class_numbers(y_true, y_pred)) {
    zero_one(class_column(y_true, y_pred) == positions(size_of(y_pred, rank_of(y_pred))))
  } else {
    one_hot_targets(y_true, y_pred)
  }
}

zero_one <- function(x) op_cast(x, "float32")

class_accuracy_values <- function(y_true, y_pred, config) {
  op_squeeze(zero_one(true_classes(y_true, y_pred) == highest_unit(y_pred)), -1)
}

# Classes that tie with the true one do not push it out.
top_k_values <- function(y_true, y_pred, config) {
  classes <- true_classes(y_true, y_pred)
  if (isTRUE(config$from_sorted_ids)) {
    is_early <- positions(size_of(y_pred, rank_of(y_pred))) < config[["k"]]
    return(zero_one(op_any(y_pred == classes & is_early, axis = -1)))
  }
  own <- picked(y_pred, classes)
  higher <- op_sum(zero_one(y_pred > op_expand_dims(own, -1)), axis = -1)
  zero_one(higher < config[["k"]] & own == own)
}

# Makes a formula from `index(covariance, variance of y_true, that of y_pred, gap of the means)`.
correlation_of <- function(index) {
  function(y_true, y_pred, config) {
    pair <- aligned_pair(y_true, y_pred)
    axis <- check_axes(config$axis, pair$y_pred)
    if (isTRUE(all(static_shape(pair$y_pred)[axis] == 1))) {
      abort_input(
        "A correlation is taken along `axis`, which has only one value.",
        "Use `axis = 1` to correlate over the samples of each batch, or `metric_r2_score()`."
      )
    }
    centred <- lapply(pair, function(x) x - op_mean(x, axis = axis, keepdims = TRUE))
    average <- function(x) op_mean(x, axis = axis)
    index(
      average(centred$y_true * centred$y_pred), average(op_square(centred$y_true)),
      average(op_square(centred$y_pred)), average(pair$y_true - pair$y_pred)
    )
  }
}

metric_formulas <- list(
  binary_accuracy = function(y_true, y_pred, config) {
    pair <- aligned_pair(y_true, y_pred)
    zero_one(zero_one(pair$y_pred > config$threshold) == pair$y_true)
  },
  categorical_accuracy = class_accuracy_values,
  sparse_categorical_accuracy = class_accuracy_values,
  top_k_categorical_accuracy = top_k_values,
  sparse_top_k_categorical_accuracy = top_k_values,
  cosine = cosine_values,
  pearson_correlation = correlation_of(function(covariance, of_true, of_pred, gap) {
    covariance / (op_sqrt(of_true) * op_sqrt(of_pred))
  }),
  concordance_correlation = correlation_of(function(covariance, of_true, of_pred, gap) {
    2 * covariance / (of_true + of_pred + op_square(gap) + fuzz)
  })
)
