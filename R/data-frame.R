# A data frame as a table, with its factors one-hot encoded.

only_column <- function(x) if (is.data.frame(x) && length(x) == 1) x[[1]] else x

frame_table <- function(x, columns, arg) {
  is_new <- is.null(columns)
  if (is_new) {
    factors <- which(vapply(x, is.factor, NA))
    for (i in factors) check_misread_factor(.subset2(x, i), names(x)[i], arg)
    columns <- frame_columns(x)
    for (i in factors) warn_of_levels(columns$levels[[i]], sprintf("Column `%s`", names(x)[i]))
  }
  places <- seq_along(columns$names)
  if (is_new || !identical(names(x), columns$names)) {
    given <- as_utf8(names(x))
    check_column_names(x, given, columns$names, arg)
    places <- match(columns$names, given)
  }
  levels <- columns$levels[seq_along(places)]
  chosen <- .subset(x, places)
  for (i in which(lengths(columns$inner) > 0)) {
    inner <- array_columns(columns$inner[[i]], chosen[[i]])
    chosen[[i]] <- arrange_columns(chosen[[i]], inner, paste0(arg, "$", columns$names[i]))
  }
  rows <- .row_names_info(x, 2L)
  parts <- cells <- vector("list", length(places))
  width <- 0
  for (i in seq_along(places)) {
    part <- parts[[i]] <- column_part(chosen[[i]], levels[[i]], columns$names[i], arg)
    cells[[i]] <- find_unusable(part$values, rows)
    width <- width + max(part$levels, prod(part$shape))
  }
  if (any(lengths(cells) > 0)) {
    i <- which.min(vapply(cells, function(cell) c(cell, Inf)[[1]], 0))
    abort_cell(chosen[[i]], cells[[i]], levels[[i]], columns$names[i], arg)
  }
  new_table(rows, width, parts, columns)
}

check_column_names <- function(x, given, wanted, arg) {
  if (anyNA(wanted) || !all(nzchar(wanted))) {
    abort_input(sprintf("`%s` has a column without a name.", arg), "Give each column a name.")
  }
  check_repeated_names(given, wanted, arg)
  absent <- setdiff(wanted, given)
  if (length(absent) > 0) {
    needed <- listing(code(wanted))
    abort_input(
      sprintf("`%s` has no column `%s`.", arg, absent[1]),
      c(why_absent(x, absent[1], wanted), sprintf("The model needs the columns %s.", needed))
    )
  }
}

column_part <- function(column, levels, name, arg) {
  if (is.object(column) || length(levels) > 0) column <- column_values(column, levels)
  if (length(levels) > 0 && (is.factor(column) || is.character(column))) {
    return(new_part(level_codes(column, levels), levels = length(levels)))
  }
  if (is.character(column)) abort_text(column, arg, code(name))
  if (length(levels) > 0 || !is_numeric_data(column)) {
    wanted <- if (length(levels) > 0) "a factor, as it was in training" else "numeric"
    abort_input(
      sprintf("Column `%s` of `%s` is of class <%s>.", name, arg, class(column)[1]),
      c(sprintf("Make it %s.", wanted), if (length(levels) == 0) why_class(column))
    )
  }
  new_part(column, dim(column)[-1] %||% numeric())
}

# A labelled vector stands for its labels where those are the levels. A lone NA is logical.
column_values <- function(column, levels) {
  if (is.factor(column)) {
    return(column)
  }
  labels <- if (length(levels) > 0) value_labels(column)
  if (!is.null(labels) && all(as_utf8(labels) %in% levels)) {
    labels
  } else if (length(levels) > 0 && is.logical(column) && all(is.na(column))) {
    as.character(column)
  } else {
    plain_values(column)
  }
}

# From 1, with NA for a value that is missing or is not among `levels`.
level_codes <- function(x, levels) {
  if (!is.factor(x)) x <- factor(x, unique(as.vector(x)))
  given <- levels(x)
  codes <- match(if (identical(given, levels)) levels else as_utf8(given), levels)[x]
  if (anyNA(levels)) codes[is.na(x)] <- match(NA, levels)
  codes
}

abort_cell <- function(column, cell, levels, name, arg) {
  value <- column_values(column, levels)[(cell[[2]] - 1) * NROW(column) + cell[[1]]]
  if (length(levels) == 0 || is.na(value)) abort_value(value, arg, cell[[1]], code(name))
  abort_input(
    sprintf(
      "`%s` has the unknown level %s in %s.", arg, quoted(value), cell_label(cell[[1]], code(name))
    ),
    sprintf("Use one of the levels that the model knows: %s.", listing(quoted(levels)))
  )
}
