# Columns matched by name, and factors one-hot encoded.
#
# `columns` has their `names`, the `levels` of each, and whether later data frames are `required` to
# have those names, as they are after a data frame.

frame_columns <- function(x) {
  levels <- unname(lapply(x, function(column) as_utf8(levels(column))))
  list(names = as_utf8(names(x)), levels = levels, required = TRUE)
}

matrix_columns <- function(x) {
  names <- if (length(dim(x)) == 2) colnames(x)
  if (length(names) > 0 && !anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)) {
    list(names = as_utf8(names), levels = list(), required = FALSE)
  }
}

only_column <- function(x) if (is.data.frame(x) && length(x) == 1) x[[1]] else x

has_columns <- function(given, columns) !is.null(columns) && all(columns$names %in% as_utf8(given))

# Puts the columns of a matrix, or a named vector, in the model's order if their names allow it.
arrange_columns <- function(x, columns, arg) {
  if (is.null(columns) || (is.data.frame(x) && columns$required)) {
    return(x)
  }
  if (is.vector(x, "numeric") && !is.null(names(x)) && has_columns(names(x), columns)) x <- t(x)
  given <- if (length(dim(x)) == 2) as_utf8(colnames(x))
  if (!has_columns(given, columns)) {
    check_positions(given, columns$names, arg)
  } else if (any(lengths(columns$levels) > 0)) {
    x <- as.data.frame(as.matrix(x))
  } else if (!identical(given, columns$names)) {
    x <- x[, match(columns$names, given), drop = FALSE]
  }
  x
}

check_positions <- function(given, wanted, arg) {
  # Names that differ only in case or punctuation still show that the order has changed.
  places <- match(given, wanted)
  if (anyNA(places) && !anyDuplicated(folded(wanted))) {
    places <- match(folded(given), folded(wanted), incomparables = "")
  }
  moved <- which(places != seq_along(given))
  if (length(moved) > 0) {
    abort_input(
      sprintf(
        "`%s` has no column `%s`, and has `%s` in another place than in training.", arg,
        setdiff(wanted, given)[1], given[moved[1]]
      ),
      "Give it the names that the model knows, or use `unname()` to go by position."
    )
  }
}

frame_table <- function(x, columns, arg) {
  if (is.null(columns)) {
    factors <- which(vapply(x, is.factor, NA))
    for (i in factors) check_misread_factor(.subset2(x, i), names(x)[i], arg)
    columns <- frame_columns(x)
  }
  given <- as_utf8(names(x))
  check_column_names(x, given, columns$names, arg)
  places <- match(columns$names, given)
  levels <- columns$levels[seq_along(places)]
  parts <- lapply(seq_along(places), function(i) {
    column_part(.subset2(x, places[i]), levels[[i]], columns$names[i], arg)
  })
  cells <- lapply(parts, function(part) find_unusable(part$values, nrow(x)))
  if (any(lengths(cells) > 0)) {
    i <- which.min(vapply(cells, function(cell) c(cell, Inf)[[1]], 0))
    abort_cell(.subset2(x, places[i]), cells[[i]], levels[[i]], columns$names[i], arg)
  }
  width <- sum(vapply(parts, function(part) max(part$levels, prod(part$shape)), 0))
  list(rows = nrow(x), shape = width, parts = parts, columns = columns)
}

check_column_names <- function(x, given, wanted, arg) {
  if (anyNA(wanted) || !all(nzchar(wanted))) {
    abort_input(sprintf("`%s` has a column without a name.", arg), "Give each column a name.")
  }
  twice <- intersect(given[duplicated(given)], wanted)
  if (length(twice) > 0) {
    abort_input(
      sprintf("`%s` has two columns named `%s`.", arg, twice[1]),
      "Columns are matched by name, so give each its own."
    )
  }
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

# From 1, with NA for a value that is missing or is not among `levels`.
level_codes <- function(x, levels) {
  if (!is.factor(x)) x <- factor(x, unique(as.vector(x)))
  match(as_utf8(levels(x)), levels)[x]
}

abort_cell <- function(column, cell, levels, name, arg) {
  value <- column[(cell[[2]] - 1) * NROW(column) + cell[[1]]]
  if (length(levels) == 0 || is.na(value)) abort_value(value, arg, cell[[1]], code(name))
  abort_input(
    sprintf(
      "`%s` has the unknown level %s in %s.", arg, quoted(value), cell_label(cell[[1]], code(name))
    ),
    sprintf("Use one of the levels that the model knows: %s.", listing(quoted(levels)))
  )
}
