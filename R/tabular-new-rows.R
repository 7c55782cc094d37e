# Warns where new rows of a table are unlike those that a fit was trained on.

# A few new levels are to be expected, but not a column of nothing else.
warn_of_unseen_levels <- function(columns, predictors) {
  has_levels <- function(column) column$kind == "category" && !is.null(column$parts$level)
  for (column in Filter(has_levels, columns)) {
    values <- raw_column(predictors[[column$name]], column$name)
    labels <- levels(droplevels(column_parts(column, unique(values))$level))
    known <- column$parts$level$levels
    unseen <- setdiff(labels, known)
    if (length(unseen) == 0) next
    # Codes or flags in place of words are no new level, however few.
    is_recoded <- (is.numeric(values) || is.logical(values)) && !any(is_number_text(known))
    plausible <- if (is_recoded) 0 else if (column$parts$level$type == "dummies") 1 else 9
    if (length(unseen) == length(labels) && length(unseen) > plausible) {
      warn_minnow(
        sprintf("No value of %s was seen in training, so it is ignored.", code(column$name)),
        sprintf("If they are not new, spell them as there: %s.", listing(quoted(known)))
      )
    } else {
      warn_of_respelled_levels(unseen, known, column$name)
    }
  }
}

# Punctuation counts, since "A+" is not "A-". So does case, if it tells known levels apart.
warn_of_respelled_levels <- function(unseen, known, name) {
  key <- function(text) tolower(trimws(iconv(text, "UTF-8", "UTF-8", "byte")))
  keys <- key(known)
  twins <- match(key(unseen), keys)
  first <- which(!is.na(twins))[1]
  if (!is.na(first) && !anyDuplicated(keys)) {
    warn_minnow(
      sprintf(
        "%s has %s, which is taken for a new level, where training had %s.", code(name),
        quoted(unseen[first]), quoted(known[twins[first]])
      ),
      "Case and white space count, so spell it as in training."
    )
  }
}

# A few far values are to be expected, but not a column that has moved, as later years do.
warn_of_extrapolation <- function(columns, predictors) {
  has_moved <- function(column) {
    # Of a date, only the trend can leave its range.
    parts <- compact(if (column$kind == "number") column$parts else column$parts["value"])
    if (!column$kind %in% c("number", "date", "time") || length(parts) == 0) {
      return(FALSE)
    }
    values <- column_parts(column, raw_column(predictors[[column$name]], column$name))
    any(mapply(are_mostly_far, values[names(parts)], lapply(parts, `[[`, "limits")))
  }
  moved <- names(Filter(has_moved, columns))
  if (length(moved) > 0) {
    warn_minnow(
      sprintf(
        "Most values of %s are beyond the training range, where predictions level off.",
        listing(code(moved))
      ),
      "Check their units. To extrapolate a trend, use `hidden = integer()` or `forecaster()`."
    )
  }
}

are_mostly_far <- function(values, limits) {
  isTRUE(mean(abs(values[is.finite(values)] - mean(limits)) > 0.6 * diff(limits)) > 0.5)
}

# As a failed join leaves them.
warn_of_empty_columns <- function(columns, predictors) {
  is_empty <- function(column) {
    values <- predictors[[column$name]]
    column$missing == 0 && NROW(values) >= 10 && all(is.na(values))
  }
  empty <- names(Filter(is_empty, columns))
  if (length(empty) > 0) {
    warn_minnow(
      sprintf("Every value of %s is missing, where none was in training.", listing(code(empty))),
      "Intervals do not allow for that. If the values can't be had, fit a model without them."
    )
  }
}

# A guess at a value costs little on average, but its error is in none of the training residuals.
warn_of_uncovered_rows <- function(columns, predictors, training_rows) {
  is_guessed <- function(column) {
    values <- raw_column(predictors[[column$name]], column$name)
    level <- column$parts$level
    # Where rare levels were pooled, the residuals allow for new ones.
    if (!is.null(level) && sum(level$counts) >= training_rows) {
      return(any(level_numbers(column_parts(column, values)$level, level) == 0))
    }
    column$missing == 0 && anyNA(values)
  }
  guessed <- names(Filter(is_guessed, columns))
  if (length(guessed) > 0) {
    warn_minnow(
      sprintf(
        "Intervals, quantiles and sets may be too narrow in the rows where %s %s.",
        listing(code(guessed)), "has an `NA` or a level that training lacked"
      ),
      "For those rows, fit a model without that column."
    )
  }
}
