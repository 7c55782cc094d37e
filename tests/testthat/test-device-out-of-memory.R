x <- noise(700, 4)
y <- noise(700)

# Its activations take some 8 KiB a row.
broad_model <- function(layer = layer_layer_normalization) {
  set.seed(1)
  keras_model_sequential(4) |>
    layer_dense(400, activation = "tanh", kernel_regularizer = regularizer_l2(0.01)) |>
    layer() |>
    layer_dropout(0.2) |>
    layer_dense(1) |>
    compile(optimizer_sgd(0.0005, momentum = 0.9), "mse", "mae")
}

test_that("a batch that does not fit is split, says so once, and gives the same result", {
  local_settings()
  train <- function(model) fit(model, x, y, batch_size = 512, epochs = 2, validation_split = 0.1)
  whole <- broad_model()
  results <- train(whole)$metrics
  predictions <- predict(whole, x, batch_size = 700)
  set_memory_limit(test_device, "2MB")
  split <- broad_model()
  said <- capture_messages(history <- train(split))
  expect_length(said, 1)
  expect_match(said, "512 rows does not fit")
  expect_close(get_weights(split), get_weights(whole))
  expect_close(history$metrics, results)
  expect_length(capture_messages(in_parts <- predict(split, x, batch_size = 700)), 1)
  expect_close(in_parts, predictions)
  expect_length(capture_messages(train(split)), 1)
})

test_that("with batch normalisation the error names a batch size that works", {
  local_settings()
  set_memory_limit(test_device, "2MB")
  model <- broad_model(layer_batch_normalization)
  before <- copy_model(model)
  error <- expect_error(fit(model, x, y, batch_size = 512), class = "minnow_oom_error")
  fits <- error$batch_size_that_fits
  for (words in c("The limit is 2.0 MiB", "for the weights of", paste(fits, "fits"))) {
    expect_match(conditionMessage(error), words, fixed = TRUE)
  }
  expect_same_weights(model, before)
  expect_silent(fit(model, x, y, batch_size = fits, validation_split = 0.1))
  expect_error(fit(model, x, y, batch_size = fits + 2), class = "minnow_oom_error")
})

test_that("when the weights alone do not fit, no batch size is offered", {
  local_settings()
  set_memory_limit(test_device, "2MB")
  model <- keras_model_sequential(4) |>
    layer_dense(50000) |>
    layer_dense(1) |>
    compile("adam", "mse")
  error <- expect_error(fit(model, x, y), "No batch size fits", class = "minnow_oom_error")
  expect_identical(error$batch_size_that_fits, 0)
  expect_identical(nrow(memory_allocations(test_device)), 0L)
})

test_that("under a limit that the system sets, a batch size is offered only if it fits", {
  skip_on_os(c("windows", "mac"))
  # How much R takes by itself depends on its BLAS.
  idle <- in_new_process(\() grep("^VmSize", readLines("/proc/self/status"), value = TRUE))
  limit <- 750000 + as.integer(gsub("[^0-9]", "", idle))
  sizes <- after_shell(sprintf("ulimit -v %.0f", limit), function() {
    library(minnow)
    set_threads(1)
    offered <- function(model, rows) {
      compile(model, "adam", "mse")
      x <- matrix(1, rows, 1)
      tryCatch(
        fit(model, x, x, batch_size = rows, verbose = 0)$device,
        minnow_oom_error = function(error) error$batch_size_that_fits
      )
    }
    wide <- function(units) layer_dense(keras_model_sequential(1), units)
    normalized <- layer_dense(layer_batch_normalization(wide(1e4)), 1)
    size <- offered(normalized, 2e4)
    list(size, offered(normalized, size), offered(layer_dense(wide(3e7), 1), 32))
  })
  expect_gt(sizes[[1]], 100)
  expect_identical(sizes[2:3], list("CPU:0", 0))
})
