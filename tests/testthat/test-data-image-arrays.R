test_that("images are resized as in Keras", {
  image <- array_reshape((0:34)^2, c(5, 7, 1))
  wanted <- keras_texts()$resized
  for (method in names(wanted)) {
    expect_close(image_smart_resize(image, c(4, 3), method)[, , 1], as_rows(wanted[[method]]))
  }
  corners <- array(c(0, 2, 30, 32), c(1, 2, 2, 1))
  expect_equal(image_array_resize(corners, 3, 4), array(outer(0:2, 0:3 * 10, `+`), c(1, 3, 4, 1)))
  expect_input_error(image_array_resize(diag(2), 3, 3), "height, width and channels")
})

test_that("an array is scaled or clipped, and saved", {
  x <- array(seq(-1, 1, length.out = 18), c(2, 3, 3))
  image <- image_from_array(x)
  expect_equal(image$size, list(3, 2))
  expect_lte(max(abs(image_to_array(image) - 0:17 * 15)), 1)
  expect_equal(range(image_to_array(image_from_array(300 * x, scale = FALSE))), c(0, 255))
  for (extension in c(".png", ".bmp")) {
    path <- withr::local_tempfile(fileext = extension)
    image_array_save(x, path)
    expect_identical(pixels_of(path), image_to_array(image))
  }
  path <- withr::local_tempfile(fileext = ".jpg")
  image_array_save(img = array(100, c(8, 8, 1)), path, scale = FALSE, quality = 95)
  expect_equal(pixels_of(path), array(100, c(8, 8, 3)))
  expect_input_error(image_array_save(x, tempfile()), "no extension")
})
