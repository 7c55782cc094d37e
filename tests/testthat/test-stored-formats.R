# These files were written by the release that began each format. Never write them again: add files
# for a new format beside them.
stored <- function(name) test_path("fixtures", paste0("format-1-", name))
expected <- readRDS(stored("results.rds"))
data <- branching_data()

# A bias before batch normalisation has no gradient but rounding error, which Adam follows. That
# shifts all rows alike, by an amount that depends on the device.
contrasts_of <- function(prediction) {
  diff(cbind(prediction$size, stats::qlogis(prediction$kind[, 1])))
}

expect_resumes <- function(model) {
  expect_close(predict(model, data$x), expected$prediction)
  testthat::expect_identical(predict(model, data$x, type = "class")$kind, expected$classes)
  testthat::expect_identical(get_history(model)$metrics, expected$history)
  history <- fit(model, data$x, data$y, epochs = 2, batch_size = 5)
  expect_close(history$metrics$loss, expected$later_loss)
  expect_close(contrasts_of(predict(model, data$x)), contrasts_of(expected$later_prediction), 1e-4)
}

test_that("format 1 opens whole from RDS", {
  model <- readRDS(stored("model.rds"))
  expect_identical(model(data$x), predict(model, data$x))
  expect_resumes(model)
})

test_that("format 1 opens whole from a model file", {
  expect_resumes(load_model(stored("model.safetensors")))
})

test_that("format 1 opens from a weights file", {
  model <- load_model_weights(branching_model(), stored("weights.safetensors"))
  expect_same_weights(model, readRDS(stored("model.rds")))
})

test_that("format 1 resumes from a backup", {
  folder <- withr::local_tempdir()
  file.copy(stored("backup.safetensors"), file.path(folder, "backup.safetensors"))
  model <- branching_model()
  callbacks <- list(
    callback_early_stopping("loss", patience = 9, restore_best_weights = TRUE, mode = "max"),
    callback_backup_and_restore(folder)
  )
  history <- fit(model, data$x, data$y, epochs = 4, batch_size = 5, callbacks = callbacks)
  expect_close(history$metrics$loss, c(expected$history$loss, expected$later_loss), 1e-4)
  expect_close(predict(model, data$x), expected$worst_prediction)
})

test_that("a search resumes from a checkpoint of format 1", {
  search <- source(stored("search.R"))$value
  folder <- withr::local_tempdir()
  file.copy(dir(stored("checkpoint"), full.names = TRUE), folder)
  trials <- readRDS(dir(folder, "^trials", full.names = TRUE))
  trials <- trials[order(names(trials))]
  resumed <- search(folder)
  expect_length(dir(folder), 2)
  expect_identical(resumed$results$loss, unname(vapply(trials, `[[`, 0, "scores")))
  expect_same_weights(resumed$models[[4]], trials[[4]]$models)
  # Trials that are missing get the seeds that they had.
  unlink(dir(folder, "^trials", full.names = TRUE))
  expect_close(search(folder)$results$loss, resumed$results$loss)
})

test_that("a .keras file with notes of format 1 opens whole", {
  model <- load_model(test_path("fixtures", "format-1-model.keras"))
  wanted <- load_model(test_path("fixtures", "format-1-model.safetensors"))
  expect_identical(save_model(model), save_model(wanted))
})

test_that("a halving search resumes within a rung from a checkpoint of format 2", {
  newer <- function(name) test_path("fixtures", paste0("format-2-", name))
  search <- source(newer("search.R"))$value
  folder <- withr::local_tempdir()
  file.copy(dir(newer("checkpoint"), full.names = TRUE), folder)
  wanted <- readRDS(newer("results.rds"))
  expect_equal(search(folder)$results, wanted, tolerance = 1e-5)
  # The same candidates are drawn, and their trials get the seeds that they had.
  unlink(dir(folder, "^trials", full.names = TRUE))
  expect_equal(search(folder)$results, wanted, tolerance = 1e-5)
})

test_that("fits from minnow() predict as they did, from RDS and from a model file", {
  table <- source(stored("fit.R"))$value
  fits <- readRDS(stored("fits.rds"))
  wanted <- readRDS(stored("fit-results.rds"))
  expect_named(fits, c("counts", "classes", "own"))
  for (name in names(fits)) {
    for (fit in list(fits[[name]], load_model(stored(sprintf("fit-%s.safetensors", name))))) {
      expect_equal(predict(fit, table), wanted[[name]]$predictions, tolerance = 1e-4)
      expect_equal(summary(fit)$errors, wanted[[name]]$errors, tolerance = 1e-4)
    }
  }
})
