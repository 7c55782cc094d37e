# What tools/keras/record_texts.py has recorded.
keras_texts <- function() {
  jsonlite::read_json(testthat::test_path("fixtures", "texts", "results.json"))
}

as_rows <- function(rows) do.call(rbind, lapply(rows, unlist))
