test_that("every odd file shows the same image, the right way up", {
  colours <- rbind(c(220, 30, 30), c(30, 200, 30), c(30, 30, 220), c(230, 230, 40))
  for (path in dir(image_fixture("odd"), full.names = TRUE)) {
    # The smaller sizes are decoded at a half and at an eighth.
    for (size in list(NULL, c(16, 24), c(4, 4))) {
      pixels <- pixels_of(path, target_size = size)
      expect_equal(dim(pixels), c(size %||% c(32, 48), 3))
      corners <- matrix(pixels[c(1, nrow(pixels)), c(1, ncol(pixels)), ], 4)[c(1, 3, 2, 4), ]
      expect_lte(max(abs(corners - colours)), 8, label = basename(path))
    }
  }
})

test_that("colours are converted as Pillow does", {
  path <- write_png(array(c(200, 100, 50, 7), c(1, 1, 4)))
  expect_equal(c(pixels_of(path)), c(200, 100, 50))
  expect_equal(c(pixels_of(path, "rgba")), c(200, 100, 50, 7))
  expect_equal(c(pixels_of(path, grayscale = TRUE)), 124)
  expect_equal(c(pixels_of(write_png(matrix(9)), "rgba")), c(9, 9, 9, 255))
  expect_equal(
    pixels_of(image_fixture("odd", "plain.jpg"), "grayscale")[8, 12, ], 87, tolerance = 0.03
  )
})

test_that("images are resized by each filter, and cropped or padded to their shape", {
  path <- write_png(rbind(c(0, 40, 80, 240), c(0, 40, 80, 240)))
  resized <- function(width, ...) c(pixels_of(path, "grayscale", c(1, width), ...))
  expect_equal(resized(2), c(40, 240))
  expect_equal(resized(2, "area"), c(20, 160))
  expect_equal(resized(3, "area"), c(10, 60, 200))
  expect_equal(resized(2, "bilinear"), c(29, 143))
  expect_equal(resized(8, "bilinear"), c(0, 10, 30, 50, 70, 120, 200, 240))
  expect_equal(resized(1, "area", TRUE), 60)
  for (filter in c("bicubic", "lanczos3")) expect_equal(resized(4, filter), c(0, 40, 80, 240))
  batch <- function(size, ...) {
    drop(generator_next(
      image_dataset_from_files(path, NULL, NULL, "grayscale", 1, size, verbose = FALSE, ...)
    ))
  }
  expect_equal(batch(c(1, 2)), c(20, 160))
  expect_equal(batch(c(4, 4), pad_to_aspect_ratio = TRUE)[, 4], c(0, 240, 240, 0))
  expect_equal(batch(c(2, 2), crop_to_aspect_ratio = TRUE)[1, ], c(40, 80))
})

test_that("a broken file is an error with its path and the reason", {
  reasons <- c(
    `cut-short.jpg` = "JPEG.*cut short", `cut-short.png` = "PNG.*cut short", empty.jpg = "is empty",
    `web-page.jpg` = "not JPEG", absent.jpg = "Can't read"
  )
  for (name in names(reasons)) {
    expect_file_error(image_load(image_fixture("broken", name)), name)
    expect_file_error(image_load(image_fixture("broken", name)), reasons[[name]])
  }
  expect_file_error(image_load(tempdir()), "not a file")
})

test_that("damage anywhere gives pixels or a file error, and a cut always gives the error", {
  set.seed(1)
  path <- withr::local_tempfile()
  for (name in c("plain.jpg", "progressive.jpg", "orientation-6.jpg", "palette.png", "plain.bmp")) {
    bytes <- readBin(image_fixture("odd", name), "raw", 1e5)
    for (i in 1:15) {
      writeBin(bytes[seq_len(sample(length(bytes) - 40, 1))], path)
      expect_file_error(image_load(path))
      writeBin(replace(bytes, sample(length(bytes), 3), as.raw(sample(0:255, 3))), path)
      outcome <- tryCatch(image_load(path, target_size = c(3, 3)), minnow_file_error = identity)
      expect_true(inherits(outcome, c("minnow_image", "minnow_file_error")))
    }
  }
})

test_that("a header that claims too many pixels is refused, in every format", {
  path <- withr::local_tempfile()
  expect_refused <- function(name, at, patch, finish = identity) {
    bytes <- readBin(image_fixture("odd", name), "raw", 1e5)
    if (is.raw(at)) at <- grepRaw(at, bytes, fixed = TRUE) + length(at)
    writeBin(finish(replace(bytes, at - 1 + seq_along(patch), as.raw(patch))), path)
    expect_file_error(image_load(path), "claims .* the limit is 134217728")
  }
  expect_refused("plain.jpg", as.raw(c(0xFF, 0xC0, 0, 17, 8)), rep(0xEA, 4))
  expect_refused("palette.png", 17, rep(c(0, 1, 0, 0), 2), function(bytes) {
    replace(bytes, 30:33, as.raw(engine_crc32(0, bytes[13:29]) %/% 256^(3:0) %% 256))
  })
  expect_refused("plain.bmp", 19, rep(c(0, 0, 1, 0), 2))
  expect_refused("gif-named.jpg", 7, rep(0xEA, 4))
  expect_refused("plain.webp", 16, c(utf8ToInt("X"), rep(0x7F, 14)))
  entry <- function(tag) c(tag, 1, 4, 0, 1, 0, 0, 0, 0, 0, 1, 0)
  expect_refused("plain.tif", 1, c(0x49, 0x49, 42, 0, 8, 0, 0, 0, 2, 0, entry(0), entry(1)))
})

