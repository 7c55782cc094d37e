# Sample and class weights, which reach the engine as a table of weights for each output.

# `shapes` are those of the outputs.
weight_tables <- function(model, targets, shapes, rows, sample_weight, class_weight, arg) {
  if (is.null(sample_weight) && is.null(class_weight)) {
    return(list())
  }
  weights <- if (is_bare_list(sample_weight)) {
    some_outputs(sample_weight, output_names(model), arg)
  } else {
    rep(list(sample_weight), length(targets))
  }
  steps <- lapply(shapes[seq_along(weights)], utils::head, -1)
  weights <- Map(weights, steps, f = function(given, steps) {
    # A step of the user's own gives them its own meaning.
    check_weights(given %||% rep(1, rows), rows, arg, steps, signed = !is.null(model$own_steps))
  })
  if (!is.null(class_weight)) {
    weights[[1]] <- weights[[1]] * class_weights(class_weight, model, targets)
  }
  if (all(lengths(weights) == rows)) {
    return(lapply(weights, dense_table, rows, 1))
  }
  if (length(traced_steps_of(model, model$compiled)) > 0) {
    abort_unsupported(arg, "A traced step takes only one weight for each sample.")
  }
  # The engine takes them for the steps of all outputs, or of none.
  Map(weights, steps, f = function(values, steps) {
    dense_table(array(values, c(rows, steps, 1)), rows, c(steps, 1))
  })
}

# There is one for each row, or for each of its `steps`.
check_weights <- function(weights, rows, arg, steps = NULL, signed = FALSE) {
  weights <- plain_values(weights)
  has_steps <- length(steps) > 0 &&
    (same_shape(dim(weights), c(rows, steps)) || same_shape(dim(weights), c(rows, steps, 1)))
  if (!is_numeric_data(weights) || (length(weights) != rows && !has_steps)) {
    abort_argument(arg, paste0(
      sprintf("a number for each of the %s rows", whole(rows)),
      if (length(steps) > 0) sprintf(", or an array of shape %s", format_shape(c(rows, steps)))
    ), weights)
  }
  weights <- as.double(weights)
  check_values(weights, rows, arg)
  if (any(weights < 0)) {
    row <- (which(weights < 0)[1] - 1) %% rows + 1
    (if (signed) warn_minnow else abort_input)(
      sprintf("`%s` has a negative weight in row %d.", arg, row), "Weights must be 0 or more."
    )
  }
  weights
}

class_weights <- function(class_weight, model, targets) {
  numbers <- if (length(targets) == 1) targets[[1]]$numbers()
  if (is.null(numbers)) {
    abort_input(
      "`class_weight` needs a model with one output, and one class for each sample.",
      "`sample_weight` weights whole samples, and a mask leaves steps out."
    )
  }
  values <- check_numbers(class_weight)
  classes <- targets[[1]]$classes
  levels <- class_names(classes)
  known <- whole(seq_len(max(shape_of(model$outputs[[1]]), 2)) - 1)
  places <- class_places(as_utf8(names(class_weight)), levels, known, has_labels(classes))
  if (length(places) == 0 || anyNA(places) || anyDuplicated(places) || any(values < 0)) {
    abort_input(
      "`class_weight` must give weights of 0 or more, each named by a different class.",
      sprintf("The classes are %s.", listing(quoted(if (length(levels) > 0) levels else known)))
    )
  }
  by_class <- rep(1, length(known))
  by_class[places] <- values
  by_class[numbers + 1]
}

# `levels` are those of labels, or else the names of one-hot columns.
class_places <- function(keys, levels, numbers, are_labels) {
  by_level <- match(keys, levels)
  by_number <- match(keys, numbers)
  if (!anyNA(c(by_level, by_number)) && !identical(by_level, by_number)) {
    if (are_labels && setequal(keys, levels)) {
      return(by_level)
    }
    if (are_labels) {
      abort_input(
        "The names of `class_weight` could be levels or class numbers, which differ here.",
        "Give a weight for every level."
      )
    }
    warn_minnow(
      "The names of `class_weight` are read as class numbers from 0, but could be column names.",
      "Remove the targets' column names, or give them names that are not numbers."
    )
  }
  if (anyNA(by_number)) by_level else by_number
}
