# Serves what `write(folder)` makes as the mirror, with those files' hashes.
from_mirror <- function(write, read) {
  folder <- withr::local_tempdir()
  withr::with_dir(folder, write())
  withr::local_options(minnow.dataset_mirror = local_server(folder))
  expect_file_error(suppressMessages(read()), "right hash")
  local_binding("dataset_hashes", vapply(dir(folder), function(name) {
    path <- file.path(folder, name)
    cli::hash_raw_sha256(
      if (endsWith(name, "ubyte.gz")) gunzipped(path) else readBin(path, "raw", 1e6)
    )
  }, ""))
  result <- suppressMessages(read())
  unlink(dir(folder, full.names = TRUE))
  testthat::expect_identical(read(), result)
  result
}

npy <- function(type, shape, bytes) {
  header <- sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", type, shape)
  c(as.raw(0x93), charToRaw("NUMPY"), as.raw(c(1, 0, nchar(header), 0)), charToRaw(header), bytes)
}

images <- aperm(array(1:12, c(3, 2, 2)))

test_that("MNIST is read from NumPy's arrays", {
  x <- npy("|u1", "2, 2, 3", as.raw(1:12))
  y <- npy("|u1", "2,", as.raw(c(7, 255)))
  members <- list(x_train.npy = x, y_train.npy = y, x_test.npy = x, y_test.npy = y)
  c(c(x_train, y_train), c(x_test, .)) %<-% from_mirror(
    \() write_zip(members, "mnist.npz"), dataset_mnist
  )
  expect_identical(list(x_train, x_test, c(y_train)), list(images, images, c(7L, 255L)))
})

test_that("Fashion-MNIST is read from idx files", {
  write <- function() {
    for (name in grep("ubyte", names(dataset_hashes), value = TRUE)) {
      shape <- if (grepl("images", name)) c(2L, 2L, 3L) else 2L
      connection <- gzfile(name, "wb")
      writeBin(c(2048L + length(shape), shape), connection, endian = "big")
      writeBin(as.raw(seq_len(prod(shape))), connection)
      close(connection)
    }
  }
  expect_identical(from_mirror(write, dataset_fashion_mnist)$test, list(x = images, y = array(1:2)))
})

test_that("CIFAR-10's planes become channels", {
  write <- function() {
    dir.create("cifar-10-batches-bin")
    for (i in 1:6) {
      name <- c(paste0("data_batch_", 1:5), "test_batch")[i]
      pixels <- rep(1:32, 96) + rep(c(0, 100, 200), each = 1024)
      writeBin(as.raw(c(i, pixels)), sprintf("cifar-10-batches-bin/%s.bin", name))
    }
    utils::tar("cifar-10-binary.tar.gz", "cifar-10-batches-bin", "gzip")
    unlink("cifar-10-batches-bin", recursive = TRUE)
  }
  cifar <- from_mirror(write, dataset_cifar10)
  expect_identical(cifar$train$y, matrix(1:5))
  expect_identical(cifar$test$x[1, 9, 4, ], c(4L, 104L, 204L))
})

test_that("Boston's rows are split as NumPy shuffles them", {
  members <- list(
    x.npy = npy("<f8", "10, 1", writeBin(0:9 + 0.5, raw())),
    y.npy = npy("<f8", "10,", writeBin(0:9 + 0, raw()))
  )
  boston <- from_mirror(\() write_zip(members, "boston_housing.npz"), dataset_boston_housing)
  expect_equal(c(boston$train$y, boston$test$y), c(9, 3, 6, 1, 0, 7, 4, 8, 2, 5))
  expect_equal(c(boston$test$x), c(boston$test$y) + 0.5)
})

test_that("CIFAR-100 has two labels for each image", {
  write <- function() {
    dir.create("cifar-100-binary")
    for (name in c("train", "test")) {
      pixels <- rep(c(1, 2, 3), each = 1024)
      writeBin(as.raw(c(19, 99, pixels, 4, 7, pixels)), sprintf("cifar-100-binary/%s.bin", name))
    }
    utils::tar("cifar-100-binary.tar.gz", "cifar-100-binary", "gzip")
    unlink("cifar-100-binary", recursive = TRUE)
  }
  cifar <- from_mirror(write, \() list(dataset_cifar100(), dataset_cifar100("coarse")))
  expect_identical(cbind(cifar[[1]]$train$y, cifar[[2]]$test$y), cbind(c(99L, 7L), c(19L, 4L)))
  expect_identical(cifar[[1]]$test$x[2, 1, 32, ], 1:3)
})

test_that("texts and houses come as in Keras, from the files of Python 2 and 3", {
  files <- normalizePath(dir(test_path("fixtures", "texts"), "npz$", full.names = TRUE))
  cases <- keras_texts()$datasets
  found <- from_mirror(\() file.copy(files, "."), function() {
    lapply(cases, function(case) do.call(paste0("dataset_", case$name), case$arguments))
  })
  for (i in seq_along(cases)) {
    for (k in 1:4) {
      part <- unlist(found[[i]], recursive = FALSE)[[k]]
      wanted <- cases[[i]]$values[[k]]
      if (is.list(part)) {
        expect_identical(part, lapply(wanted, as.integer))
      } else {
        expect_equal(as.matrix(part), as_rows(wanted))
      }
    }
  }
})

test_that("a word index is a list of ranks", {
  write <- function() {
    for (name in c("imdb", "reuters")) {
      cat("{\"the\": 1, \"caf\\u00e9\": 2}", file = paste0(name, "_word_index.json"))
    }
  }
  indexes <- from_mirror(write, \() list(dataset_imdb_word_index(), dataset_reuters_word_index()))
  expect_identical(indexes, rep(list(stats::setNames(list(1L, 2L), c("the", "caf\u00e9"))), 2))
})
