# Targets: checks `y` against an output and its loss.

# `numbers()` gives each row's class from 0, or NULL if the targets are not classes.
new_targets <- function(table, classes, numbers) {
  c(table, list(classes = classes, numbers = numbers))
}

# The result also has the `reading` of number_reading(), which holds for the rest of the call.
target_table <- function(y, rows, shape, loss, classes, arg, reading, trains) {
  check_units(shape, loss)
  has_classes <- takes_classes(loss, shape)
  levels <- if (length(shape) == 1 && (has_classes || has_labels(classes))) class_names(classes)
  names <- NULL
  if (!is.null(attributes(y)) && !is.factor(y)) {
    names <- single_column_names(y, has_classes)
    y <- target_values(y, levels, arg)
  }
  if (is.null(reading) && length(levels) > 0) reading <- number_reading(y, levels, arg)
  if (identical(reading, "levels") && is.numeric(y) && NCOL(y) == 1) {
    y <- numbers_as_labels(c(y), levels)
  }
  table <- if (is_labels(y)) {
    label_table(y, shape, loss, classes, arg, trains)
  } else {
    numeric_table(y, rows, shape, loss, classes, names, arg)
  }
  c(table, reading = reading)
}

# A loss that is a function takes targets of the shape that it was traced for.
function_target_table <- function(y, rows, shape, loss, classes, arg, reading, trains) {
  wanted <- loss$target_shape
  wanted[wanted == 0] <- shape[which(wanted == 0)]
  # Its times and its statuses are columns.
  if (inherits(y, "Surv")) y <- matrix(unclass(y), nrow(y), dimnames = dimnames(y))
  table <- target_table(y, rows, wanted, loss, classes, arg, reading, trains)
  # Only the loss knows whether they are classes, and other columns don't name the output's.
  if (!same_shape(wanted, shape)) table$classes <- as_hint(table$classes)
  if (table$classes$type == "values") table$classes$type <- "unknown"
  table
}

check_units <- function(shape, loss) {
  if (is_multiclass(loss) && shape[length(shape)] == 1) {
    abort_input(
      sprintf("The loss \"%s\" needs an output with a unit for each class, not one.", loss$kind),
      "For two classes on one sigmoid unit, use \"binary_crossentropy\"."
    )
  }
}

numeric_table <- function(y, rows, shape, loss, classes, names, arg) {
  if (!is.null(dim(y))) y <- arrange_targets(y, shape, loss, classes, arg)
  if (is.data.frame(y)) {
    y <- numeric_matrix(y, arg)
    names <- list(levels = as_utf8(colnames(y)))
  } else if (has_unit_axis(y, shape) && dim(y)[length(dim(y))] > 1) {
    names <- list(columns = as_utf8(column_names(y)))
  }
  # Then the columns are steps.
  if (length(shape) > 1 && takes_class_numbers(loss)) names <- NULL
  # Beside several samples, a vector can't be the targets of one.
  if (rows > 1 && is.vector(y, "numeric") && same_shape(length(y), shape)) y <- matrix(y)
  classes <- numeric_classes(shape, loss, classes, names)
  if (takes_class_numbers(loss)) {
    if (isS4(y)) y <- as.matrix(y)
    table <- class_number_table(y, shape, arg, loss$ignore_class)
    has_numbers <- length(shape) == 1 && is.null(loss$ignore_class)
    new_targets(table, classes, function() if (has_numbers) c(y))
  } else {
    new_targets(value_table(y, shape, loss, arg), classes, function() value_classes(y, shape, loss))
  }
}

# Whether the last axis of `y` is that of the output's units, and not of its steps.
has_unit_axis <- function(y, shape) length(dim(y)) == length(shape) + 1

# One column of values has its own name. One of class numbers may have a label for each.
single_column_names <- function(y, has_classes) {
  if (!has_classes) {
    return(list(levels = if (is.data.frame(y) && NCOL(only_column(y)) == 1) as_utf8(names(y))))
  }
  labels <- attr(only_column(y), "labels", exact = TRUE)
  if (is.numeric(labels) && setequal(labels, seq_along(labels) - 1)) {
    list(columns = as_utf8(names(sort(labels))))
  }
}

