set.seed(1)

test_that("a random crop is any window in training, and the resized middle otherwise", {
  x <- array(1:12, c(1, 3, 4, 1))
  crop <- layer_random_crop(height = 2, width = 3)
  crops <- replicate(24, c(crop(x)))
  expect_setequal(crops[1, ], c(1, 2, 4, 5))
  expect_equal(unique(t(crops) - crops[1, ]), rbind(c(0, 1, 3, 4, 6, 7)))
  resized <- function(...) layer_resizing(x, ..., crop_to_aspect_ratio = TRUE)
  expect_identical(crop(x, training = FALSE), resized(2, 3))
  expect_identical(layer_random_crop(x, 4, 2), resized(4, 2))
})

test_that("open axes give what fixed ones do, for images of any size", {
  bodies <- list(
    \(x) layer_center_crop(x, 3, 3), \(x) layer_resizing(x, 2, 2, antialias = TRUE),
    \(x) layer_resizing(x, 3, 3, pad_to_aspect_ratio = TRUE, fill_value = 1),
    \(x) layer_resizing(x, 3, 3, "nearest", crop_to_aspect_ratio = TRUE)
  )
  for (body in bodies) {
    model <- body(keras_model_sequential(c(NA, NA, 1)))
    for (x in list(noise(1, 2, 7, 1), noise(1, 6, 3, 1))) expect_close(predict(model, x), body(x))
  }
})

test_that("settings that make no sense are refused", {
  expect_input_error(layer_resizing(height = 2), "`width` is missing")
  expect_input_error(layer_resizing(NULL, 2, 2, "area"), "`interpolation`")
  expect_input_error(layer_resizing(NULL, 2, 2, "nearest", TRUE, TRUE), "Only one of")
})
