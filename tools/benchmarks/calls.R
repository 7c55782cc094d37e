# How one model's calls hold up away from the usual sizes.
#   Rscript calls.R row     predict() on one row
#   Rscript calls.R crowd   two processes that each take every core
#   Rscript calls.R rows    time and memory at ten times the rows
library(minnow)
source("tools/benchmarks/workloads.R")
options(keras.verbose = 0)

classifier <- function(widths) {
  model <- keras_model_sequential(widths[1])
  for (units in widths[-1]) layer_dense(model, units, activation = "relu")
  layer_dense(model, 26, activation = "softmax") |>
    compile("adam", "sparse_categorical_crossentropy", metrics = "accuracy")
}

report_row <- function() {
  data <- letter_data()
  model <- classifier(c(16, 28, 28, 28))
  fit(model, data$x, data$y, epochs = 1)
  row <- data$x[1, , drop = FALSE]
  forms <- list(matrix = row, vector = c(row), `data frame` = as.data.frame(row))
  cat("\nrow\n")
  for (form in names(forms)) {
    time <- median(replicate(5, seconds(for (i in 1:1000) predict(model, forms[[form]]))))
    cat(sprintf("From a %s: %.0f microseconds\n", form, time * 1000))
  }
}

report_crowd <- function() {
  data <- letter_data()
  threads <- get_threads()
  train <- function(process) {
    set_threads(threads)
    seconds(fit(classifier(c(16, 512, 512)), data$x, data$y, batch_size = 64, epochs = 5))
  }
  crowded <- function(count) {
    max(unlist(parallel::mccollect(lapply(seq_len(count), \(i) parallel::mcparallel(train(i))))))
  }
  times <- apply(replicate(3, c(crowded(1), crowded(2))), 1, min)
  cat(sprintf(
    "\ncrowd\nAlone %.2f s, and beside another %.2f s: %.2fx\n", times[1], times[2],
    times[2] / times[1]
  ))
}

report_rows <- function() {
  measure <- function(rows) {
    x <- stats::runif(rows * 16)
    dim(x) <- c(rows, 16)
    y <- rep_len(0:25, rows)
    before <- peak_mib()
    time <- seconds(fit(classifier(c(16, 28, 28, 28)), x, y, epochs = 2))
    data.frame(rows, seconds = time, added_mib = peak_mib() - before, float_mib = rows * 68 / 2^20)
  }
  cat("\nrows\n")
  runs <- lapply(c(4e5, 4e6), function(rows) apart(measure(rows)))
  print(do.call(rbind, runs), digits = 3, row.names = FALSE)
}

set.seed(1)
switch(commandArgs(trailingOnly = TRUE),
  row = report_row(), crowd = report_crowd(), rows = report_rows()
)