takes_classes <- function(loss, shape) {
  is_multiclass(loss) || (is_binary(loss) && shape[length(shape)] == 1)
}

# Plain numbers, or the labels that they stand for.
target_values <- function(y, levels, arg) {
  refuse_survival_times(y, arg)
  if (is.data.frame(y) && length(y) == 1) {
    if (!is_labels(y[[1]])) column_part(y[[1]], NULL, names(y), arg)
    y <- y[[1]]
  }
  if (is.logical(y)) y else column_values(y, levels)
}

refuse_survival_times <- function(y, arg) {
  if (any(vapply(if (is.data.frame(y)) y else list(y), inherits, NA, "Surv"))) {
    abort_input(
      sprintf("`%s` holds survival times, but no loss here allows for censoring.", arg),
      "Use a survival model, or predict whether the event came before a time that all rows reach."
    )
  }
}

# One-hot columns without names most likely follow the sorted labels, as to_categorical() has them.
warn_of_one_side_named <- function(y, classes, arg) {
  given <- as_utf8(column_names(y))
  names <- c(given, class_names(classes))
  units <- dim(y)[length(dim(y))]
  are_classes <- identical(classes$type, "number") || has_labels(classes)
  if (units < 2 || length(names) != units || !are_classes) {
    return()
  }
  # Blanks stand for classes that the factor lacked. Numbers that R makes up are in the usual order.
  named <- names[nzchar(names)]
  are_telling <- has_labels(classes) || all(is_telling(named) | is_number_text(named))
  are_places <- isTRUE(all(named == which(nzchar(names)) - 1))
  if (are_telling && !are_places && !isTRUE(is_usual_order(names))) {
    sides <- c(code(arg), "the model")
    if (length(given) == 0) sides <- rev(sides)
    warn_minnow(
      sprintf(
        "The classes of %s are in the order %s, but %s has no names for them.", sides[1],
        listing(quoted(names)), sides[2]
      ),
      "They are taken by position. Pass a factor, with the same levels as in training."
    )
  }
}

# Puts named columns in the order of the output's units.
arrange_targets <- function(y, shape, loss, classes, arg) {
  y <- without_matrix_columns(y, arg)
  names <- class_names(classes)
  if (!has_unit_axis(y, shape)) {
    return(y)
  }
  if (is_multiclass(loss) && is.array(y)) warn_of_one_side_named(y, classes, arg)
  if (takes_class_numbers(loss) || !same_shape(length(names), shape[length(shape)])) {
    return(y)
  }
  given <- as_utf8(column_names(y))
  bare <- without_prefix(given, names)
  if (!identical(bare, given)) y <- with_column_names(y, bare)
  names <- without_prefix(names, bare)
  if (has_casual_names(y, classes, names)) {
    return(y)
  }
  is_strict <- classes$type == "values" && is.null(classes$columns) && is.null(classes$former)
  arrange_columns(y, new_columns(names, lenient = !is_strict), arg)
}

# The model knows the columns of a matrix within a data frame by the names that they get here.
without_matrix_columns <- function(y, arg) {
  if (is.data.frame(y) && any(vapply(y, is.array, NA))) as.data.frame(numeric_matrix(y, arg)) else y
}

# cbind() names columns after whichever variables held them, so sharing none says nothing.
has_casual_names <- function(y, classes, names) {
  given <- as_utf8(column_names(y))
  (!is.null(classes$columns) || (classes$type == "values" && is.array(y))) &&
    !identical(given, names) && !any(folded(given) %in% folded(names))
}

# `names` has the `levels` that a data frame gives, or the `columns` that a matrix does.
numeric_classes <- function(shape, loss, former, names) {
  logits <- splits_at_zero(loss)
  type <- if (takes_classes(loss, shape)) "number" else "values"
  if (type == "number" && has_labels(former)) {
    return(replace(former, "logits", logits))
  }
  is_same <- length(unlist(names)) == 0 || identical(names$columns, class_names(former))
  if (is_same && isTRUE(former$type %in% c(type, "unknown"))) {
    return(replace(former, c("type", "logits"), list(type, logits)))
  }
  new_classes(type, as.character(names$levels), logits, names$columns)
}

