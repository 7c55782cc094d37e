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
