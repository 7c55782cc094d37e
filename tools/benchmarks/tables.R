# The workloads `tables` and `more_tables`: minnow() with its defaults, beside boosted trees and a
# random forest, all on one thread. BENCH_TABLES and BENCH_PEERS name some to run.
library(minnow)
source("tools/benchmarks/public-tables.R")
set_session(session_config(threads = 1))

timed <- function(code) {
  time <- system.time(predicted <- code)
  list(predicted = predicted, cpu_s = time[["user.self"]] + time[["sys.self"]])
}

by_minnow <- function(table) {
  timed({
    fit <- minnow(table$x[table$train, ], table$y[table$train], device = "CPU", verbose = 0)
    predict(fit, table$x[!table$train, ])
  })
}

# It takes no NA.
by_ranger <- function(table) {
  x <- list2DF(lapply(table$x, function(column) {
    known <- sort(column[table$train])
    replace(column, is.na(column), known[ceiling(length(known) / 2)])
  }))
  timed({
    forest <- ranger::ranger(
      x = x[table$train, ], y = table$y[table$train], probability = is.factor(table$y),
      num.threads = 1
    )
    stats::predict(forest, x[!table$train, ], num.threads = 1)$predictions
  })
}

by_python <- function(table, peer) {
  columns <- lapply(table$x, function(column) {
    if (is.numeric(column)) column else ifelse(is.na(column), "missing", paste0("_", column))
  })
  is_class <- is.factor(table$y)
  # Classes count from 0, among those that training has.
  classes <- if (is_class) levels(droplevels(table$y[table$train]))
  y <- if (is_class) match(table$y, classes) - 1 else table$y
  path <- tempfile(fileext = ".json")
  work <- list(x = columns, y = y[table$train], is_class = jsonlite::unbox(is_class))
  jsonlite::write_json(work, path, digits = NA, na = "null")
  line <- system2(Sys.getenv("PEER_PYTHON"), c("tools/benchmarks/peer_trees.py", peer, path), TRUE)
  answer <- jsonlite::fromJSON(line)
  if (is_class) colnames(answer$predicted) <- classes
  answer
}

learners <- list(
  minnow = by_minnow, catboost = function(table) by_python(table, "catboost"),
  xgboost = function(table) by_python(table, "xgboost"), ranger = by_ranger
)

# Log loss for classes, and RMSE for numbers.
test_error <- function(predicted, y) {
  if (!is.factor(y)) {
    return(sqrt(mean((predicted - y)^2)))
  }
  chances <- predicted[cbind(seq_along(y), match(y, colnames(predicted)))]
  -mean(log(pmax(chances, 1e-7, na.rm = TRUE)))
}

named_in <- function(variable, choices) {
  named <- intersect(choices, strsplit(Sys.getenv(variable), " ")[[1]])
  if (length(named) > 0) named else choices
}

workload <- commandArgs(trailingOnly = TRUE)
tables <- if (identical(workload, "more_tables")) more_tables else main_tables
chosen <- union("minnow", named_in("BENCH_PEERS", names(learners)))
cat("\n", workload, "\n", sep = "")
runs <- do.call(rbind, lapply(named_in("BENCH_TABLES", names(tables)), function(name) {
  do.call(rbind, lapply(chosen, function(learner) {
    table <- load_table(tables[[name]])
    run <- learners[[learner]](table)
    error <- test_error(run$predicted, table$y[!table$train])
    cat(sprintf("%-11s %-9s error %-9.5g in %.1f CPU seconds\n", name, learner, error, run$cpu_s))
    data.frame(learner, error, cpu_s = run$cpu_s)
  }))
}))
of <- split(runs, runs$learner)
for (learner in chosen) {
  cat(sprintf(
    "%-9s %4.0f CPU seconds; minnow's error over its own has a geometric mean of %.3f\n", learner,
    sum(of[[learner]]$cpu_s), exp(mean(log(of$minnow$error / of[[learner]]$error)))
  ))
}
