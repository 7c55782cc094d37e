# What each column of a raw table is, and the plain parts that it is read as: numbers and factors.

# `kind` says how it is read. `details` are a text's `words`, a time's `zone` and whether it
# `is_clock` time only, a duration's `units`, an ordered factor's `order`, or a matrix's `width` and
# `column_names`. `parts` are from learn_part().
new_column <- function(name, kind, missing, details = list(), parts = list()) {
  list(name = name, kind = kind, missing = missing, details = details, parts = parts)
}

# `is_named` columns were asked for by name. For an `exact` model, nothing is added or pooled.
learn_column <- function(values, name, is_named = FALSE, exact = FALSE, is_term = FALSE) {
  values <- raw_column(values, name)
  text <- if (is.character(values)) values
  if (!is.null(text) && !startsWith(name, "as.character(")) values <- text_as_values(text)
  # Codes that a term gives as text are categories, as in lm(). Cleaned numbers seldom repeat.
  if (is_term && is.numeric(values) && length(text) > 0 && label_kind(text, TRUE) == "category") {
    values <- text
  }
  column <- new_column(name, column_kind(values, name, is_named, exact), count_missing(values))
  column$details <- column_details(values, column$kind, text, exact)
  column$parts <- lapply(column_parts(column, values), learn_part, exact)
  if (column$kind != "identifier" && all(vapply(column$parts, is.null, NA))) {
    # Or else no level is common enough to learn from.
    varies <- column$kind == "category" && length(unique(values)) > 2
    column <- new_column(name, if (varies) "identifier" else "constant", column$missing)
  }
  column
}

column_details <- function(values, kind, text, exact) {
  time <- if (kind == "time") time_details(values, text)
  compact(list(
    words = if (kind == "text") common_words(values),
    zone = time$zone, is_clock = time$is_clock,
    units = if (inherits(values, "difftime")) units(values),
    order = if (is.ordered(values) && !exact && nlevels(values) > 2) as_utf8(levels(values)),
    width = if (is.matrix(values)) ncol(values), column_names = distinct_names(values),
    has_calendar = if (!exact) TRUE
  ))
}

# The names of a matrix's columns, if they tell them all apart.
distinct_names <- function(values) {
  names <- if (length(dim(values)) == 2) colnames(values)
  if (length(names) > 1 && all(is_telling(names)) && !anyDuplicated(names)) as_utf8(names)
}

# Columns go by position only if they have none of the `known` names.
in_known_order <- function(values, known, name) {
  given <- distinct_names(values)
  if (identical(given, known) || !any(known %in% given)) {
    return(values)
  }
  if (!setequal(given, known)) {
    abort_input(
      sprintf("%s had the columns %s in training.", code(name), listing(code(known))),
      "Give it the same columns. To match them by position, remove their names."
    )
  }
  values[, match(known, given), drop = FALSE]
}

is_used_column <- function(column) !column$kind %in% c("constant", "identifier")

count_missing <- function(values) {
  if (!anyNA(values)) 0L else if (is.matrix(values)) sum(rowSums(is.na(values)) > 0) else
    sum(is.na(values))
}

raw_column <- function(values, name) {
  if (inherits(values, "AsIs")) oldClass(values) <- setdiff(oldClass(values), "AsIs")
  if (inherits(values, "POSIXlt")) values <- as.POSIXct(values)
  if (is_duration(values)) values <- plain_duration(values)
  if (is.data.frame(values)) values <- plain_matrix(values)
  if (NCOL(values) == 1 && is.matrix(values)) values <- as.vector(values)
  is_plain <- typeof(values) %in% c("logical", "integer", "double", "character")
  if (!is_plain || length(dim(values)) > 2 || (is.matrix(values) && is.character(values))) {
    abort_input(
      sprintf("The column %s is %s, which can't be a predictor.", code(name), describe(values)),
      "Make it numbers, a factor, text or dates, or leave it out."
    )
  }
  if (inherits(values, c("Date", "POSIXct", "difftime"))) values else plain_values(values)
}

# A reader leaves a column as text for one cell such as "n/a", and most leave dates so.
text_as_values <- function(text) {
  distinct <- unique(text)
  known <- trimws(as_utf8(distinct[!is.na(distinct) & !is_missing_mark(distinct)]))
  # Codes such as postcodes start with zeros.
  if (length(known) > 2 && all(is_number_text(known)) && !any(matches("^0[0-9]", known))) {
    return(suppressWarnings(as.double(as_ascii(text))))
  }
  if (length(known) > 2 && all(matches(iso_date, known))) {
    times <- text_as_times(text, "UTC")
    return(if (all(nchar(known) <= 10)) as.Date(times) else times)
  }
  replace(text, text %in% "", NA)
}

column_kind <- function(values, name, is_named, exact) {
  if (inherits(values, "Date")) {
    "date"
  } else if (inherits(values, "POSIXct")) {
    "time"
  } else if (is.factor(values) || is.character(values)) {
    if (exact && is_named) "category" else label_kind(values, exact)
  } else if (exact && is.logical(values) && !is.matrix(values)) {
    # As in lm(), where an interaction may need a column for FALSE.
    "category"
  } else if (!is_named && is_row_number(values, name)) {
    "identifier"
  } else {
    "number"
  }
}

# Sentences seldom repeat but share words. Identifiers do neither.
label_kind <- function(values, exact) {
  values <- values[!is.na(values)]
  share <- length(unique(values)) / length(values)
  if (length(values) < 10 || share < 0.5 || is.ordered(values)) {
    "category"
  } else if (!exact && length(common_words(values)) > 1) {
    "text"
  } else {
    if (share > 0.95) "identifier" else "category"
  }
}

