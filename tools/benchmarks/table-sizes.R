# The `table_sizes` workload: minnow() on made-up tables, from tiny to long and to wide. Each runs
# in a process of its own, for its peak of memory. Give rows and columns to run only that size.
library(minnow)

# Eight columns matter, by curves, a threshold and interactions. The noise has an RMSE of 1.
made_up <- function(rows, columns) {
  x <- list2DF(lapply(stats::setNames(nm = paste0("x", seq_len(columns))), function(name) {
    stats::rnorm(rows)
  }))
  x$y <- 2 * x$x1 - 1.5 * x$x2 + sin(2 * x$x3) + x$x4 * x$x5 + 2 * (x$x6 > 0.5) + abs(x$x7 + x$x8) +
    stats::rnorm(rows)
  x
}

run_size <- function(rows, columns) {
  set.seed(1)
  training <- made_up(rows, columns)
  time <- system.time(fit <- minnow(y ~ ., training, device = "CPU", verbose = 0))
  peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  test <- made_up(2000, columns)
  cat(sprintf(
    "%7d x %4d: %5.1f s, %5.1f CPU seconds, %4.0f MiB at most, RMSE %.3f (the mean's %.3f)\n",
    rows, columns, time[["elapsed"]], time[["user.self"]] + time[["sys.self"]],
    as.numeric(gsub("\\D", "", peak)) / 1024, sqrt(mean((predict(fit, test) - test$y)^2)),
    stats::sd(test$y)
  ))
}

size <- suppressWarnings(as.numeric(commandArgs(trailingOnly = TRUE)))
if (length(size) == 2) {
  run_size(size[1], size[2])
} else {
  cat("\ntable_sizes\n")
  for (size in c("30 10", "10000 50", "100000 50", "1000000 50", "200 5000")) {
    if (system2("Rscript", c("tools/benchmarks/table-sizes.R", size)) != 0) stop(size, " failed.")
  }
}
