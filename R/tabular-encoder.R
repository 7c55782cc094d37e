# Turns the parts of a table's columns into a network's inputs, by what the training rows showed.

# NULL for a part that never varies.
learn_part <- function(values, exact) {
  if (is.factor(values)) learn_levels(values, exact) else learn_number(values)
}

# A number is centred on its median and scaled by its quartiles. One with two values is a flag.
learn_number <- function(values) {
  has_missing <- anyNA(values)
  known <- if (all(is.finite(values))) values else values[is.finite(values)]
  limits <- if (length(known) > 0) c(min(known), max(known)) else c(0, 0)
  if (limits[1] == limits[2] && length(known) %in% c(0, length(values))) {
    return(NULL)
  }
  sample <- sort(known[spaced_rows(length(known), 50000)], method = "quick")
  quartiles <- sample[ceiling(c(0.25, 0.5, 0.75) * length(sample))]
  # Where most values are equal, the quartiles say little of the others.
  deviation <- mean(abs(sample - quartiles[2]))
  spread <- max(quartiles[3] - quartiles[1], if (quartiles[3] == quartiles[1]) 4 * deviation)
  is_flag <- all(sample %in% limits) && all(known %in% limits)
  list(
    type = if (is_flag) "flag" else "number", centre = quartiles[2],
    spread = c(spread[spread > 0], diff(limits)[diff(limits) > 0], 1)[1], limits = limits,
    has_missing = has_missing
  )
}

# Levels are listed from the most common. NA is one of them, if training had it.
learn_levels <- function(values, exact) {
  counts <- c(tabulate(values, nlevels(values)), sum(is.na(values)))
  if (sum(counts > 0) < 2) {
    return(NULL)
  }
  levels <- c(levels(values), NA)
  is_few <- sum(counts > 0) <= most_dummies(length(values))
  # Rare levels share one embedding, which thereby learns what to do with unseen ones.
  kept <- min(sum(counts >= if (exact || is_few) 1 else 3), if (!exact) 50000)
  order <- order(-counts, levels, method = "radix")[seq_len(kept)]
  if (kept > 0) {
    list(type = if (is_few) "dummies" else "code", levels = levels[order], counts = counts[order])
  }
}

most_dummies <- function(rows) if (rows > 1e5) 4 else 12

level_numbers <- function(values, part) {
  places <- match(c(levels(values), NA), part$levels, 0L)
  places[replace(as.integer(values), is.na(values), length(places))]
}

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

# Far values keep their order, within 3 of zero.
smooth_clip <- function(x) {
  x <- pmin(pmax(x, -1e6), 1e6)
  x / sqrt(1 + x * x / 9)
}

# How many columns a part gives to each input.
part_sizes <- function(part) {
  type <- part$type
  dummies <- if (type == "dummies") length(part$levels) - (length(part$levels) == 2) else 0
  c(
    numbers = type %in% c("number", "code"), codes = type == "code",
    flags = (type == "flag") + isTRUE(part$has_missing) + dummies
  )
}

encode_part <- function(values, part) {
  if (part$type %in% c("dummies", "code")) {
    level <- level_numbers(values, part)
    if (part$type == "dummies") {
      # Two levels share one flag, so an unknown value must be one of them: the commoner.
      if (length(part$levels) == 2) level <- pmax(level, 1L)
      return(list(flags = outer(level, seq_len(part_sizes(part)[["flags"]]), `==`)))
    }
    logs <- log(c(1, part$counts))
    return(list(codes = level, numbers = (2 * logs / max(logs) - 1)[level + 1]))
  }
  absent <- is.na(values)
  if (any(absent)) values[absent] <- part$centre
  if (part$type == "flag") {
    return(list(flags = c(as_flag(values, part$limits), if (part$has_missing) absent)))
  }
  list(
    numbers = smooth_clip((values - part$centre) / part$spread),
    flags = if (part$has_missing) absent
  )
}

# A new value between the two of training gets its share. The others stay small, as logicals.
as_flag <- function(values, limits) {
  is_between <- values > limits[1] & values < limits[2]
  flags <- values > mean(limits)
  if (any(is_between)) flags[is_between] <- (values[is_between] - limits[1]) / diff(limits)
  flags
}

used_parts <- function(columns) {
  compact(unlist(lapply(unname(columns), `[[`, "parts"), recursive = FALSE))
}

# The matrices `numbers`, `flags` and `codes`, but for those with no column. They are filled in
# place, a column at a time, since a large table leaves little room.
encode_inputs <- function(columns, predictors, rows) {
  sizes <- rowSums(vapply(used_parts(columns), part_sizes, c(numbers = 0, codes = 0, flags = 0)))
  inputs <- list(
    numbers = matrix(0, rows, sizes[["numbers"]]), flags = matrix(0L, rows, sizes[["flags"]]),
    codes = matrix(0L, rows, sizes[["codes"]])
  )
  filled <- 0 * sizes
  for (column in Filter(is_used_column, columns)) {
    values <- column_parts(column, raw_column(predictors[[column$name]], column$name))
    for (i in which(lengths(column$parts) > 0)) {
      encoded <- compact(encode_part(values[[i]], column$parts[[i]]))
      for (input in names(encoded)) {
        size <- part_sizes(column$parts[[i]])[[input]]
        inputs[[input]][, filled[[input]] + seq_len(size)] <- encoded[[input]]
        filled[[input]] <- filled[[input]] + size
      }
    }
  }
  Filter(function(input) ncol(input) > 0, inputs)
}

# How many rows each column of `codes` needs in a table of embeddings.
code_counts <- function(columns) {
  parts <- Filter(function(part) part$type == "code", used_parts(columns))
  vapply(parts, function(part) length(part$levels) + 1, 0, USE.NAMES = FALSE)
}
