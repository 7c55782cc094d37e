# Tells why a column that should hold numbers holds something else. Each function gives the cause
# and its remedy, or NULL.

is_number_text <- function(text) !is.na(suppressWarnings(as.numeric(text)))

matches <- function(pattern, text) grepl(pattern, text, useBytes = TRUE)

mostly_matches <- function(pattern, text) sum(matches(pattern, text)) > 0.8 * length(text)

decimal_comma <- "^ *[-+]?[0-9.]*,[0-9]+([eE][-+]?[0-9]+)? *$"

missing_marks <- c("", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing")

is_missing_mark <- function(text) {
  tolower(trimws(iconv(text, "latin1", "ASCII", "_"))) %in% missing_marks
}

# As cut() makes them.
is_intervals <- function(text) all(matches("^[[(]", text))

wrong_reader <- function(text) {
  readers <- c(
    ";" = "semicolons: read it with `read.csv2()`", "\t" = "tabs: read it with `read.delim()`"
  )
  for (separator in names(readers)) {
    if (mostly_matches(sprintf("[0-9]%1$s|%1$s-?[0-9]", separator), text)) {
      return(paste0("It seems that the file's fields are split by ", readers[[separator]], "."))
    }
  }
  if (mostly_matches("[0-9]\\.[0-9]+,|[0-9],[0-9]{1,2},", text) && !is_intervals(text)) {
    "It seems that the file's fields are split by commas: read it with `read.csv()`."
  }
}

# A few rows of words, the last of which may be the real header, above nothing but numbers.
stray_title <- function(text) {
  numbers <- is_number_text(text) | matches(decimal_comma, text)
  marks <- is.na(text) | is_missing_mark(text)
  last <- max(which(!numbers & !marks), 0)
  if (last %in% 1:5 && !any(numbers[1:last]) && sum(numbers) > last) title_remedy(last)
}

title_remedy <- function(row) {
  sprintf("Row %d looks like the header, below a title: read the file again with `skip`.", row)
}

why_text <- function(column) {
  column <- as.character(column)
  text <- column[!is.na(column)]
  words <- text[!is_number_text(text)]
  if (length(text) == 0) {
    return(NULL)
  }
  if (length(words) == 0) {
    return("These are numbers that were read as text: convert them with `as.numeric()`.")
  }
  wrong_reader(text) %||% stray_title(column) %||% why_words(words, length(text))
}

# `words` are those of `count` values that are not plain numbers.
why_words <- function(words, count) {
  others <- words[!is_missing_mark(words)]
  if (length(others) == 0) {
    if (length(words) < count) {
      sprintf("%1$s seems to mean missing: read with `na.strings = %1$s`.", quoted(words[1]))
    }
  } else if (all(matches("^ *[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\\.[0-9]+)? *$", others))) {
    "These numbers have commas: remove those that mark thousands, or read with `dec = \",\"`."
  } else if (all(matches(decimal_comma, others))) {
    "These numbers have decimal commas: read the file with `read.csv2()` or `dec = \",\"`."
  } else if (all(matches("^ *[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}([ T]|$)", others))) {
    "These are dates: parse them with `as.Date()`, and then use `as.numeric()` or their parts."
  } else if (all(matches("^[^0-9A-Za-z]{0,4}[0-9][0-9,.]*[^0-9]{0,4}$", others))) {
    "These numbers carry a unit or a sign: remove it, and convert them with `as.numeric()`."
  }
}

why_class <- function(column) {
  if (inherits(column, c("Date", "POSIXt"))) {
    "Turn dates into numbers with `as.numeric()` and scale them, or use parts such as the month."
  } else if (inherits(column, "difftime")) {
    "Turn it into numbers with `as.numeric(x, units = \"days\")`, or another unit."
  } else if (is.factor(column) || is.character(column)) {
    sub("as.numeric()", "as.numeric(as.character(x))", why_text(column), fixed = TRUE)
  }
}

# `stringsAsFactors` hides such mistakes, since any factor can be one-hot encoded. Measurements have
# fractions. Whole numbers might be codes, so they get only a warning.
check_misread_factor <- function(column, name, arg) {
  levels <- levels(column)
  if (length(levels) < 10 || all(is_number_text(levels))) {
    return()
  }
  text <- as.character(column)
  is_numeric <- mostly_matches("^ *[-+]?[0-9][0-9.,]* *$", levels)
  cause <- if (is_numeric) why_text(text) else wrong_reader(levels)
  if (is.null(cause)) {
    return()
  }
  problem <- sprintf(
    "Column `%s` of `%s` is a factor with %s, such as %s.", name, arg,
    counted(length(levels), "level"), quoted(levels[2])
  )
  certain <- mean(matches("[0-9][.,][0-9]", levels)) > 0.5 || !is.null(stray_title(text))
  if (certain) abort_input(problem, cause) else warn_minnow(problem, cause)
}

# Names as different readers and people might spell them.
folded <- function(names) tolower(gsub("[[:punct:][:space:]\ufeff]", "", as_utf8(names)))

why_absent <- function(x, name) {
  alike <- names(x)[folded(names(x)) == folded(name)]
  if (length(alike) > 0) {
    return(sprintf("It has `%s`, but case and punctuation count: rename that.", alike[1]))
  }
  for (column in Filter(function(column) is.character(column) || is.factor(column), as.list(x))) {
    text <- as.character(utils::head(column, 20))
    row <- match(make.names(name), make.names(iconv(text[1:5], "", "UTF-8", "_")))
    cause <- if (!is.na(row)) title_remedy(row) else wrong_reader(text)
    if (!is.null(cause)) {
      return(cause)
    }
  }
  NULL
}
