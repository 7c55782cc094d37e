# From strings to tokens. Nothing here depends on the locale.

check_text <- function(x, arg) {
  x <- unlisted(only_column(x))
  if (!(is.character(x) || is.factor(x)) || length(x) != NROW(x)) {
    abort_argument(arg, "text, with one string for each sample", x)
  }
  check_no_na(x, arg)
  x <- as_utf8(x)
  if (!all(validUTF8(x))) {
    abort_input(sprintf("`%s` is not valid UTF-8 in row %d.", arg, which(!validUTF8(x))[1]))
  }
  x
}

# All `words` in order, with the `row` that each is from.
split_words <- function(text, config) {
  # R's string functions can't be interrupted, so they get a part at a time.
  parts <- split(seq_along(text), as.integer(cumsum(nchar(text, "bytes") + 16) / 2^22))
  pieces <- unlist(recursive = FALSE, use.names = FALSE, lapply(parts, function(rows) {
    Sys.sleep(0)
    split_text(text[rows], config)
  }))
  words <- as.character(unlist(pieces))
  Encoding(words) <- "UTF-8"
  kept <- nzchar(words)
  with_ngrams(words[kept], rep(seq_along(pieces), lengths(pieces))[kept], config$ngrams)
}

standardized <- function(text, how) {
  if (is.function(how)) {
    cleaned <- how(text)
    if (!is.character(cleaned) || length(cleaned) != length(text) || anyNA(cleaned)) {
      abort_input(sprintf("`standardize` must give a string for each, not %s.", describe(cleaned)))
    }
    return(as_utf8(c(cleaned)))
  }
  if (isTRUE(how != "strip_punctuation")) {
    # In a Turkish locale, the second step would leave an I as it is.
    text <- gsub("I", "i", text, fixed = TRUE, useBytes = TRUE)
    text <- gsub("([A-Z]+)", "\\L\\1", text, perl = TRUE, useBytes = TRUE)
  }
  if (isTRUE(how != "lower")) {
    text <- gsub("[!-/:-@\\[-`{-~]+", "", text, perl = TRUE, useBytes = TRUE)
  }
  `Encoding<-`(text, "UTF-8")
}

split_by <- function(fn, text) {
  pieces <- fn(text)
  is_words <- function(x) is.character(x) && !anyNA(x)
  if (!is.list(pieces) || length(pieces) != length(text) || !all(vapply(pieces, is_words, NA))) {
    abort_input(
      sprintf("`split` must give a list of each string's words, not %s.", describe(pieces))
    )
  }
  lapply(unname(pieces), as_utf8)
}

split_text <- function(text, config) {
  text <- standardized(text, config$standardize)
  if (is.function(config$split)) {
    return(split_by(config$split, text))
  }
  switch(config$split %||% "none",
    # strsplit() with a pattern measures the rest of the string again for each word.
    whitespace = strsplit(
      gsub("[\t-\r]", " ", text, perl = TRUE, useBytes = TRUE), " ",
      fixed = TRUE, useBytes = TRUE
    ),
    character = strsplit(text, "", fixed = TRUE),
    none = as.list(text)
  )
}

# Warns of `words` that would be among the `known` ones if cleaning went beyond ASCII.
warn_of_twins <- function(words, known, config, arg) {
  words <- unique(words[Encoding(words) == "UTF-8"])
  if (length(words) == 0 || !is.character(config$standardize)) {
    return()
  }
  cleaned <- words
  if (config$standardize != "strip_punctuation") cleaned <- tolower(cleaned)
  if (config$standardize != "lower") cleaned <- gsub("\\p{P}", "", cleaned, perl = TRUE)
  twin <- which(cleaned != words & nzchar(cleaned) & cleaned %in% known)[1]
  if (!is.na(twin)) {
    warn_minnow(
      sprintf(
        "%s in `%s` is not read as %s: only ASCII is lowered or stripped, as in Keras.",
        quoted(words[twin]), arg, quoted(cleaned[twin])
      ),
      "Clean all text first, as with `gsub(\"\\\\p{P}\", \"\", tolower(text), perl = TRUE)`."
    )
  }
}

# Within a row, all runs of one length come before those of the next.
with_ngrams <- function(words, row, sizes) {
  if (identical(sizes, 1)) {
    return(list(words = words, row = row))
  }
  starts <- lapply(sizes, function(size) which(row == row[seq_along(row) + size - 1]))
  runs <- Map(function(size, first) {
    do.call(paste, lapply(seq_len(size) - 1, function(offset) words[first + offset]))
  }, sizes, starts)
  row <- row[unlist(starts)]
  list(words = unlist(runs)[order(row)], row = sort(row))
}

