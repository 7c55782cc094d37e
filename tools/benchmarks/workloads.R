# The workloads. Those that train do so by Adam on cross-entropy.

peak_mib <- function() {
  as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
}

seconds <- function(code) system.time(code)[["elapsed"]]

# Runs `code` in a fork, which has a peak of its own.
apart <- function(code) parallel::mccollect(parallel::mcparallel(code))[[1]]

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

# The same images at 32 x 32 x 3, in two classes.
image_data <- function() {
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

token_data <- function(steps = 100) {
  set.seed(1)
  x <- matrix(sample.int(19999, 2048 * steps, replace = TRUE), 2048)
  list(x = x, y = x[, 1] %% 2L)
}

iris_data <- function() {
  list(x = as.matrix(datasets::iris[1:4]), y = as.integer(datasets::iris$Species) - 1L)
}

noise_data <- function(...) {
  function() list(x = array(stats::runif(prod(...)), c(...)), y = integer(..1))
}

# For workload.py.
export_for_peers <- function(workload, folder, data = workload$data()) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  settings <- c(workload[!names(workload) %in% c("data", "peers")], folder = data$folder)
  if (is.null(data$folder)) {
    writeBin(as.double(aperm(data$x)), file.path(folder, "x"), size = 4)
    writeBin(data$y, file.path(folder, "y"))
    settings$shape <- dim(data$x)
  }
  jsonlite::write_json(settings, file.path(folder, "settings.json"), auto_unbox = TRUE)
  folder
}

keras_peers <- c("keras-jax", "keras-tensorflow")

# With `predicts`, an epoch is one pass of inference.
new_workload <- function(network, data, peers, batch_size = 32, epochs = 4, ...) {
  list(network = network, data = data, peers = peers, batch_size = batch_size, epochs = epochs, ...)
}

# `widths` are those of the input and then of each layer.
dense_workload <- function(data, widths, peers = c("jax-scan", "torch", keras_peers), ...) {
  new_workload("dense", data, peers, widths = widths, ...)
}

# `tiny`, and others that differ from it in one way.
letter_workload <- function(width = 28, peers = "jax-scan", ...) {
  dense_workload(letter_data, c(16, width, width, width, 26), peers, ...)
}

workloads <- list(
  tiny = letter_workload(peers = c("jax-scan", "torch", keras_peers)),
  fleet = letter_workload(models = 256),
  mlp = dense_workload(fashion_data, c(784, 512, 256, 10), batch_size = 128),
  cnn = new_workload("cnn", image_data, c("torch", keras_peers)),
  folder = new_workload("cnn", photo_data, c("keras-tensorflow", "generator-tensorflow")),
  bilstm = new_workload("bilstm", token_data, c("torch", keras_peers)),
  transformer = new_workload("transformer", function() token_data(128), c("torch", keras_peers)),
  start = dense_workload(iris_data, c(4, 16, 3), "keras-tensorflow", epochs = 20),
  resnet = new_workload("resnet", noise_data(96, 224, 224, 3), "torch", predicts = TRUE),
  mobilenet = new_workload("mobilenet", noise_data(96, 224, 224, 3), "torch", predicts = TRUE),
  product = new_workload(
    "product", noise_data(1024, 1024), c("openblas", "onednn"), 1024, predicts = TRUE, repeats = 100
  )
)
for (width in c(5, 17, 33, 100)) workloads[[paste0("width-", width)]] <- letter_workload(width)
for (rows in c(1, 10, 1000)) {
  workloads[[paste0("batch-", rows)]] <- letter_workload(batch_size = rows)
}
