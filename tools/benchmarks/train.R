# Runs one workload with minnow or keras3, and prints a line of JSON.
#   Rscript train.R PACKAGE WORKLOAD
arguments <- commandArgs(trailingOnly = TRUE)
library(arguments[1], character.only = TRUE)
source("tools/benchmarks/workloads.R")
workload <- workloads[[arguments[2]]]
data <- workload$data()

networks <- list(
  dense = function() {
    model <- keras_model_sequential(workload$widths[1])
    for (units in head(workload$widths[-1], -1)) layer_dense(model, units, activation = "relu")
    layer_dense(model, tail(workload$widths, 1), activation = "softmax")
  },
  cnn = function() {
    model <- keras_model_sequential(c(32, 32, 3))
    for (filters in c(32, 32, 64)) {
      layer_max_pooling_2d(layer_conv_2d(model, filters, 3, activation = "relu"))
    }
    layer_flatten(model) |>
      layer_dense(128, activation = "relu") |>
      layer_dense(1, activation = "sigmoid")
  },
  bilstm = function() {
    keras_model_sequential(100) |>
      layer_embedding(20000, 128) |>
      layer_bidirectional(layer_lstm(units = 64)) |>
      layer_dense(1, activation = "sigmoid")
  },
  resnet = function() application_resnet(18, weights = NULL),
  product = function() {
    layer <- layer_dense(units = ncol(data$x), use_bias = FALSE)
    input <- keras_input(ncol(data$x))
    keras_model(input, Reduce(function(x, i) layer(x), seq_len(workload$repeats), input))
  }
)
loss <- paste0(if (workload$network == "dense") "sparse_categorical" else "binary", "_crossentropy")
build <- function(rate) {
  compile(networks[[workload$network]](), optimizer_adam(rate), loss, metrics = "accuracy")
}
set.seed(1)
models <- lapply(10^seq(-3, -2, length.out = max(workload$models, 1)), build)

train <- function(trainer, what) {
  if (is.null(data$folder)) {
    return(trainer(
      what, data$x, data$y, batch_size = workload$batch_size, epochs = workload$epochs, verbose = 0
    ))
  }
  changes <- image_data_generator(
    rescale = 1 / 255, shear_range = 0.2, zoom_range = 0.2, horizontal_flip = TRUE
  )
  photos <- flow_images_from_directory(data$folder, changes, c(32, 32), class_mode = "binary")
  trainer(what, photos, epochs = workload$epochs, verbose = 0)
}
samples <- if (is.null(data$folder)) nrow(data$x) else length(dir(data$folder, recursive = TRUE))
start <- Sys.time()
histories <- if (isTRUE(workload$predicts)) {
  for (pass in seq_len(workload$epochs)) {
    predict(models[[1]], data$x, batch_size = workload$batch_size, verbose = 0)
  }
} else if (length(models) > 1) {
  train(fit_many, models)
} else {
  list(train(fit, models[[1]]))
}
time <- as.numeric(Sys.time() - start, units = "secs")

# Only the products count.
flop_per_sample <- function(model, inner = asNamespace("minnow")) {
  mode <- if (isTRUE(workload$predicts)) "predict" else "train"
  2 * inner$engine_estimate(inner$model_spec(inner$state_of(model), mode), 1, 0)$work
}
accuracies <- vapply(histories, function(history) tail(history$metrics$accuracy, 1), 0)
cat(sprintf(
  "{\"samples_per_s\": %.1f, \"accuracy\": %.4f, \"peak_mib\": %.0f, \"flop\": %.0f}\n",
  length(models) * samples * workload$epochs / time, sum(accuracies) / length(models),
  peak_mib(), if (arguments[1] == "minnow") flop_per_sample(models[[1]]) else 0
))