adapt_text <- function(layer, data, steps) {
  text <- unlist(lapply(adapt_batches(data, steps), check_text, "data"))
  config <- text_config(layer)
  found <- split_words(text, config)
  words <- setdiff(found$words, special_tokens(config))
  warn_of_twins(words, words, config, "data")
  renew_vocabulary(layer, with_learned_vocabulary(layer$config, found, length(text)))
}

# `found` has the `words` of that many `rows`, and the `row` of each.
with_learned_vocabulary <- function(config, found, rows) {
  specials <- special_tokens(config)
  words <- setdiff(found$words, c(specials, config$mask_token, config$oov_token))
  codes <- match(found$words, words)
  # As in Keras, ties go to the word whose bytes sort last.
  ties <- if (has_numbers(config)) as.double(words) else words
  ranks <- order(tabulate(codes, length(words)), ties, decreasing = TRUE, method = "radix")
  ranks <- utils::head(ranks, max((config$max_tokens %||% Inf) - length(specials), 0))
  config$vocabulary <- c(specials, words[ranks])
  if (config$output_mode == "tf_idf") {
    firsts <- !duplicated(found$row * as.double(length(words)) + codes)
    weights <- log1p(rows / (1 + tabulate(codes[firsts], length(words))[ranks]))
    of_unknown <- if (length(weights) > 0) mean(weights) else 1
    config$idf_weights <- c(rep(of_unknown, length(specials)), weights)
  }
  config
}

# The data for adapt() as a list of batches, without their targets.
adapt_batches <- function(data, steps) {
  if (!is.null(steps) && !is.function(data)) abort_unsupported("steps", "It is for a generator.")
  batches <- if (!is.function(data)) list(data)
  while (is.function(data) && length(batches) < (steps %||% Inf) && !is.null(batch <- data())) {
    batches <- c(batches, list(if (is_bare_list(batch)) batch[[1]] else batch))
  }
  if (sum(vapply(batches, NROW, 0)) == 0) abort_input("`data` has no rows.")
  lapply(batches, plain_columns)
}

# A table for the engine: dense for sequences, and sparse for the other modes. Without a mask,
# padding counts, so sequences are at least as long as those that a model was trained on.
text_table <- function(layer, x, arg, least_steps = 1) {
  config <- text_config(layer)
  if (is.null(config$vocabulary)) abort_no_vocabulary(layer)
  text <- check_text(x, arg)
  rows <- length(text)
  found <- split_words(text, config)
  unknown <- length(special_tokens(config)) - 1L
  tokens <- match(found$words, config$vocabulary, unknown + 1L) - 1L
  warn_of_twins(found$words[tokens == unknown], config$vocabulary, config, arg)
  width <- text_width(config)
  if (config$output_mode == "int") {
    places <- sequence(tabulate(found$row, rows))
    if (is.na(width)) width <- max(places, least_steps)
    check_size(
      c(rows, width), "The matrix of tokens",
      "Give a shorter `output_sequence_length`, or pass the text in parts, by a generator."
    )
    values <- matrix(0L, rows, width)
    values[cbind(found$row, places)[places <= width, , drop = FALSE]] <- tokens[places <= width]
    return(dense_table(values, rows, width))
  }
  count_table(tokens, found$row, rows, config)
}

# A sparse table with a column for each token, from the `row` of each that occurs.
count_table <- function(tokens, row, rows, config) {
  width <- text_width(config)
  cells <- rle(sort(tokens * as.double(rows) + row - 1))
  columns <- cells$values %/% rows + 1
  values <- mode_values(cells$lengths, columns, config)
  starts <- c(0L, cumsum(tabulate(columns, width)))
  new_sparse_table(rows, width, starts, as.integer(cells$values %% rows), values)
}

mode_values <- function(counts, columns, config) {
  switch(config$output_mode,
    count = as.double(counts),
    # The columns beyond the vocabulary are empty.
    tf_idf = counts * config$idf_weights[pmin(columns, length(config$idf_weights))],
    as.double(counts > 0)
  )
}

vectorize <- function(layer, x) {
  table <- text_table(layer, x, "object")
  if (!is.null(table$parts)) {
    return(table$parts[[1]]$values)
  }
  check_size(
    c(table$rows, table$shape), "The result", "Put the layer in a model, which keeps it sparse."
  )
  values <- matrix(0, table$rows, table$shape)
  values[
    cbind(table$row_numbers + 1, rep(seq_len(table$shape), diff(table$starts)))
  ] <- table$values
  values
}

# A vocabulary that outgrows the embedding after it would have words read as padding.
check_vocabulary_fits <- function(layer, reader) {
  if (length(layer$config$vocabulary) > tokens_taken(reader)) {
    abort_input(
      sprintf(
        "Layer '%s' has %d tokens, but the `input_dim` of '%s' is %s.", layer$name,
        length(layer$config$vocabulary), reader$name, whole(tokens_taken(reader))
      ),
      "Use `input_dim = length(get_vocabulary(layer))`, or lower `max_tokens`."
    )
  }
}
