# The tokenizer of an uncased BERT. stringi knows Unicode whatever the locale.

need_stringi <- function() {
  if (!has_package("stringi")) {
    abort_input("The WordPiece tokenizer needs the stringi package.", "Install it.")
  }
}

word_piece_markers <- c("[UNK]", "[CLS]", "[SEP]", "[MASK]")

word_piece_layer <- function(x, path, max_length) {
  vocabulary <- read_vocabulary(path, list(split = "whitespace"))
  if (!identical(vocabulary[1], "[PAD]") || !all(word_piece_markers %in% vocabulary)) {
    abort_file(
      sprintf("'%s' is not a vocabulary of BERT's.", path),
      sprintf("One starts with [PAD], and has %s.", listing(word_piece_markers))
    )
  }
  config <- list(vocabulary = vocabulary, output_mode = "int", max_length = max_length)
  make_layer(x, "word_piece", config, list(name = "tokenizer"))
}

define_layer(
  "word_piece",
  reads_text = TRUE, activation = function(config) "unknown", keras_lacks = TRUE,
  text_table = function(layer, x, arg, least_steps) word_piece_table(layer, x, arg),
  run_in_r = function(layer, data) word_piece_table(layer, data, "object")$parts[[1]]$values
)

# Each row is padded with zeros.
word_piece_table <- function(layer, x, arg) {
  found <- word_piece_tokens(check_text(x, arg), layer$config)
  width <- max(found$counts, 2)
  values <- matrix(0L, width, length(found$counts))
  values[cbind(sequence(found$counts), rep(seq_along(found$counts), found$counts))] <- found$tokens
  dense_table(t(values), ncol(values), width)
}

# The `tokens` of all texts, as numbers from 0, and the `counts` that each text has.
word_piece_tokens <- function(text, config) {
  room <- config$max_length - 2
  words <- bert_words(text)
  rows <- rep(seq_along(text), lengths(words))
  is_kept <- sequence(lengths(words)) <= room
  words <- as.character(unlist(words))[is_kept]
  distinct <- unique(words)
  pieces <- word_pieces(distinct, config$vocabulary)[match(words, distinct)]
  rows <- rep(rows[is_kept], lengths(pieces))
  counts <- tabulate(rows, length(text))
  is_kept <- sequence(counts) <= room
  ends <- rep(match(c("[CLS]", "[SEP]"), config$vocabulary), each = length(text))
  order <- order(c(seq_along(text) - 0.25, seq_along(text) + 0.25, rows[is_kept]))
  list(tokens = c(ends, unlist(pieces)[is_kept])[order] - 1L, counts = pmin(counts, room) + 2)
}

# Punctuation, ASCII's symbols and Chinese characters are words of their own.
lone_characters <- paste0(
  "\\p{P}\\x21-\\x2f\\x3a-\\x40\\x5b-\\x60\\x7b-\\x7e\\x{3400}-\\x{4dbf}\\x{4e00}-\\x{9fff}",
  "\\x{f900}-\\x{faff}\\x{20000}-\\x{2a6df}\\x{2a700}-\\x{2ceaf}\\x{2f800}-\\x{2fa1f}"
)

# A list of the words of each text, in lower case and without accents.
bert_words <- function(text) {
  need_stringi()
  replace_all <- function(text, from, to) {
    stringi::stri_replace_all_fixed(text, from, to, vectorize_all = FALSE)
  }
  unseen <- "[[\\p{Cc}\\p{Cf}\\p{Co}\\ufffd]--[\\t\\n\\r]]"
  # Characters for private use are gone by then, and so can stand for the markers.
  stand_ins <- intToUtf8(0xe000 + seq_along(word_piece_markers), multiple = TRUE)
  stringi::stri_replace_all_regex(text, unseen, "") |>
    replace_all(word_piece_markers, stand_ins) |>
    stringi::stri_trans_nfd() |>
    stringi::stri_replace_all_regex("\\p{Mn}", "") |>
    # Hugging Face lowers each character alone, so a last sigma is like any other.
    replace_all("\u03a3", "\u03c3") |>
    stringi::stri_trans_tolower("en") |>
    replace_all(stand_ins, paste0(" ", word_piece_markers, " ")) |>
    stringi::stri_extract_all_regex(
      sprintf("\\[[A-Z]+\\]|[%1$s]|[^%1$s\\p{White_Space}]+", lone_characters),
      omit_no_match = TRUE
    )
}

longest_word <- 100

# For each word, the places of its pieces in the `vocabulary`. Each round takes the longest known
# start of what is left of every word. A word that can't be finished is unknown as a whole.
word_pieces <- function(words, vocabulary) {
  lengths <- nchar(words)
  done <- integer(length(words))
  is_unknown <- lengths > longest_word
  longest_piece <- max(nchar(vocabulary))
  owners <- pieces <- integer()
  prefix <- ""
  while (length(open <- which(done < lengths & !is_unknown)) > 0) {
    reach <- pmin(lengths[open] - done[open], longest_piece)
    word <- rep(open, reach)
    ends <- done[word] + sequence(reach, from = reach, by = -1)
    places <- match(paste0(prefix, substring(words[word], done[word] + 1, ends)), vocabulary)
    best <- which(!is.na(places))
    best <- best[!duplicated(word[best])]
    is_unknown[setdiff(open, word[best])] <- TRUE
    done[word[best]] <- ends[best]
    owners <- c(owners, word[best])
    pieces <- c(pieces, places[best])
    prefix <- "##"
  }
  found <- unname(split(pieces, factor(owners, seq_along(words))))
  replace(found, is_unknown, list(match("[UNK]", vocabulary)))
}
