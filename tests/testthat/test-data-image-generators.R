ramp <- array(rep(1:5, each = 200 * 5), c(200, 5, 5, 1))

changed <- function(..., x = ramp) {
  generator_next(flow_images_from_data(x, NULL, image_data_generator(...), 200, FALSE, seed = 1))
}

expect_spread <- function(values, low, high) {
  testthat::expect_true(all(values >= low - 1e-4, values <= high + 1e-4))
  testthat::expect_gt(diff(range(values)), 0.9 * (high - low))
}

test_that("each change covers its range", {
  expect_identical(changed(), ramp + 0)
  expect_equal(changed(rescale = 0.5), ramp / 2)
  expect_setequal(changed(horizontal_flip = TRUE)[, 1, 1, ], c(1, 5))
  expect_equal(changed(vertical_flip = TRUE, height_shift_range = 0.3), ramp, tolerance = 1e-6)
  expect_spread(changed(width_shift_range = 0.2)[, 3, 3, ], 2, 4)
  expect_spread(changed(width_shift_range = 2)[, 3, 3, ], 1, 5)
  expect_spread(changed(zoom_range = 0.5)[, 3, 4, ], 3.5, 4.5)
  expect_spread(changed(zoom_range = c(1, 2))[, 3, 4, ], 4, 5)
  expect_spread(changed(rotation_range = 30)[, 4, 3, ], 2.5, 3.5)
  expect_spread(changed(shear_range = 30)[, 4, 3, ], 2.5, 3.5)
  expect_spread(changed(brightness_range = c(0.5, 2))[, 1, 2, ], 1, 4)
  expect_spread(changed(channel_shift_range = 3)[, 1, 2, ], 1, 5)
  expect_equal(max(changed(zoom_range = c(9, 9), fill_mode = "constant", cval = 70)), 70)
  expect_close(changed(samplewise_center = TRUE), ramp - 3)
  expect_close(changed(samplewise_std_normalization = TRUE), (ramp - 3) / sqrt(2))
})

test_that("a flow has keras 2's fields, and goes on from batch to batch", {
  flow <- small_flow(local_folder(), shuffle = FALSE)
  expect_identical(flow$class_indices, list(cat = 0L, dog = 1L))
  expect_equal(c(flow$n, flow$samples, flow$batch_size, flow$num_classes), c(10, 10, 4, 2))
  batches <- replicate(4, generator_next(flow), FALSE)
  expect_equal(unlist(lapply(batches, \(batch) batch[[1]][, 1, 1, 1])), c(1:10, 1:4))
  expect_equal(batches[[2]][[2]], diag(2)[c(1, 2, 2, 2), ])
  flow$reset()
  expect_identical(generator_next(flow), batches[[1]])
})

test_that("a validation subset is the start of each class", {
  folder <- local_folder()
  split <- image_data_generator(validation_split = 0.4)
  reds <- function(subset) {
    predict_generator(channel_means(), small_flow(folder, split, subset = subset))
  }
  expect_equal(reds("validation")[, 1], c(1, 2, 6, 7))
  expect_equal(reds("training")[, 1], c(3:5, 8:10))
  expect_input_error(small_flow(folder, subset = "validation"), "`validation_split`")
})

test_that("images can be their own targets, and arrays can have weights", {
  halve <- function() compile(layer_rescaling(keras_model_sequential(), 0.5), loss = "mae")
  flow <- small_flow(local_folder(), class_mode = "input")
  expect_close(evaluate_generator(halve(), flow)$loss, mean(c(5.5, 100, 122.5)) / 2)
  weighted <- flow_images_from_data(ramp, ramp, sample_weight = rep(c(0, 4), 100))
  expect_close(evaluate(halve(), weighted)$loss, 3)
})

test_that("what can't be honoured is refused by name", {
  expect_input_error(image_data_generator(preprocessing_function = 1), "preprocessing_function")
  expect_input_error(image_data_generator(brightness_range = 1), "brightness_range")
  expect_input_error(flow_images_from_data(ramp[, , , 1]), "last axis of length 1")
  expect_file_error(flow_images_from_data(ramp, save_to_dir = tempfile()), "no folder")
  expect_input_error(fit_generator(scalar_model(), ramp), "`generator`")
})

test_that("each prediction draws its changes anew", {
  flow <- flow_images_from_data(ramp, NULL, image_data_generator(horizontal_flip = TRUE), seed = 1)
  model <- layer_flatten(keras_model_sequential())
  expect_false(identical(predict(model, flow), predict(model, flow)))
})

test_that("images that can't be their own targets say why", {
  flow <- small_flow(local_folder(), class_mode = "input")
  model <- compile(
    layer_activation(keras_model_sequential(), "sigmoid"), loss = "binary_crossentropy"
  )
  expect_input_error(fit(model, flow), "rescale = 1 / 255")
})

test_that("targets that are images get a warning if only the inputs move", {
  x <- noise(2, 4, 4, 1)
  flow <- function(y, ...) flow_images_from_data(x, y, image_data_generator(...))
  expect_warning(flow(x, horizontal_flip = TRUE), "not flipped or moved")
  expect_warning(flow(x[, , , 1], width_shift_range = 0.2), "not flipped or moved")
  expect_silent(flow(x, rescale = 0.5, brightness_range = c(0.5, 2), channel_shift_range = 1))
  expect_silent(flow(diag(2), horizontal_flip = TRUE))
})
