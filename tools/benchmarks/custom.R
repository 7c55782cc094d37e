# `fleet` with its loss and its activation written in R, in turn with `fleet` as it is.
#   Rscript custom.R
library(minnow)
source("tools/benchmarks/workloads.R")
source("tools/benchmarks/models.R")

versions <- list(
  `built in` = list(),
  `written in R` = list(
    activation = function(x) op_maximum(x, 0),
    loss = function(y_true, y_pred) {
      wanted <- op_one_hot(y_true, ncol(y_pred), zero_indexed = TRUE)
      -op_sum(wanted * log(op_clip(y_pred, 1e-7, 1)), axis = -1)
    }
  )
)

fleet <- workloads$fleet
data <- fleet$data()

built <- lapply(versions, function(version) {
  time <- system.time(models <- do.call(build_models, c(list(fleet, data), version)))
  list(models = models, cpu_ms = 1000 * time[["user.self"]] / fleet$models)
})

# Each run is in a fork, so that the next finds the models untrained.
measure <- function(version) {
  time <- system.time(histories <- run_workload(fleet, built[[version]]$models, data))
  data.frame(
    version,
    samples_per_s = fleet$models * nrow(data$x) * fleet$epochs / time[["elapsed"]],
    cpu_s = time[["user.self"]], accuracy = mean_metric(histories, "accuracy")
  )
}

rounds <- as.integer(Sys.getenv("BENCH_ROUNDS", "3"))
runs <- do.call(rbind, lapply(rep(names(versions), rounds), \(version) apart(measure(version))))
best <- function(figure, choose) tapply(runs[[figure]], runs$version, choose)[names(versions)]
cat("\ncustom\n")
print(runs, digits = 3, row.names = FALSE)
cat(sprintf(
  "Written in R, the best run has %.2f of the speed, and %.2f by CPU time.\n",
  best("samples_per_s", max)[2] / best("samples_per_s", max)[1],
  best("cpu_s", min)[1] / best("cpu_s", min)[2]
))
cat(sprintf(
  "To build and compile a model takes %.1f ms of CPU time, against %.1f.\n",
  built[[2]]$cpu_ms, built[[1]]$cpu_ms
))
