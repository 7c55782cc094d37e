# A message's fields by number: whole numbers, or bytes.
read_fields <- function(bytes) {
  take <- function(count) {
    on.exit(bytes <<- bytes[seq_along(bytes) > count])
    bytes[seq_len(count)]
  }
  whole <- function() {
    digits <- as.integer(take(which(bytes < 128)[1])) %% 128
    sum(digits * 128^(seq_along(digits) - 1))
  }
  fields <- list()
  while (length(bytes) > 0) {
    key <- whole()
    size <- switch(as.character(key %% 8), "1" = 8, "2" = whole(), "5" = 4)
    value <- if (is.null(size)) whole() else take(size)
    fields <- c(fields, stats::setNames(list(value), key %/% 8))
  }
  fields
}

# Named by tag and step.
read_summaries <- function(folder) {
  bytes <- read_bytes(dir(folder, "tfevents", full.names = TRUE))
  found <- list()
  while (length(bytes) > 0) {
    size <- readBin(bytes, "integer", endian = "little")
    event <- read_fields(bytes[12 + seq_len(size)])
    bytes <- bytes[-seq_len(size + 16)]
    for (value in lapply(read_fields(event[["5"]]), read_fields)) {
      found[[paste(rawToChar(value[["1"]]), event[["2"]])]] <- value
    }
  }
  found
}

test_that("records have TensorBoard's checksum", {
  expect_identical(crc32c(charToRaw("123456789")), as.raw(c(0x83, 0x92, 0x06, 0xe3)))
  # That of a length of 24, with which every event file starts.
  expect_identical(masked_checksum(as.raw(c(24, numeric(7)))), as.raw(c(0xa3, 0x7f, 0x4b, 0x22)))
})

test_that("metrics and histograms go to event files", {
  folder <- file.path(withr::local_tempdir(), "run")
  callback <- callback_tensorboard(folder, histogram_freq = 2, update_freq = 130)
  expect_false(dir.exists(folder))
  model <- scalar_model(optimizer_sgd(0.001))
  history <- fit(
    model, rep(1, 50), rep(1, 50),
    batch_size = 1, epochs = 3, validation_data = list(1, 2), callbacks = callback
  )
  train <- read_summaries(file.path(folder, "train"))
  histograms <- paste0(model$layers[[1]]$name, "/kernel/histogram ", c(0, 2))
  scalars <- c(paste("epoch_loss", 0:2), "batch_loss 130")
  expect_setequal(names(train), c("keras 0", scalars, histograms))
  scalar <- function(value) readBin(value[["2"]], "double", size = 4, endian = "little")
  held_out <- vapply(read_summaries(file.path(folder, "validation")), scalar, 0, USE.NAMES = FALSE)
  expect_close(held_out, history$metrics$val_loss)
  histogram <- read_fields(train[[histograms[2]]][["5"]])
  totals <- vapply(histogram, readBin, 0, "double", endian = "little")
  expect_identical(unname(totals), weight_value(model)^c(1, 1, 0, 1, 2, 1, 0))
  expect_message(tensorboard(folder), "--logdir")
})

test_that("the projector gets tables, or a layer's outputs", {
  folder <- withr::local_tempdir()
  model <- keras_model_sequential(2) |>
    layer_embedding(3, 2, name = "words") |>
    layer_flatten(name = "flat") |>
    layer_dense(1) |>
    compile("sgd", "mse")
  projected <- function(...) {
    fit(model, rbind(0:1), 1, callbacks = callback_tensorboard(folder, embeddings_freq = 1, ...))
    unname(as.matrix(utils::read.delim(file.path(folder, "embedding-1.tsv"), header = FALSE)))
  }
  points <- projected(embeddings_metadata = list(words = "words.tsv"))
  expect_close(points, get_weights(model)[[1]])
  expect_match(readLines(file.path(folder, "projector_config.pbtxt")), "path: \"words.tsv\"")
  points <- projected(embeddings_layer_names = list("flat"), embeddings_data = rbind(2:1))
  expect_close(c(points), c(t(get_weights(model)[[1]][3:2, ])))
})
