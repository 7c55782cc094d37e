set.seed(1)

test_that("results depend neither on the workers nor on the cache, and training resumes exactly", {
  folder <- local_folder(each = 7)
  file.copy(image_fixture("odd", c("plain.jpg", "plain.bmp")), file.path(folder, "dog"))
  images <- small_flow(folder, image_data_generator(rotation_range = 20, horizontal_flip = TRUE))
  wanted <- image_classifier()
  fit(wanted, images, epochs = 4, workers = 0)
  for (workers in c(1, 5)) {
    withr::local_options(minnow.image_cache = if (workers == 1) 0)
    model <- image_classifier()
    fit(model, images, epochs = 2, workers = workers)
    fit(model, unserialize(serialize(images, NULL)), epochs = 2, workers = workers)
    expect_same_weights(model, wanted)
  }
})

test_that("cached images are not read again, and the cache is given back", {
  fit_while_deleting <- function() {
    images <- small_images(local_folder())
    delete <- callback_lambda(on_epoch_end = function(epoch, logs) unlink(images$file_paths))
    fit(image_classifier(), images, epochs = 2, callbacks = delete)
  }
  expect_length(fit_while_deleting()$epochs, 2)
  expect_equal(as.numeric(get_memory_info("CPU")$current), 0)
  withr::local_options(minnow.image_cache = 0)
  expect_file_error(fit_while_deleting(), "png")
})

test_that("more steps than batches cycle, with one message", {
  images <- small_images(local_folder())
  models <- replicate(2, image_classifier())
  said <- capture_messages(fit_generator(models[[1]], images, steps_per_epoch = 6.5, epochs = 2))
  expect_length(grep("is 6, but the data set has 3 batches", said), 1)
  fit(models[[2]], images, epochs = 4)
  expect_same_weights(models[[1]], models[[2]])
})

test_that("a broken file stops a fit, or is skipped with the labels aligned", {
  folder <- local_folder()
  paths <- small_images(folder)$file_paths
  broken <- c(2, 5:8, 10)
  file.copy(image_fixture("broken", "cut-short.png"), paths[broken], overwrite = TRUE)
  expect_file_error(fit(image_classifier(), small_images(folder, shuffle = FALSE)), "02.png")

  images <- small_images(folder, on_error = "skip")
  expect_warning(means <- predict(channel_means(), images), "Skipped 6 files")
  expect_equal(means[, 1], replace(1:10, broken, NA))
  expect_identical(images$skipped$path, paths[broken])
  model <- image_classifier()
  expect_warning(history <- fit(model, images, epochs = 12), "02.png.*cut short")
  expect_equal(history$metrics$accuracy[12], 1)
  expect_warning(classes <- predict(model, images, type = "class"), "Skipped")
  expect_identical(classes, replace(gl(2, 5, labels = c("cat", "dog")), broken, NA))
  expect_identical(nrow(images$skipped), 6L)
})

test_that("a normalisation layer adapts to a data set", {
  layer <- adapt(layer_normalization(), small_images(local_folder()))
  expect_close(get_weights(layer)[[1]], c(5.5, 100, 122.5))
})

test_that("batches in R pass over one that is wholly skipped", {
  images <- small_images(local_folder(each = 2), 1, shuffle = FALSE, on_error = "skip")
  writeLines("torn", images$file_paths[2])
  reds <- suppressWarnings(replicate(4, generator_next(images)[[1]][1]))
  expect_equal(reds, c(1, 3, 4, 1))
  expect_warning(layer <- adapt(layer_normalization(), images), "Skipped")
  expect_close(get_weights(layer)[[1]][1], 8 / 3)
  expect_input_error(images[[1]], "generator_next")
})

test_that("the cache leaves room under a memory limit", {
  local_settings()
  set_memory_limit("CPU", "2MB")
  x <- array(1, c(200, 32, 32, 3))
  model <- compile(layer_dense(channel_means(), 1), loss = "mse")
  look <- callback_lambda(on_epoch_end = function(epoch, logs) predict(model, x[1:8, , , ]))
  flow <- flow_images_from_data(x, 1:200, batch_size = 8)
  expect_length(fit(model, flow, epochs = 2, callbacks = look)$epochs, 2)
})

test_that("predictions end with the files of `steps`, even if a whole batch is skipped", {
  paths <- small_images(local_folder())$file_paths
  for (path in paths[3:4]) writeLines("torn", path)
  images <- file_images(paths, batch_size = 2, on_error = "skip")
  reds <- function(steps) {
    expect_warning(values <- predict(channel_means(), images, steps = steps), "Skipped 2")
    values[, 1]
  }
  expect_equal(reds(2), c(1, 2, NA, NA))
  expect_equal(reds(3), c(1, 2, NA, NA, 5, 6))
  expect_equal(reds(99), c(1, 2, NA, NA, 5:10))
})
