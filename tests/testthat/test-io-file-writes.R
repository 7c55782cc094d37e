set.seed(1)

test_that("every write that runs out of room says so, and leaves the former file whole", {
  skip_on_os("windows")
  folder <- withr::local_tempdir()
  limit <- 200 * 512
  # Only the last buffer of each finds no room.
  writeBin(raw(limit + 10), file.path(folder, "served"))
  write_zip(list(a = raw(limit + 10)), file.path(folder, "served.zip"))
  earlier <- c("epoch,loss", rep("0,1", limit / 4 - 10))
  writeLines(earlier, file.path(folder, "log.csv"))
  said <- after_shell(c("trap '' XFSZ", "ulimit -f 200"), folder = folder, function(folder) {
    library(minnow)
    setwd(folder)
    refusal <- function(code) {
      tryCatch(code, minnow_file_error = conditionMessage, minnow_warning = conditionMessage)
    }
    small <- compile(layer_dense(keras_model_sequential(1), 1), "sgd", "mse")
    large <- layer_dense(keras_model_sequential(200), 200)
    savers <- list(a.keras = save_model, a.weights.h5 = save_model_weights, a.st = save_model)
    saves <- vapply(names(savers), function(path) {
      savers[[path]](small, path)
      on.exit(load_model_weights(small, path))
      refusal(savers[[path]](large, path, overwrite = TRUE))
    }, "")
    log <- callback_csv_logger("log.csv", append = TRUE)
    c(
      saves, log = refusal(fit(small, 1, 1, epochs = 9, callbacks = log, verbose = 0)),
      download = refusal(get_file("a", paste0("file://", folder, "/served"), cache_dir = ".")),
      unpack = refusal(get_file(file.path(folder, "served.zip"), "unused", extract = TRUE))
    )
  })
  expect_match(said[c("a.keras", "a.weights.h5", "download", "unpack")], "no room")
  expect_match(said[["a.st"]], "Can't write")
  expect_match(said[["log"]], "Can't add to the log")
  expect_setequal(
    dir(folder, all.files = TRUE, recursive = TRUE),
    c("a.keras", "a.weights.h5", "a.st", "log.csv", "served", "served.zip")
  )
  lines <- expect_no_warning(readLines(file.path(folder, "log.csv")))
  expect_identical(lines[seq_along(earlier)], earlier)
})

test_that("an HDF5 file takes no more than the room that is proved for it", {
  deep <- keras_model_sequential(1)
  for (i in 1:12) layer_dense(deep, 1)
  for (model in list(regressor(), branching_model(), deep)) {
    arrays <- keras_arrays(state_of(model))
    expect_lte(length(hdf5_bytes(arrays)), max_hdf5_bytes(arrays))
  }
})