# Whole numbers that never repeat may be years or doses, so the name must say so too.
is_row_number <- function(values, name) {
  is_named_so <- matches("(^|[._ ])(id|Id|ID)$|[a-z0-9](Id|ID)$|^(X|\\.\\.\\.1|row_?names?)$", name)
  if (!is_named_so || !is.vector(values, "numeric") || anyNA(values)) {
    return(FALSE)
  }
  # write.csv() leaves a column X of rising row numbers.
  is_in_order <- name != "X" || !is.unsorted(values)
  all(values == round(values), !anyDuplicated(values), length(values) >= 10, is_in_order)
}

# Marks are the vowels of many scripts. A symbol, such as an emoji, is a word by itself.
words_in <- function(text) {
  text <- gsub("(\\p{So}\\p{M}*)", " \\1 ", tolower(as_utf8(text)), perl = TRUE)
  strsplit(text, "[^\\p{L}\\p{M}\\p{N}\\p{So}]+", perl = TRUE)
}

# Those that are in the most rows, but not in all.
common_words <- function(text) {
  words <- lapply(words_in(text[spaced_rows(length(text), 20000)]), unique)
  all <- unlist(words)
  all <- all[matches("[^0-9]", all)]
  distinct <- unique(all)
  counts <- tabulate(match(all, distinct), length(distinct))
  is_useful <- counts >= max(5, length(words) / 500) & counts < sum(!is.na(unlist(lapply(
    words, utils::head, 1
  ))))
  most <- max(min(200, 2e7 / length(text)), 20)
  utils::head(distinct[is_useful][order(-counts[is_useful])], most)
}

spaced_rows <- function(rows, most) {
  # Steps by the golden ratio fall in with no period that the rows may have.
  if (rows <= most) seq_len(rows) else sort(unique(ceiling((seq_len(most) * golden) %% 1 * rows)))
}

golden <- (sqrt(5) - 1) / 2

# A named list of vectors, each of doubles or a factor.
column_parts <- function(column, values) {
  details <- column$details
  switch(column$kind,
    number = number_parts(values, column),
    category = {
      values <- as_labels(values, column$parts$level$levels)
      ranks <- if (!is.null(details$order)) as.double(match(levels(values), details$order))[values]
      compact(list(level = values, rank = ranks))
    },
    text = word_parts(as.character(values), details$words),
    date = ,
    time = time_parts(as_times(values, column), column),
    list()
  )
}

# A factor with levels in UTF-8, and with blanks as NA. Numbers take the spelling of the `known`
# levels, since R writes 100000 in two ways.
as_labels <- function(values, known = NULL) {
  distinct <- if (is.factor(values)) levels(values) else unique(values)
  codes <- if (is.factor(values)) as.integer(values) else match(values, distinct)
  labels <- as_utf8(distinct)
  if (is.numeric(values)) {
    numbers <- suppressWarnings(as.double(known))
    flags <- known %in% c("FALSE", "TRUE")
    places <- match(distinct, replace(numbers, flags, known[flags] == "TRUE"), incomparables = NA)
    labels[!is.na(places)] <- known[places[!is.na(places)]]
  }
  labels <- spelled_as_known(labels, known)
  levels <- unique(labels[!is.na(labels) & labels != ""])
  structure(match(labels, levels)[codes], levels = levels, class = "factor")
}

# A factor of integers has the level "100000" where one of doubles has "1e+05".
spelled_as_known <- function(labels, known) {
  in_full <- function(text) {
    is_short <- which(matches("^-?[0-9](\\.[0-9]+)?e\\+(0[5-9]|1[0-4])$", text))
    replace(text, is_short, sprintf("%.15g", as.double(text[is_short])))
  }
  new <- if (length(known) > 0) which(!labels %in% known)
  if (length(new) == 0) {
    return(labels)
  }
  places <- match(in_full(labels[new]), in_full(known))
  replace(labels, new[!is.na(places)], known[places[!is.na(places)]])
}

number_parts <- function(values, column) {
  width <- column$details$width %||% 1
  if (inherits(values, "difftime")) {
    values <- as.double(values, units = column$details$units %||% "auto")
  }
  if (is.factor(values) || is.character(values)) {
    text <- as.character(values)
    values <- suppressWarnings(as.double(as_ascii(text)))
    values[text %in% c("TRUE", "FALSE")] <- text[text %in% c("TRUE", "FALSE")] == "TRUE"
    check_converted(values, text, column, "numbers")
  }
  if (NCOL(values) != width || inherits(values, c("Date", "POSIXct"))) {
    abort_changed_column(column, counted(width, "column") |> paste("of numbers"), describe(values))
  }
  if (width == 1) {
    return(list(value = as.double(values)))
  }
  values <- in_known_order(values, column$details$column_names, column$name)
  stats::setNames(lapply(seq_len(width), function(j) as.double(values[, j])), seq_len(width))
}

check_converted <- function(values, text, column, wanted) {
  lost <- text[is.na(values) & !is.na(text)]
  lost <- lost[!is_missing_mark(lost)]
  if (length(lost) > 0) abort_changed_column(column, wanted, quoted(lost[1]))
}

abort_changed_column <- function(column, wanted, found) {
  abort_input(
    sprintf("%s had %s in training, but now has %s.", code(column$name), wanted, found),
    "Give it the type that it had."
  )
}

word_parts <- function(text, words) {
  found <- words_in(text)
  rows <- split(rep(seq_along(text), lengths(found)), factor(unlist(found), words))
  size <- log(nchar(as_utf8(replace(text, text %in% "", NA))))
  c(list(.size = size), lapply(rows, function(own) replace(numeric(length(text)), own, 1)))
}
