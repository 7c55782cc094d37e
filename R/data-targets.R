# Targets: checks `y` against an output and its loss, and turns labels into numbers.
#
# An output's `classes` say what it was trained on. Their `type` is "factor", "ordered" or "logical"
# for labels with `levels`, "number" for class numbers, or "values" for anything else, when `levels`
# are the names of the columns, if any. `logits` says that the output is not a probability.

new_classes <- function(type, levels, logits) list(type = type, levels = levels, logits = logits)

has_labels <- function(classes) isTRUE(classes$type %in% c("factor", "ordered", "logical"))

takes_class_numbers <- function(loss) loss$kind == "sparse_categorical_crossentropy"

is_multiclass <- function(loss) endsWith(loss$kind, "categorical_crossentropy")

# Returns a table with `classes`, and `numbers`: a function that gives each row's class from 0, or
# NULL if the targets are not classes.
target_table <- function(y, rows, shape, loss, classes, arg) {
  if (is_multiclass(loss) && utils::tail(shape, 1) == 1) {
    abort_input(
      sprintf("The loss \"%s\" needs an output with a unit for each class, not one.", loss$kind),
      "For two classes on one sigmoid unit, use \"binary_crossentropy\"."
    )
  }
  if (is.data.frame(y) && length(y) == 1) y <- target_column(y, arg)
  if (is_labels(y)) {
    return(label_table(y, shape, loss, classes, arg))
  }
  names <- if (identical(classes$type, "values")) classes$levels
  columns <- if (length(names) > 0) list(names = names, levels = list(), required = FALSE)
  if (length(dim(y)) == 2) y <- arrange_columns(y, columns, arg)
  if (is.data.frame(y)) {
    y <- numeric_matrix(y, arg)
    names <- as_utf8(colnames(y))
  }
  # Beside several samples, a vector can't be the targets of one.
  if (rows > 1 && is.vector(y, "numeric") && same_shape(length(y), shape)) y <- matrix(y)
  table <- if (takes_class_numbers(loss)) {
    class_number_table(y, shape, arg)
  } else {
    value_table(y, shape, loss, arg)
  }
  c(table, list(classes = numeric_classes(shape, loss, classes, names)))
}

numeric_classes <- function(shape, loss, former, names) {
  logits <- isTRUE(loss$from_logits)
  binary <- loss$kind == "binary_crossentropy" && utils::tail(shape, 1) == 1
  if (!binary && !is_multiclass(loss)) {
    return(new_classes("values", as.character(names), logits))
  }
  if (has_labels(former)) {
    replace(former, "logits", logits)
  } else {
    new_classes("number", character(), logits)
  }
}

is_labels <- function(y) {
  is.factor(y) || (NCOL(y) == 1 && length(dim(y)) < 3 && (is.character(y) || is.logical(y)))
}

target_column <- function(y, arg) {
  if (!is_labels(y[[1]])) column_part(y[[1]], NULL, names(y), arg)
  y[[1]]
}

numeric_matrix <- function(y, arg) {
  for (name in names(y)) column_part(y[[name]], NULL, name, arg)
  as.matrix(y)
}

label_table <- function(y, shape, loss, classes, arg) {
  if (length(shape) > 1) {
    abort_input(
      sprintf(
        "`%s` has one label a sample, but the output has the shape %s.", arg, format_shape(shape)
      ),
      c(
        "Put `layer_flatten()` before the last layer.",
        "For a label at each step, give a matrix of class numbers."
      )
    )
  }
  check_no_na(y, arg)
  if (!has_labels(classes)) classes <- find_classes(y, shape, arg)
  classes$logits <- isTRUE(loss$from_logits)
  codes <- level_codes(y, classes$levels)
  if (anyNA(codes)) {
    row <- which(is.na(codes))[1]
    abort_input(
      sprintf("`%s` has the unknown label %s in %s.", arg, quoted(y[row]), cell_label(row, 1)),
      c(
        sprintf("The model's classes are %s.", listing(quoted(classes$levels))),
        "For new classes, replace the last layer."
      )
    )
  }
  one_hot <- shape > 1 && !takes_class_numbers(loss)
  part <- if (one_hot) new_part(codes, levels = shape) else new_part(codes - 1L)
  list(rows = length(y), parts = list(part), classes = classes, numbers = function() codes - 1L)
}

