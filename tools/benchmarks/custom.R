# `fleet` with its loss and activations written in R, in turn with `fleet` as it is.
#   Rscript custom.R
library(minnow)
source("tools/benchmarks/workloads.R")
source("tools/benchmarks/models.R")

relu <- function(x) op_maximum(x, 0)

cross_entropy <- function(y_true, y_pred) {
  wanted <- op_one_hot(y_true, ncol(y_pred), zero_indexed = TRUE)
  -op_sum(wanted * log(op_clip(y_pred, 1e-7, 1)), axis = -1)
}

versions <- list(
  `built in` = list(),
  `loss and one activation in R` = list(cross_entropy, activations = list(relu, "relu", "relu")),
  `loss and all three in R` = list(cross_entropy, activations = list(relu))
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
cat("\nThe best runs, as shares of the built-in version's speed\n")
print(digits = 2, data.frame(
  by_clock = best("samples_per_s", max) / best("samples_per_s", max)[[1]],
  by_cpu_time = best("cpu_s", min)[[1]] / best("cpu_s", min),
  build_cpu_ms = vapply(built, `[[`, 0, "cpu_ms")
))
