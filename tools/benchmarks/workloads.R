# The workloads. All are trained by Adam on cross-entropy.

letter_data <- function() {
  table <- get(utils::data("LetterRecognition", package = "mlbench", envir = environment()))
  rows <- 1:16000
  list(x = scale(table[-1])[rows, ], y = as.integer(table$lettr)[rows] - 1L)
}

fashion_data <- function(count = 60000) {
  read <- function(name, header, count) {
    connection <- gzfile(file.path("/usr/share/datasets/fashion-mnist", name), "rb")
    on.exit(close(connection))
    as.integer(readBin(connection, "raw", header + count)[-seq_len(header)])
  }
  list(
    x = matrix(read("train-images-idx3-ubyte.gz", 16, count * 784) / 255, count, byrow = TRUE),
    y = read("train-labels-idx1-ubyte.gz", 8, count)
  )
}

# The same pictures at 32 x 32 x 3, in two classes.
picture_data <- function() {
  fashion <- fashion_data(8000)
  x <- array(0, c(8000, 32, 32, 3))
  x[, 3:30, 3:30, ] <- aperm(array(fashion$x, c(8000, 28, 28)), c(1, 3, 2))
  list(x = x, y = as.integer(fashion$y < 5))
}

# 2,000 of them as JPEGs of 500 x 375. With colour and grain, each costs as much to decode as a
# small photograph.
photo_data <- function(folder = "build/photos") {
  if (!file.exists(file.path(folder, ".done"))) {
    fashion <- fashion_data(2000)
    enlarge <- function(size) pmax(1 - abs(outer(seq(1, 28, length.out = size), 1:28, "-")), 0)
    grain <- stats::rnorm(375 * 500, sd = 0.03)
    paths <- file.path(folder, ifelse(fashion$y < 5, "a", "b"), sprintf("%04d.jpg", 1:2000))
    for (class in unique(dirname(paths))) dir.create(class, FALSE, recursive = TRUE)
    for (i in 1:2000) {
      grey <- enlarge(375) %*% matrix(fashion$x[i, ], 28, byrow = TRUE) %*% t(enlarge(500))
      grey <- pmin(abs(grey + grain), 1)
      jpeg::writeJPEG(outer(grey, stats::runif(3, 0.6, 1)), paths[i], quality = 0.8)
    }
    file.create(file.path(folder, ".done"))
  }
  list(folder = normalizePath(folder))
}

token_data <- function() {
  set.seed(1)
  x <- matrix(sample.int(19999, 2048 * 100, replace = TRUE), 2048)
  list(x = x, y = x[, 1] %% 2L)
}

iris_data <- function() {
  list(x = as.matrix(datasets::iris[1:4]), y = as.integer(datasets::iris$Species) - 1L)
}

# `widths` are those of the input and then of each layer.
dense_workload <- function(data, widths, batch_size = 32, epochs = 4, ...) {
  list(
    network = "dense", data = data, widths = widths, batch_size = batch_size, epochs = epochs, ...
  )
}

workloads <- list(
  tiny = dense_workload(letter_data, c(16, 28, 28, 28, 26)),
  fleet = dense_workload(letter_data, c(16, 28, 28, 28, 26), models = 256),
  mlp = dense_workload(fashion_data, c(784, 512, 256, 10), batch_size = 128),
  cnn = list(network = "cnn", data = picture_data, batch_size = 32, epochs = 4),
  folder = list(network = "cnn", data = photo_data, batch_size = 32, epochs = 4),
  bilstm = list(network = "bilstm", data = token_data, batch_size = 32, epochs = 4),
  start = dense_workload(iris_data, c(4, 16, 3), epochs = 20)
)
