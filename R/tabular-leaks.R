# Finds what makes a table's cross-validated error too good.

warn_of_response_among <- function(predictors, columns, y, rows) {
  used <- vapply(columns, is_used_column, NA) & vapply(predictors, \(x) is.null(dim(x)), NA)
  if (is.atomic(y)) {
    # A survival response is a matrix too.
    y <- if (is.matrix(y)) unclass(y)[rows, , drop = FALSE] else y[rows]
    warn_of_target_input(list2DF(predictors[used]), y, as_utf8(names(predictors)[used]))
  }
}

# The first fold stands for all.
warn_of_copied_rows <- function(inputs, response, folds) {
  matrices <- c(unname(inputs), list(response$y))
  tables <- lapply(matrices, function(values) dense_table(values, nrow(values), ncol(values)))
  side <- function(rows) table_source(tables, length(rows), 1, listed = rows)
  warn_of_copies(
    side(which(folds != 1)), side(which(folds == 1)), length(tables), "A fold holds out",
    "Give each row once, with `weights`, or give its copies the same number in `folds`."
  )
}
