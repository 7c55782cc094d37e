# The pieces of each text, between its markers.
pieces_of <- function(text, words, max_length = 200) {
  path <- withr::local_tempfile()
  vocabulary <- c(bert_markers, words)
  write_words(vocabulary, path)
  tokens <- word_piece_layer(NULL, path, max_length)(text)
  apply(tokens, 1, function(row) {
    pieces <- vocabulary[row[row > 0] + 1]
    stopifnot(pieces[1] == "[CLS]", pieces[length(pieces)] == "[SEP]")
    paste(pieces[-c(1, length(pieces))], collapse = " ")
  })
}

test_that("a word is cut into its longest known pieces, or is unknown as a whole", {
  words <- c("un", "u", "##n", "##do", "##don", "##e", "do", "a", "##a")
  expect_identical(
    pieces_of(c("undone do", "undox un", "e", "", " \n", strrep("a", c(100, 101))), words),
    c("un ##don ##e do", "[UNK] un", "[UNK]", "", "", paste0("a", strrep(" ##a", 99)), "[UNK]")
  )
  expect_identical(pieces_of(c("do undone", "do do do do"), words, 5), c("do un ##don", "do do do"))
})

test_that("case, accents and unseen characters go, and punctuation and Chinese stand alone", {
  texts <- c(
    "CAF\u00c9 cafe\u0301", "\u0130\u00a0I\ti", "ca\u00adf\u200be\u0001", "i\u6771\u4eaci",
    "i\u2019i$i", "\u039f\u03a3", "i[MASK]i [mask]", iconv("caf\u00e9", "UTF-8", "latin1")
  )
  words <- c("cafe", "i", "\u6771", "\u2019", "$", "\u03bf\u03c3", "[", "mask")
  wanted <- c(
    "cafe cafe", "i i i", "cafe", "i \u6771 [UNK] i", "i \u2019 i $ i", "\u03bf\u03c3",
    "i [MASK] i [ mask [UNK]", "cafe"
  )
  expect_identical(pieces_of(texts, words), wanted)
  withr::local_locale(c(LC_CTYPE = "C"))
  expect_identical(pieces_of(texts, words), wanted)
})

test_that("a vocabulary needs BERT's markers", {
  path <- withr::local_tempfile(lines = c("<s>", "<pad>"))
  expect_file_error(word_piece_layer(NULL, path, 8), "starts with \\[PAD\\]")
})
