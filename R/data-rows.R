# Rows matched by name: those of samples get a warning, and those of words are put in order.

# Numbers are what subsetting leaves behind in a data frame, so results do not take them over.
row_names <- function(x) {
  names <- if (is.data.frame(x)) .row_names_info(x, 0L) else dimnames(x)[[1]] %||% names(x)
  if (is.character(names)) names
}

# Numbers can be ids too. But 1 to n in any order are also left by sorting two tables to agree.
row_ids <- function(x) {
  ids <- if (is.data.frame(x)) .row_names_info(x, 0L)
  if (!is.integer(ids)) {
    row_names(x)
  } else if (length(ids) > 0 && !is.na(ids[1]) && any(range(ids) != c(1, length(ids)))) {
    ids
  }
}

# Samples go by position, as in base R. `data` has the inputs first, and then whatever else has one
# of `rows` for each sample. Each may be a list of parts.
warn_of_row_order <- function(data, args, rows) {
  parts <- named_rows(data, args, rows)
  for (i in seq_along(parts)[-1]) {
    other <- Find(function(earlier) is_reordered(earlier, parts[[i]]), parts[seq_len(i - 1)])
    if (!is.null(other)) {
      both <- sprintf("`%s` and `%s`", other$arg, parts[[i]]$arg)
      return(warn_minnow(
        paste(both, "have the same row names in another order."),
        "Rows are paired by position: put them in the same order."
      ))
    }
  }
}

# The names of a vector that is one sample are those of columns.
named_rows <- function(data, args, rows) {
  found <- list()
  for (i in seq_along(data)) {
    is_list <- is_bare_list(data[[i]])
    parts <- if (is_list) data[[i]] else data[i]
    for (k in seq_along(parts)) {
      names <- row_ids(parts[[k]])
      if (length(names) != rows) next
      found[[length(found) + 1]] <- list(
        names = names, values = parts[[k]], is_input = i == 1,
        arg = if (is_list) sprintf("%s[[%d]]", args[i], k) else args[i]
      )
    }
  }
  found
}

is_reordered <- function(a, b) {
  if (identical(a$names, b$names) || isTRUE(all(a$names == b$names))) {
    return(FALSE)
  }
  places <- match(a$names, b$names)
  # Names that repeat may be those of classes or groups, which then differ in number.
  is_same_set <- !anyNA(places) && identical(sort(places), sort(match(b$names, b$names)))
  # Two inputs that hold the very same rows are pairs of samples.
  is_same_set && !(b$is_input && identical(take_rows(b$values, places), a$values))
}

# A search's `preprocess` must give a row for each row, in order, since targets and predictions go
# by position.
run_preprocess <- function(transform, x) {
  result <- transform(x)
  if (length(dim(x)) < 2 || length(dim(result)) < 2) {
    return(result)
  }
  before <- rownames(x)
  after <- rownames(result)
  # Rows that are numbered anew have only lost their names.
  is_moved <- !identical(before, after) && setequal(before, after) &&
    !identical(after, as.character(seq_along(after)))
  if (nrow(result) != nrow(x) || is_moved) {
    warn_minnow(
      "`preprocess` drops, adds or reorders rows, so results no longer line up with the data.",
      "Have it return one row for each row, in order. Impute missing values, and sort beforehand."
    )
  }
  result
}

# The first of `words` that is among `names`, but not in its own place. NA if there is none.
misplaced_word <- function(words, names) {
  moved <- words[!(words == names[seq_along(words)]) %in% TRUE]
  moved <- if (length(moved) > 0) moved[moved %in% names]
  c(moved[is_telling(moved)], NA)[1]
}

# The order that gives each of `words` the row of its name, with the other rows last. NULL if the
# `names` don't settle it. The `specials` may go by other names.
word_order <- function(words, names, specials) {
  places <- match(words, names)
  unnamed <- which(is.na(places) & words %in% specials)
  places[unnamed] <- unnamed
  if (!anyNA(places) && !anyDuplicated(places) && max(places, 0) <= length(names)) {
    c(places, setdiff(seq_along(names), places))
  }
}

warn_of_misplaced_word <- function(words, names, what) {
  word <- misplaced_word(words, names)
  if (!is.na(word)) {
    warn_minnow(
      sprintf("%s has %s in another place than the vocabulary has.", what, quoted(word)),
      "It is taken by position. Give it one entry for each word, in the vocabulary's order."
    )
  }
}
