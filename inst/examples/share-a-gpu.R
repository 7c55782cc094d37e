# Four R processes train at the same time on one GPU, or on the CPU if there is none, each within
# 64 MiB.
library(minnow)

if (!prefer_gpu()) print(gpu_sitrep())
settings <- session_config(device = get_session()$device, memory_limit = "64MB", threads = 1)

train_one <- function(units, settings) {
  library(minnow)
  set_session(settings)
  set.seed(units)
  model <- keras_model_sequential() |>
    layer_dense(units, activation = "relu") |>
    layer_dense(3, activation = "softmax") |>
    compile(optimizer_adam(0.02), "sparse_categorical_crossentropy", metrics = "accuracy")
  history <- fit(model, iris[1:4], iris$Species, epochs = 40, verbose = 0)
  memory <- get_memory_info(history$device)
  data.frame(
    units = units, device = history$device, accuracy = history$metrics$accuracy[40],
    peak = format(memory$peak), held_now = format(memory$current)
  )
}

workers <- parallel::makeCluster(4)
results <- parallel::parLapply(workers, c(4, 8, 16, 32), train_one, settings)
parallel::stopCluster(workers)
print(do.call(rbind, results))