find_classes <- function(y, units, arg) {
  # Text is sorted by its bytes, so that a model does not depend on the locale.
  levels <- if (is.logical(y)) {
    c("FALSE", "TRUE")
  } else if (is.character(y)) {
    sort(as_utf8(unique(as.vector(y))), method = "radix")
  } else {
    as_utf8(levels(y))
  }
  wanted <- max(units, 2)
  used <- if (length(levels) > wanted) levels[sort(unique(level_codes(y, levels)))]
  if (length(used) == wanted) levels <- used
  if (length(levels) != wanted) {
    abort_input(
      sprintf(
        "`%s` has %s (%s), but the output has %s.", arg, counted(length(levels), "level"),
        listing(quoted(levels)), counted(units, "unit")
      ),
      c(
        if (units == 1) why_class(y),
        "Give the last layer a unit for each level, or pass a factor with a level for each unit."
      )
    )
  }
  type <- if (is.logical(y)) "logical" else if (is.ordered(y)) "ordered" else "factor"
  new_classes(type, levels, FALSE)
}

class_number_table <- function(y, shape, arg) {
  units <- utils::tail(shape, 1)
  if (isS4(y)) y <- as.matrix(y)
  table <- as_table(
    y, c(utils::head(shape, -1), 1), NULL, arg,
    "This loss takes class numbers. For one-hot targets, use \"categorical_crossentropy\"."
  )
  if (length(y) > 0 && (min(y) < 0 || max(y) >= units || (is.double(y) && any(y != trunc(y))))) {
    abort_label(y, y < 0 | y >= units | y != trunc(y), units, arg, sprintf(
      "For an output of %d units, labels must be whole numbers from 0 to %d.", units, units - 1
    ))
  }
  c(table, list(numbers = function() if (length(shape) == 1) c(y)))
}

value_table <- function(y, shape, loss, arg) {
  remedy <- if (NCOL(y) == 1 && is_multiclass(loss)) {
    "For class numbers, use `to_categorical()` or the loss \"sparse_categorical_crossentropy\"."
  } else {
    "Give the last layer a unit for each column of the targets."
  }
  table <- as_table(y, shape, NULL, arg, remedy)
  binary <- loss$kind == "binary_crossentropy"
  if (length(y) > 0 && binary && (min(y) < 0 || max(y) > 1)) {
    abort_label(y, y < 0 | y > 1, 2, arg, "This loss needs targets from 0 to 1, or a factor.")
  }
  if (length(y) > 0 && is_multiclass(loss) && min(y) < 0) {
    abort_label(y, y < 0, 0, arg, "This loss needs targets of 0 or more.")
  }
  c(table, list(numbers = function() value_classes(y, shape, loss)))
}

value_classes <- function(y, shape, loss) {
  if (length(shape) == 1 && is_multiclass(loss)) {
    max.col(matrix(as.matrix(y), ncol = shape), "first") - 1L
  } else if (same_shape(shape, 1) && loss$kind == "binary_crossentropy") {
    as.integer(as.matrix(y) > 0.5)
  }
}

abort_label <- function(y, bad, classes, arg, remedy) {
  if (min(y) >= 1 && max(y) == classes && all(y == trunc(y))) {
    remedy <- sprintf(
      "The labels run from 1 to %d, but classes count from 0: subtract 1, or pass a factor.",
      classes
    )
  }
  abort_out_of_range(y, bad, "label", arg, remedy)
}

# Names the columns of `prediction` by level.
name_classes <- function(prediction, classes) {
  levels <- classes$levels
  # One column is the probability of the second class.
  if (length(levels) > 0) {
    dimnames(prediction)[[2]] <- levels[seq_along(levels) > length(levels) - ncol(prediction)]
  }
  prediction
}

predicted_classes <- function(prediction, classes) {
  size <- dim(prediction)
  scores <- matrix(prediction, ncol = size[length(size)])
  numbers <- if (ncol(scores) == 1) {
    as.integer(scores > if (isTRUE(classes$logits)) 0 else 0.5)
  } else {
    max.col(scores, "first") - 1L
  }
  if (length(size) > 2) dim(numbers) <- size[-length(size)]
  if (!has_labels(classes)) {
    return(numbers)
  }
  labels <- classes$levels[numbers + 1L]
  if (classes$type == "logical") {
    return(as.logical(labels))
  }
  factor(labels, classes$levels, exclude = NULL, ordered = classes$type == "ordered")
}
