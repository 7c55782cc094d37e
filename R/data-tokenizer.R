#' Tokenize text as in keras 2
#'
#' Create a tokenizer with `text_tokenizer()`, and learn its vocabulary with `fit_text_tokenizer()`,
#' which modifies it in place. It numbers words from 1, in order of decreasing frequency. The other
#' functions then convert texts to sequences or to a document-term matrix. Fitting it again adds to
#' the counts. You get a warning if that changes the numbers of words after they have been used.
#'
#' A tokenizer is not part of a model, so save it separately. In new code, use
#' [layer_text_vectorization()], which does the same job inside a model.
#'
#' @param num_words The limit on the vocabulary. Only words whose number is below this are used.
#' @param filters A string of characters to remove. They separate words, as `split` does.
#' @param lower Whether to convert the text to lower case.
#' @param split The string that separates words.
#' @param char_level Whether to treat each character as a token. `filters` is then ignored.
#' @param oov_token A token for unknown and rare words, which gets the number 1. By default those
#'   words are dropped.
#' @param object,tokenizer A tokenizer.
#' @param x,texts A character vector, or a list in which each text is a string or a vector of words.
#'   `NA` is an empty text. `x` can also be a generator of strings, or a list of sequences from
#'   which to count documents for `"tfidf"`.
#' @param sequences A list of vectors of word numbers.
#' @param mode The value of each word in the matrix: 1 if it occurs (`"binary"`), its `"count"`, its
#'   `"tfidf"`, or its relative frequency in the text (`"freq"`).
#' @param filename The path of the file. A tokenizer is saved as JSON, in the format of Keras's
#'   `to_json()`. You can also load keras 2's pickle files, without running any code in them.
#' @return `text_tokenizer()` returns a tokenizer. Its fields are its arguments, `document_count`,
#'   the lists `word_index`, `word_counts` and `word_docs`, which are named by word, and
#'   `index_word` and `index_docs`, which are named by number. Its methods are `fit_on_texts()`,
#'   `texts_to_sequences()`, `texts_to_matrix()`, `sequences_to_matrix()` and
#'   `sequences_to_texts()`, which returns a string for each sequence.
#'
#' `texts_to_sequences()` returns a list of integer vectors, and `texts_to_sequences_generator()`
#' returns an [iterator][as_iterator()] of them. `texts_to_matrix()` and `sequences_to_matrix()`
#' return a matrix with a row for each text and a column for each word number, starting with 0.
#' @examples
#' text <- c("The cat sat.", "The dog sat on the cat!")
#' tokenizer <- fit_text_tokenizer(text_tokenizer(), text)
#' unlist(tokenizer$word_index)
#' texts_to_sequences(tokenizer, "the bird sat")
#' texts_to_matrix(tokenizer, text, "count")
#' @export
text_tokenizer <- function(num_words = NULL, filters = "!\"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n",
                           lower = TRUE, split = " ", char_level = FALSE, oov_token = NULL) {
  fields <- c(word_rules(filters, lower, split, check_flag(char_level)), list(
    num_words = if (!is.null(num_words)) as.integer(check_whole(num_words, min = 0)),
    oov_token = if (!is.null(oov_token)) as_utf8(check_string(oov_token)), document_count = 0L
  ))
  fields[tokenizer_tables] <- list(empty_named_list)
  structure(list2env(fields, parent = emptyenv()), class = "minnow_tokenizer")
}

tokenizer_tables <- c("word_counts", "word_docs", "index_docs", "index_word", "word_index")

check_tokenizer <- function(x, arg = deparse(substitute(x))) {
  if (!inherits(x, "minnow_tokenizer")) abort_argument(arg, "a result of `text_tokenizer()`", x)
}

#' @export
`$.minnow_tokenizer` <- function(x, name) {
  method <- switch(name,
    fit_on_texts = fit_text_tokenizer, texts_to_sequences = texts_to_sequences,
    texts_to_matrix = texts_to_matrix, sequences_to_matrix = sequences_to_matrix,
    sequences_to_texts = sequences_to_texts
  )
  if (is.null(method)) .subset2(x, name) else function(...) method(x, ...)
}

