# What R adds to the engine's CPU time for many models.
#   Rscript many.R overhead   a grid search, beside the engine alone on the same trials
#   Rscript many.R scale      time and memory from 1,000 to 10,000 models
library(minnow)
source("tools/benchmarks/workloads.R")
options(keras.verbose = 0)

x <- scale(MASS::Boston[-14])
y <- MASS::Boston$medv

build <- function(units, depth, rate) {
  model <- keras_model_sequential(13)
  for (i in seq_len(depth)) layer_dense(model, units, activation = "relu")
  compile(layer_dense(model, 1), optimizer_adam(rate), "mse", metrics = "mae")
}

grid_of <- function(candidates) {
  rates <- 10^seq(-3, -1.5, length.out = candidates / 10)
  expand.grid(units = c(8, 12, 16, 22, 28), depth = 2:3, rate = rates)
}

cpu_seconds <- function(code) sum(system.time(code)[c("user.self", "sys.self")])

# Everything that R does for a trial is done before the clock starts.
engine_seconds <- function(grid) {
  inner <- asNamespace("minnow")
  search <- inner$new_search(build, grid, x, y, 5, list(epochs = 100), NULL, NULL, NULL, "CPU")
  orders <- lapply(seq_len(search$count), function(i) {
    place <- arrayInd(i, c(5, nrow(grid)))
    model <- inner$build_candidate(search$task, place[2], place[1])
    inner$engine_order(
      inner$search_trial(search$task, model, place[2], place[1], search$fold_data), i
    )
  })
  fleet <- inner$engine_fleet_open(inner$engine_place(inner$cpu_device()), length(orders), FALSE)
  on.exit(inner$engine_fleet_close(fleet))
  ended <- 0
  cpu_seconds({
    for (order in orders) inner$engine_fleet_add(fleet, order)
    while (ended < length(orders)) ended <- ended + length(inner$engine_fleet_collect(fleet, FALSE))
  })
}

report_overhead <- function() {
  grid <- grid_of(200)
  times <- replicate(as.integer(Sys.getenv("BENCH_ROUNDS", "3")), c(
    cpu_seconds(grid_search(build, grid, x, y, epochs = 100, device = "CPU")), engine_seconds(grid),
    cpu_seconds(for (fold in 1:5) .mapply(build, grid, NULL))
  ))
  best <- apply(times, 1, min)
  cat(sprintf(
    "\noverhead\ngrid_search() %.1f s, the engine alone %.1f s: %.2fx. `build` alone: %.1f s\n",
    best[1], best[2], best[1] / best[2], best[3]
  ))
}

report_scale <- function() {
  measure <- function(count, keeps) {
    grid <- grid_of(if (keeps) count else count / 5)
    models <- if (keeps) .mapply(build, grid, NULL)
    train <- function(...) if (keeps) fit_many(models, ...) else grid_search(build, grid, ...)
    before_mib <- peak_mib()
    time <- cpu_seconds(train(x, y, epochs = 10))
    # The weights and Adam's two slots.
    state_mib <- 3 * 4 * sum(vapply(models, count_params, 0)) / 2^20
    call <- if (keeps) "fit_many()" else "grid_search()"
    data.frame(call, models = count, cpu_s = time, before_mib, peak_mib = peak_mib(), state_mib)
  }
  cat("\nscale\n")
  runs <- Map(\(...) apart(measure(...)), c(1000, 10000), rep(c(FALSE, TRUE), each = 2))
  print(do.call(rbind, runs), digits = 3, row.names = FALSE)
}

set.seed(1)
switch(commandArgs(trailingOnly = TRUE), overhead = report_overhead(), scale = report_scale())
