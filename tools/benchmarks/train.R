# Runs one workload with minnow or keras3, and prints a line of JSON.
#   Rscript train.R PACKAGE WORKLOAD
arguments <- commandArgs(trailingOnly = TRUE)
library(arguments[1], character.only = TRUE)
source("tools/benchmarks/workloads.R")
source("tools/benchmarks/models.R")
workload <- workloads[[arguments[2]]]
data <- workload$data()
models <- build_models(workload, data)

samples <- if (is.null(data$folder)) nrow(data$x) else length(dir(data$folder, recursive = TRUE))
# As system.time() does. A collection of what came before would outlast the shortest workloads.
invisible(gc())
start <- Sys.time()
histories <- run_workload(workload, models, data)
time <- as.numeric(Sys.time() - start, units = "secs")

# Only the matmuls count.
flop_per_sample <- function(model, inner = asNamespace("minnow")) {
  mode <- if (isTRUE(workload$predicts)) "predict" else "train"
  2 * inner$engine_estimate(inner$model_spec(inner$state_of(model), mode), 1, 0)$work
}
cat(sprintf(
  "{\"samples_per_s\": %.1f, \"accuracy\": %.4f, \"peak_mib\": %.0f, \"flop\": %.0f}\n",
  length(models) * samples * workload$epochs / time, mean_metric(histories, "accuracy"),
  peak_mib(), if (arguments[1] == "minnow") flop_per_sample(models[[1]]) else 0
))