numeric_matrix <- function(y, arg) {
  for (i in seq_along(y)) column_part(y[[i]], NULL, names(y)[i], arg)
  plain_matrix(y)
}

class_number_table <- function(y, shape, arg, ignored = NULL) {
  units <- shape[length(shape)]
  check_class_count(units)
  table <- as_table(
    y, c(shape[-length(shape)], 1), NULL, arg,
    "This loss takes class numbers. For one-hot targets, use \"categorical_crossentropy\"."
  )
  if (!is.null(ignored)) y[y == ignored] <- 0
  if (length(y) > 0 && (min(y) < 0 || max(y) >= units || (is.double(y) && any(y != trunc(y))))) {
    abort_label(y, y < 0 | y >= units | y != trunc(y), units, arg, sprintf(
      "For an output of %d units, labels must be whole numbers from 0 to %d.", units, units - 1
    ))
  }
  table
}

value_table <- function(y, shape, loss, arg) {
  remedy <- if (NCOL(y) == 1 && is_multiclass(loss)) {
    "For class numbers, use `to_categorical()` or the loss \"sparse_categorical_crossentropy\"."
  } else {
    "Give the last layer a unit for each column of the targets."
  }
  table <- as_table(y, shape, NULL, arg, remedy)
  if (length(y) > 0) check_domain(y, shape, loss, arg)
  table
}

check_domain <- function(y, shape, loss, arg) {
  is_outside <- are_outside_probabilities(y, loss)
  if (is_outside && are_unlike_labels(y, shape)) {
    return(warn_minnow(
      sprintf(
        "`%s` has values from %s to %s, but this loss is for targets from 0 to 1.", arg,
        format(min(y), digits = 3), format(max(y), digits = 3)
      ),
      "It has no minimum for those, so the model learns nothing of use. Scale them, or use \"mse\"."
    ))
  }
  if (is_outside && is_binary(loss)) {
    abort_label(y, y < 0 | y > 1, 2, arg, "This loss needs targets from 0 to 1, or a factor.")
  }
  if ((is_multiclass(loss) || takes_targets(loss, "counts")) && min(y) < 0) {
    noun <- if (is_multiclass(loss)) "label" else "count"
    abort_out_of_range(y, y < 0, noun, arg, "This loss needs targets of 0 or more.")
  }
  warn_of_domain(y, shape, loss, arg)
}

are_outside_probabilities <- function(y, loss) {
  if (is_binary(loss)) min(y) < 0 || max(y) > 1 else is_multiclass(loss) && min(y) < 0
}

# Such as the random numbers that a script tries a model on. Miscoded labels take few values, or lie
# among sound ones, or are one column that does not look like noise around zero.
are_unlike_labels <- function(y, shape) {
  values <- evenly(unlist(y, use.names = FALSE), 1e4)
  is_noise <- min(values) < 0 && mean(values == trunc(values)) < 0.5
  length(shape) == 1 && (shape > 1 || is_noise) && length(unique(values)) > 3 &&
    mean(values %in% 0:1) < 0.5
}

warn_of_domain <- function(y, shape, loss, arg) {
  if (takes_targets(loss, "divisors") && any(y == 0)) {
    warn_minnow(
      sprintf("`%s` has zeros, whose percentage errors are huge and swamp the others.", arg),
      "Use the loss \"mae\", or leave out those rows."
    )
  }
  if (is_multiclass(loss) && is.array(y) && has_several_ones(y, shape[length(shape)])) {
    warn_minnow(
      sprintf("`%s` gives some samples several classes, but this loss is for one each.", arg),
      "Use \"binary_crossentropy\", with a sigmoid on the last layer."
    )
  }
}

# Rows of counts or of shares are sound.
has_several_ones <- function(y, units) {
  max(y) == 1 && any(.rowSums(y, length(y) / units, units) >= 2) && all(y == trunc(y))
}

value_classes <- function(y, shape, loss) {
  if (length(shape) == 1 && is_multiclass(loss)) {
    max.col(matrix(as.matrix(y), ncol = shape), "first") - 1L
  } else if (same_shape(shape, 1) && is_binary(loss)) {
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
