# The `search` workload: successive halving, beside the same candidates all trained to the end, and
# beside Optuna. BENCH_ROUNDS is the number of seeds.
library(minnow)
source("tools/benchmarks/workloads.R")
options(keras.verbose = 0)

plan <- list(candidates = 243, epochs = 100, batch_size = 32)
rows <- list(training = 1:1000, validation = 1001:2000, test = 2001:6000)
space <- list(
  units = range_integer(16, 128, log = TRUE), depth = range_integer(1, 3),
  rate = range_real(1e-4, 3e-2, log = TRUE), dropout = range_real(0, 0.3)
)

public_table <- function(name, package) {
  as.data.frame(get(utils::data(list = name, package = package, envir = environment())))
}

# The response comes last.
tables <- list(
  letters = function() public_table("LetterRecognition", "mlbench")[c(2:17, 1)],
  satellite = function() public_table("Satellite", "mlbench"),
  # Its three lengths have recording errors, which would decide the test error.
  diamonds = function() {
    diamonds <- public_table("diamonds", "ggplot2")
    cbind(diamonds[1:6], log_price = log(diamonds$price))
  }
)

# Standardised by the training rows. A regression has 0 `classes`.
draw_data <- function(name, seed) {
  table <- tables[[name]]()
  set.seed(seed)
  table <- table[sample(nrow(table), max(rows$test)), ]
  standardize <- function(x) {
    known <- x[rows$training, , drop = FALSE]
    unname(scale(x, colMeans(known), apply(known, 2, stats::sd)))
  }
  y <- table[[ncol(table)]]
  list(
    x = standardize(data.matrix(table[-ncol(table)])), classes = nlevels(y), seed = seed,
    y = if (is.factor(y)) as.integer(y) - 1L else drop(standardize(cbind(y)))
  )
}

builder <- function(inputs, classes) {
  function(units, depth, rate, dropout) {
    model <- keras_model_sequential(inputs)
    for (i in seq_len(depth)) layer_dropout(layer_dense(model, units, "relu"), dropout)
    if (classes == 0) {
      return(compile(layer_dense(model, 1), optimizer_adam(rate), "mse"))
    }
    layer_dense(model, classes, "softmax") |>
      compile(optimizer_adam(rate), "sparse_categorical_crossentropy", "accuracy")
  }
}

by_minnow <- function(data, halving) {
  x <- data$x[-rows$test, ]
  split <- rsample::make_splits(
    list(analysis = rows$training, assessment = rows$validation), data.frame(x)
  )
  set.seed(data$seed)
  time <- system.time(search <- random_search(
    builder(ncol(x), data$classes), space, x, data$y[-rows$test], plan$candidates, split,
    epochs = plan$epochs, batch_size = plan$batch_size, halving = halving,
    metric = if (data$classes > 0) "accuracy" else "loss", device = "CPU"
  ))
  tested <- evaluate(search, data$x[rows$test, ], data$y[rows$test])
  data.frame(
    seconds = time[["elapsed"]], cpu_s = time[["user.self"]] + time[["sys.self"]],
    epochs = sum(search$results$epochs_run, na.rm = TRUE),
    error = if (data$classes > 0) 1 - tested$accuracy else sqrt(tested$loss)
  )
}

# Its first rung is as long as minnow's is by default.
by_optuna <- function(data) {
  path <- tempfile(fileext = ".json")
  work <- c(data, plan, list(rows = rows, space = lapply(space, unclass), min_epochs = 3))
  jsonlite::write_json(work, path, auto_unbox = TRUE, digits = 8)
  line <- system2(Sys.getenv("PEER_PYTHON"), c("tools/benchmarks/peer_optuna.py", path), TRUE)
  data.frame(jsonlite::parse_json(line))
}

run_all <- function(table, seed) {
  data <- draw_data(table, seed)
  runs <- rbind(by_minnow(data, TRUE), by_minnow(data, FALSE), by_optuna(data))
  data.frame(table, seed, search = c("halving", "full", "optuna"), runs)
}

report <- function(runs) {
  cat("\nsearch\n")
  print(runs, digits = 4, row.names = FALSE)
  of <- split(runs, runs$search)
  for (other in c("full", "optuna")) {
    total <- function(column) sum(of[[other]][[column]]) / sum(of$halving[[column]])
    excess <- 100 * (of$halving$error / of[[other]]$error - 1)
    cat(sprintf(
      "Beside %s, halving has %.1f%% of the epochs, is %.1fx as fast (%.1fx in CPU time), %s\n",
      other, 100 / total("epochs"), total("seconds"), total("cpu_s"),
      sprintf(
        "and its test error is %+.1f%% (standard error %.1f%%).", mean(excess),
        stats::sd(excess) / sqrt(length(excess))
      )
    ))
  }
}

seeds <- seq_len(as.integer(Sys.getenv("BENCH_ROUNDS", "3")))
report(do.call(rbind, Map(run_all, rep(names(tables), each = length(seeds)), seeds)))
