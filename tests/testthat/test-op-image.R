set.seed(1)

test_that("images are padded and cropped by any two of three sizes", {
  image <- noise(3, 4, 2)
  padded <- array(0, c(6, 5, 2))
  padded[2:4, 1:4, ] <- image
  expect_close(op_image_pad(image, 1, 0, 2, 1), padded)
  expect_close(op_image_pad(image, 1, NULL, NULL, 1, 6, 5), padded)
  expect_close(op_image_crop(padded, 1, 0, 2, 1), image)
  expect_close(op_image_crop(padded, NULL, 0, 2, NULL, 3, 4), image)
  first <- op_image_pad(aperm(image, c(3, 1, 2)), 1, 0, 2, 1, data_format = "channels_first")
  expect_close(first, aperm(padded, c(3, 1, 2)))
  expect_input_error(op_image_pad(image, 1, 1, 1), "two of `left_padding`")
  expect_input_error(op_image_pad(image, 1, 1, NULL, 1, 3), "negative")
  expect_input_error(op_image_crop(image, 2, 0, 1, 0), "nothing")
})

test_that("patches have their pixels row by row, with the channels last", {
  images <- noise(2, 4, 6, 2)
  patches <- in_lambda(function(x) op_image_extract_patches(x, c(2, 3)), images)
  expect_equal(dim(patches), c(2, 2, 2, 12))
  expect_close(patches[2, 2, 1, ], c(aperm(images[2, 3:4, 1:3, ])))
})

test_that("a transform maps each pixel to its source", {
  images <- noise(2, 3, 3, 3)
  moved <- op_image_affine_transform(
    images, rbind(c(1, 0, 0.5, 0, 1, 1, 0, 0), c(0, 1, 0, 1, 0, 0, 0, 0)),
    fill_value = 9
  )
  expect_close(moved[1, 1:2, 1:2, ], (images[1, 2:3, 1:2, ] + images[1, 2:3, 2:3, ]) / 2)
  expect_close(moved[1, 3, , ], matrix(9, 3, 3))
  expect_close(moved[2, , , ], aperm(images[2, , , ], c(2, 1, 3)))
  expect_input_error(op_image_affine_transform(images, 1:6), "8 numbers")
})

test_that("an image is resized and made grey", {
  image <- noise(4, 2, 3)
  means <- apply(array(image, c(2, 2, 2, 3)), c(2, 4), mean)
  expect_close(op_image_resize(image, c(2, 1)), array(means, c(2, 1, 3)))
  grey <- matrix(image, 8) %*% c(0.2989, 0.587, 0.114)
  expect_close(op_image_rgb_to_grayscale(image), array(grey, c(4, 2, 1)))
})
