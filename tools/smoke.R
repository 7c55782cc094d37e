# The least that a working installation must do.
library(minnow)
set.seed(1)
model <- keras_model_sequential() |>
  layer_dense(32, activation = "gelu") |>
  layer_batch_normalization(momentum = 0.8) |>
  layer_dropout(0.1) |>
  layer_dense(3, activation = "softmax") |>
  compile(optimizer_adam(0.01), "sparse_categorical_crossentropy", metrics = "accuracy")
fit(model, iris[1:4], iris$Species, epochs = 40, verbose = 0)
metrics <- evaluate(load_model(save_model(model)), iris, iris$Species)
stopifnot(metrics$accuracy > 0.9)