test_that("without magick, its formats say what to install", {
  convert <- convert_with_magick
  environment(convert) <- list2env(list(has_package = function(name) FALSE))
  expect_match(convert("a.bmp", "BMP"), "BMP file.*install the magick package")
})

test_that("arguments are checked, and an image prints and plots", {
  path <- image_fixture("odd", "plain.jpg")
  expect_input_error(image_load(path, target_size = 5), "a height and a width")
  expect_input_error(image_load(path, "cmyk"), "`color_mode`")
  expect_input_error(image_load(path, interpolation = "cubist"), "`interpolation`")
  expect_input_error(image_to_array(path), "`img`")
  expect_output(print(image_load(path)), "(32, 48, 3)", fixed = TRUE)
  withr::local_pdf(NULL)
  expect_s3_class(plot(image_load(path, "grayscale")), "minnow_image")
})

test_that("EXIF turns a WebP, and a PNG whose chunk comes after its pixels", {
  path <- withr::local_tempfile()
  png <- read_bytes(image_fixture("odd", "palette.png"))
  webp <- read_bytes(image_fixture("odd", "plain.webp"))
  turned <- function(name) aperm(pixels_of(image_fixture("odd", name))[32:1, , ], c(2, 1, 3))
  for (mark in list(NULL, c(charToRaw("Exif"), raw(2)))) {
    exif <- c(mark, charToRaw("II*"), little_endian(
      c(0, 8, 1, 274, 3, 1, 6, 0), c(1, 4, 2, 2, 2, 4, 4, 4)
    ))
    writeBin(append(png, png_chunk("eXIf", exif), length(png) - 12), path)
    expect_identical(pixels_of(path), turned("palette.png"))
    chunks <- c(
      charToRaw("WEBPVP8X"), little_endian(c(10, 8, 47, 31), c(4, 4, 3, 3)), webp[-(1:12)],
      charToRaw("EXIF"), little_endian(length(exif), 4), exif
    )
    writeBin(c(charToRaw("RIFF"), little_endian(length(chunks), 4), chunks), path)
    expect_identical(pixels_of(path), turned("plain.webp"))
  }
})

test_that("16 bits are kept, in an image and in a data set", {
  values <- c(1, 100, 1000, 1100, 65534, 65535)
  png <- write_deep_png(values)
  tiff <- withr::local_tempfile()
  magick::image_write(magick::image_read(png), tiff, "tiff", depth = 16)
  for (path in c(png, tiff)) {
    expect_equal(c(pixels_of(path, "grayscale")), values / 257)
    expect_equal(pixels_of(path, "rgba")[1, 1, ], c(1, 1, 1, 65535) / 257)
    expect_equal(pixels_of(path, "grayscale", c(1, 3), "area")[2], 1050 / 257)
  }
  plain <- write_png(rbind(1:6))
  images <- file_images(c(png, tiff, plain), color_mode = "grayscale", image_size = c(1, 6))
  flatten <- layer_flatten(keras_model_sequential())
  expect_close(predict(flatten, images), rbind(values / 257, values / 257, 1:6), 1e-7)

  rare <- file_images(
    replace(rep(plain, 200), 2, png), color_mode = "grayscale",
    image_size = c(1, 6)
  )
  expect_warning(predict(flatten, rare, workers = 2), "16 bits, which are rounded")
  expect_no_warning(predict(flatten, rare))
})

test_that("a drawing that vanishes without its transparency gets a warning", {
  ink <- array(0, c(6, 8, 4))
  ink[2:3, , 4] <- 255
  path <- write_png(ink)
  expect_warning(image_load(path), "drawn in its transparency")
  expect_warning(image_load(write_png(ink[, , 3:4]), "grayscale"), "drawn in its transparency")
  expect_warning(predict(channel_means(), file_images(path)), basename(path))
  expect_identical(expect_no_warning(pixels_of(path, "rgba")), ink)
  magick::image_write(magick::image_background(magick::image_read(path), "white"), path, "png")
  expect_equal(expect_no_warning(pixels_of(path))[, , 1], 255 - ink[, , 4])
  ink[2:3, , 1] <- 200
  expect_no_warning(image_load(write_png(ink)))
})
