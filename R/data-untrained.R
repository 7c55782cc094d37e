# Levels of a factor that no training row has had. Their weights are still as they started.

# `columns` with those levels as `untrained`, once a model has trained on `rows` of `table`.
note_untrained_levels <- function(columns, table, is_first_fit, rows = TRUE) {
  waiting <- if (is_first_fit) columns$levels else columns$untrained
  if (length(unlist(waiting)) == 0) {
    return(columns)
  }
  left <- Map(setdiff, lapply(waiting, as.character), levels_in(table, columns, rows))
  columns$untrained <- if (length(unlist(left)) > 0) left
  columns
}

trained_rows <- function(source) if (is.null(source$first)) rows_of(source) else TRUE

# For each batch of a generator after the first, which keep_encodings() has seen.
note_trained_batch <- function(model, data) {
  for (i in seq_along(data$columns)) {
    columns <- known_columns(model, i)
    if (!is.null(columns$untrained)) {
      keep_columns(model, i, note_untrained_levels(columns, data$tables[[i]], FALSE))
    }
  }
}

# For each column. Dummies that came as a matrix may stand for any level.
levels_in <- function(table, columns, rows = TRUE) {
  if (length(table$parts) != length(columns$levels) || !any(part_levels(table) > 0)) {
    return(columns$levels)
  }
  Map(function(part, levels) {
    if (length(levels) > 0) levels[tabulate(part$values[rows], length(levels)) > 0]
  }, table$parts, columns$levels)
}

part_levels <- function(table) vapply(table$parts, function(part) as.double(part$levels), 0)

warn_of_untrained_levels <- function(table, columns, arg) {
  if (is.null(columns$untrained) || !any(part_levels(table) > 0)) {
    return()
  }
  found <- Map(intersect, columns$untrained, levels_in(table, columns))
  for (i in utils::head(which(lengths(found) > 0), 1)) {
    warn_minnow(
      sprintf(
        "Column `%s` of `%s` has the level %s, which no training row had.", columns$names[i], arg,
        quoted(found[[i]][1])
      ),
      "Results for those rows come from untrained weights. Leave them out, or train on some."
    )
  }
}