#' @export
print.minnow_tokenizer <- function(x, ...) {
  say(
    "<tokenizer of ", counted(length(x$word_index), "word"), " from ",
    counted(x$document_count, "text"), ">"
  )
  invisible(x)
}

#' @rdname text_tokenizer
#' @export
fit_text_tokenizer <- function(object, x) {
  check_tokenizer(object)
  if (is_generator(x)) x <- unlist(iterate(x))
  if (is_bare_list(x) && is.numeric(unlist(x))) {
    numbers <- unlist(lapply(x, function(one) unique(as.integer(unlist(one)))))
    object$index_docs <- add_counts(object$index_docs, as.character(numbers))
    object$document_count <- object$document_count + length(x)
    return(invisible(object))
  }
  texts <- words_of(x, object, "x")
  object$word_counts <- add_counts(object$word_counts, unlist(texts))
  object$word_docs <- add_counts(object$word_docs, unlist(lapply(texts, unique)))
  object$document_count <- object$document_count + length(texts)
  ranked <- names(object$word_counts)[order(-as.integer(object$word_counts))]
  words <- c(object$oov_token, ranked)
  # As in Keras, an `oov_token` that is also a word has that word's number.
  numbers <- which(!duplicated(words, fromLast = TRUE))
  warn_of_renumbering(object, words)
  object$word_index <- stats::setNames(as.list(numbers), words[numbers])
  object$index_word <- stats::setNames(as.list(words[numbers]), numbers)
  places <- numbers[match(names(object$word_docs), words[numbers])]
  object$index_docs <- stats::setNames(object$word_docs, places)
  invisible(object)
}

# `words` are in the order of their new numbers.
warn_of_renumbering <- function(tokenizer, words) {
  index <- tokenizer$word_index
  if (isTRUE(tokenizer$.is_used) && !identical(words[as.integer(index)], names(index))) {
    tokenizer$.is_used <- NULL
    warn_minnow(
      "The tokenizer now numbers its words anew, so the texts that it has converted do not match.",
      "Fit it only once, on the training texts. Or convert those again, and train a new model."
    )
  }
}

# `counts` is a list, named by the keys in the order in which they first came.
add_counts <- function(counts, keys) {
  names <- union(names(counts), keys)
  earlier <- c(as.integer(counts), integer(length(names) - length(counts)))
  stats::setNames(as.list(earlier + tabulate(match(keys, names), length(names))), names)
}

#' @rdname text_tokenizer
#' @export
texts_to_sequences <- function(tokenizer, texts) {
  check_tokenizer(tokenizer)
  index <- tokenizer$word_index
  if (length(index) == 0) {
    abort_input("The tokenizer knows no words yet.", "Call `fit_text_tokenizer()` on it first.")
  }
  texts <- words_of(texts, tokenizer, "texts")
  tokenizer$.is_used <- TRUE
  number_of <- function(words) as.integer(index)[match(words, names(index))]
  numbers <- number_of(unlist(texts))
  is_out <- is.na(numbers) | numbers >= (word_limit(tokenizer) %||% Inf)
  numbers[is_out] <- number_of(tokenizer$oov_token %||% NA)
  rows <- factor(rep(seq_along(texts), lengths(texts)), seq_along(texts))
  unname(split(numbers[!is.na(numbers)], rows[!is.na(numbers)]))
}

word_limit <- function(tokenizer) if (isTRUE(tokenizer$num_words > 0)) tokenizer$num_words

#' @rdname text_tokenizer
#' @export
texts_to_sequences_generator <- function(tokenizer, texts) {
  as_iterator(tensor_slices_dataset(I(texts_to_sequences(tokenizer, texts))))
}

#' @rdname text_tokenizer
#' @export
texts_to_matrix <- function(tokenizer, texts, mode = c("binary", "count", "tfidf", "freq")) {
  sequences_to_matrix(tokenizer, texts_to_sequences(tokenizer, texts), mode)
}

