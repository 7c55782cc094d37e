# Tells ten kinds of clothing apart with a small convolutional network. The data are Zalando
# Research's Fashion-MNIST, as Debian's dataset-fashion-mnist package ships them.
library(minnow)

read_part <- function(part, count) {
  read <- function(kind, header, bytes) {
    file <- gzfile(sprintf("/usr/share/datasets/fashion-mnist/%s-%s-ubyte.gz", part, kind), "rb")
    on.exit(close(file))
    as.integer(readBin(file, "raw", header + bytes)[-seq_len(header)])
  }
  list(
    x = array_reshape(read("images-idx3", 16, count * 784), c(count, 28, 28, 1)),
    y = read("labels-idx1", 8, count)
  )
}
train <- read_part("train", 60000)
test <- read_part("t10k", 10000)

set.seed(1)
epochs <- 6
rate <- learning_rate_schedule_cosine_decay(0.003, decay_steps = epochs * 60000 / 64)
model <- keras_model_sequential(c(28, 28, 1)) |>
  layer_rescaling(1 / 255) |>
  layer_conv_2d(32, 3, padding = "same", activation = "relu") |>
  layer_max_pooling_2d() |>
  layer_conv_2d(64, 3, activation = "relu") |>
  layer_max_pooling_2d() |>
  layer_flatten() |>
  layer_dropout(0.25) |>
  layer_dense(128, activation = "relu") |>
  layer_dense(10, activation = "softmax") |>
  compile(optimizer_adam(rate), "sparse_categorical_crossentropy", metrics = "accuracy")

fit(model, train$x, train$y, batch_size = 64, epochs = epochs)

accuracy <- evaluate(model, test$x, test$y)$accuracy
cat(sprintf("Test accuracy: %.1f%%\n", 100 * accuracy))
stopifnot(accuracy >= 0.91)
