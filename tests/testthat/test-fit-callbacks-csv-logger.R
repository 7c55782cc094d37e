logged <- function(..., epochs = 1) {
  log <- callback_csv_logger(...)
  fit(scalar_model(), 1, 1, epochs = epochs, validation_data = list(1, 0.5), callbacks = log)
}

test_that("the CSV log holds the history, and can be added to", {
  path <- withr::local_tempfile()
  history <- logged(path, ";", epochs = 2)
  logged(path, ";", append = TRUE)
  log <- read.csv(path, sep = ";")
  expect_named(log, c("epoch", "loss", "val_loss"))
  expect_identical(log$epoch, c(0L, 1L, 0L))
  expect_equal(log$val_loss, history$metrics$val_loss[c(1, 2, 1)])
  logged(path)
  expect_length(readLines(path), 2)
  for (append in c(FALSE, TRUE)) logged(path, " | ", append)
  expect_identical(readLines(path)[3], readLines(path)[2])
})

test_that("a name in the CSV log stays text, and keeps its column when the log is added to", {
  path <- withr::local_tempfile()
  names <- c("=1+1", "@a,\"b\"", "NA", "two\nlines")
  for (time in 1:2) {
    model <- scalar_model(metrics = lapply(names, \(name) metric_mean_absolute_error(name = name)))
    fit(model, 1, 1, epochs = 1, callbacks = callback_csv_logger(path, append = TRUE))
  }
  expect_identical(readLines(path), c(
    "epoch,'=1+1,\"'@a,\"\"b\"\"\",NA,loss,two lines", "0,1,1,1,1,1", "0,1,1,1,1,1"
  ))
})

test_that("a log that was saved by another program keeps its bytes, and gets the right columns", {
  path <- withr::local_tempfile()
  added <- function(text, ...) {
    writeBin(charToRaw(text), path)
    logged(path, append = TRUE, ...)
    expect_identical(utils::head(read_bytes(path), nchar(text, "bytes")), charToRaw(text))
    rawToChar(read_bytes(path)[-seq_len(nchar(text, "bytes"))])
  }
  expect_match(added("Epoch, Val_Loss, \"loss\", mae\n"), "^0,0.09\\d*,1,NA\n$")
  expect_match(added("\ufeffepoch,loss,val_loss\r\n5,2,3"), "^\r\n0,1,0.09\\d*\r\n$")
  expect_warning(expect_identical(added("epoch,loss\n"), "0,1\n"), "no column for \"val_loss\"")
  expect_file_error(added("epoch;loss;val_loss\n"), "`separator`")
  expect_match(added("epoch;loss;val_loss\n", separator = ";"), "^0;1;0.09")

  bytes <- iconv("epoch,loss\n", "UTF-8", "UTF-16", toRaw = TRUE)[[1]]
  writeBin(bytes, path)
  expect_file_error(logged(path, append = TRUE), "UTF-8")
  expect_identical(read_bytes(path), bytes)
})