#' @rdname text_tokenizer
#' @export
sequences_to_matrix <- function(tokenizer, sequences,
                                mode = c("binary", "count", "tfidf", "freq")) {
  check_tokenizer(tokenizer)
  mode <- check_choice(mode, c("binary", "count", "tfidf", "freq"))
  width <- word_limit(tokenizer) %||% (length(tokenizer$word_index) + 1)
  if (width == 1 || (mode == "tfidf" && tokenizer$document_count == 0)) {
    abort_input("The tokenizer has not been fitted.", "Call `fit_text_tokenizer()` on it first.")
  }
  sequences <- as_word_sequences(sequences)
  numbers <- unlist(sequences, use.names = FALSE)
  count <- length(sequences)
  check_size(c(count, width), "The result", "Give a smaller `num_words`.")
  places <- rep(seq_len(count), lengths(sequences)) + as.double(numbers) * count
  cells <- rle(sort(places[numbers < width], method = "radix"))
  result <- matrix(0, count, width)
  result[cells$values] <- switch(mode,
    binary = 1,
    count = cells$lengths,
    freq = cells$lengths / lengths(sequences)[(cells$values - 1) %% count + 1],
    tfidf = (1 + log(cells$lengths)) * idf_of(tokenizer, (cells$values - 1) %/% count)
  )
  result
}

as_word_sequences <- function(sequences) {
  if (length(dim(sequences)) == 2) sequences <- asplit(as.matrix(plain_columns(sequences)), 1)
  numbers <- if (is.list(sequences)) unlist(sequences, use.names = FALSE) %||% integer()
  if (!is.numeric(numbers) || !isTRUE(all(numbers >= 0 & numbers == trunc(numbers)))) {
    abort_argument("sequences", "a list of vectors of whole numbers from 0", sequences)
  }
  sequences
}

sequences_to_texts <- function(tokenizer, sequences) {
  numbers <- as.integer(tokenizer$word_index)
  numbers[numbers >= (word_limit(tokenizer) %||% Inf)] <- NA
  known <- c(names(tokenizer$word_index), tokenizer$oov_token %||% NA)
  vapply(as_word_sequences(sequences), function(sequence) {
    words <- known[match(unlist(sequence), numbers, length(known))]
    paste(words[!is.na(words)], collapse = " ")
  }, "", USE.NAMES = FALSE)
}

idf_of <- function(tokenizer, numbers) {
  docs <- tokenizer$index_docs
  found <- c(as.integer(docs), 0)[match(numbers, as.integer(names(docs)), length(docs) + 1)]
  log1p(tokenizer$document_count / (1 + found))
}

#' @rdname text_tokenizer
#' @export
save_text_tokenizer <- function(object, filename) {
  check_tokenizer(object)
  json <- function(x) as.character(jsonlite::toJSON(x, auto_unbox = TRUE, null = "null"))
  config <- mget(c(names(formals(text_tokenizer)), "document_count"), object)
  config[tokenizer_tables] <- lapply(mget(tokenizer_tables, object), json)
  text <- json(list(class_name = "Tokenizer", config = config))
  engine_write_file(path_bytes(check_string(filename)), list(charToRaw(enc2utf8(text))))
  invisible(object)
}

#' @rdname text_tokenizer
#' @export
load_text_tokenizer <- function(filename) {
  path <- path_bytes(check_string(filename))
  if (!utils::file_test("-f", path)) abort_file(sprintf("There is no file '%s'.", filename))
  with_file_errors(filename, {
    bytes <- read_bytes(path)
    is_pickle <- identical(bytes[1], as.raw(0x80))
    config <- if (is_pickle) {
      pickled_dictionary(read_pickle(bytes)$state)
    } else {
      from_json(`Encoding<-`(rawToChar(bytes), "UTF-8"))$config
    }
    if (!"word_index" %in% names(config)) stop("It does not hold a tokenizer.")
    if (!is.null(config$analyzer)) stop("Its `analyzer` is a function of Python's.")
    arguments <- config[intersect(names(config), names(formals(text_tokenizer)))]
    tokenizer <- do.call(text_tokenizer, arguments)
    tokenizer$document_count <- as.integer(config$document_count)
    # It was presumably saved for a model.
    tokenizer$.is_used <- TRUE
    for (name in intersect(tokenizer_tables, names(config))) {
      table <- (if (is_pickle) pickled_dictionary else from_json)(config[[name]])
      tokenizer[[name]] <- lapply(table, if (name == "index_word") as.character else as.integer)
    }
    tokenizer
  })
}
