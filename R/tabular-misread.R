# Warns of a table's text and factors that are not read as they were meant.

# As categories, many numbers or dates lose their order, and new ones mean nothing.
warn_of_misread_text <- function(column, values) {
  is_label <- column$kind %in% c("category", "identifier", "text")
  if (is_label && is.factor(values)) warn_of_misread_factor(values, column$name)
  if (column$kind == "number" && is.character(values)) warn_of_merged_text(values, column$name)
  if (!is_label || !is.character(values) || startsWith(column$name, "as.character(")) {
    return()
  }
  values <- unique(values[spaced_rows(length(values), 20000)])
  cause <- if (length(values) >= 20) why_not_category(values)
  if (!is.null(cause)) {
    warn_minnow(
      sprintf("%s is text, so the order of its values is lost.", code(column$name)),
      paste(cause, "If they are categories, make the column a factor.")
    )
  }
}

# Versions such as "3.1" and "3.10" are one number, and the answer "None" is not a lack of one.
warn_of_merged_text <- function(text, name) {
  distinct <- unique(trimws(as_ascii(unique(text))))
  numbers <- suppressWarnings(as.double(distinct))
  twin <- anyDuplicated(numbers, incomparables = c(NA, NaN))
  is_none <- tolower(distinct) %in% "none"
  merged <- if (twin > 0) {
    sprintf("%s are one", listing(quoted(distinct[numbers %in% numbers[twin]])))
  } else if (any(is_none) && sum(is.na(numbers)) > sum(is_none)) {
    sprintf("%s is missing, as other cells are", quoted(distinct[is_none][1]))
  }
  if (!is.null(merged)) {
    warn_minnow(
      sprintf("%s is read as numbers, so %s.", code(name), merged),
      "Convert it to numbers yourself, or make it a factor."
    )
  }
}

# `stringsAsFactors` makes a factor of numbers for one cell such as "?".
warn_of_misread_factor <- function(values, name) {
  if (matches("^(as\\.)?factor\\(", name)) {
    return()
  }
  levels <- levels(droplevels(values))
  warn_of_marked_numbers(levels, name, "the order of its values is lost")
  if (length(levels) >= 20 && !is.ordered(values) && all(matches(iso_date, levels))) {
    warn_minnow(
      sprintf("%s is a factor of dates, so their order is lost.", code(name)),
      "Use `as.Date()`. For categories, write `factor(x)` in the formula."
    )
  }
}

warn_of_marked_numbers <- function(levels, name, effect) {
  words <- levels[!is.na(levels) & !is_number_text(levels)]
  is_marked <- length(levels) >= 20 && length(words) > 0 && all(is_missing_mark(words))
  # Codes such as postcodes start with zeros.
  if (is_marked && !any(matches("^0[0-9]", levels))) {
    warn_minnow(
      sprintf("%s has numbers and %s, so %s.", code(name), listing(quoted(words)), effect),
      "For numbers, use `as.numeric(as.character(x))`. For categories, make those cells `NA`."
    )
  }
}
