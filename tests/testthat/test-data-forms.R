test_that("images with another range of pixels than in training are pointed out", {
  folder <- local_folder()
  flow <- function(...) small_flow(folder, image_data_generator(...), class_mode = "binary")
  other <- local_folder(each = 2)
  unlink(list.files(other, recursive = TRUE, full.names = TRUE))
  for (class in c("cat", "dog")) write_png(array(99, c(6, 8, 3)), file.path(other, class, "1.png"))
  model <- image_classifier()
  expect_warning(
    fit(model, flow(rescale = 1 / 255), validation_data = small_images(other)),
    "`validation_data` has values from 0 to 255, but in training they were from 0 to 1"
  )
  weights <- withr::local_tempfile(fileext = ".safetensors")
  save_model_weights(model, weights)
  loaded <- load_model_weights(clone_model(model), weights)
  pixels <- generator_next(flow())[[1]]
  for (one in list(model, load_model(save_model(model)), loaded)) {
    expect_warning(predict(one, small_images(other)), "from 0 to 255")
    expect_warning(predict(one, pixels), "from 0 to 255")
    expect_silent(predict(one, pixels / 255))
  }
  expect_warning(evaluate(model, flow(rescale = 1 / 127.5)), "from 0 to 2,")
  expect_warning(evaluate(model, flow(samplewise_std_normalization = TRUE)), "standardized")
  expect_silent(evaluate(model, flow(rescale = 1 / 256)))
  expect_silent(predict(model, flow_images_from_data(pixels / 255)))
  expect_silent(predict(model, pixels * 0))
  expect_warning(fit(model, flow()), "from 0 to 255")
  expect_silent(evaluate(model, flow()))
})

test_that("so are flat rows of pixels, but not a few large counts", {
  set.seed(1)
  x <- matrix(sample(0:255, 4 * 256, TRUE), 4)
  model <- regressor(256)
  expect_warning(fit(model, x / 255, 1:4, validation_data = list(x, 1:4)), "from 0 to 255")
  expect_warning(evaluate(model, x, 1:4), "from 0 to 255")
  expect_silent(evaluate(model, replace(x / 255, 1:8, 100), 1:4))
})

test_that("a trained model within another must get its own range", {
  images <- small_images(local_folder())
  base <- image_classifier()
  fit(base, images)
  around <- function(first) compile(base(first(keras_model_sequential())), "sgd", "mse")
  expect_silent(fit(around(layer_random_flip), images))
  expect_warning(
    fit(around(\(model) layer_rescaling(model, 1 / 255)), images),
    "within this one gets values from 0 to 1"
  )
})

test_that("tokens that are padded unlike those of training are pointed out, unless masked", {
  tokens <- lapply(1:12, function(length) rep(1, length))
  trained <- function(reader, ...) {
    model <- keras_model_sequential() |>
      layer_embedding(2, 2, ...) |>
      reader() |>
      compile("sgd", "mse")
    fit(model, pad_sequences(tokens, 16), matrix(0, 12, 2))
    model
  }
  recurrent <- function(model) layer_gru(model, 2)
  pooled <- trained(layer_global_average_pooling_1d)
  for (length in c(4, 40)) {
    expect_warning(predict(pooled, pad_sequences(tokens[1:4], length)), "padded them to 16")
  }
  expect_silent(predict(pooled, pad_sequences(tokens, 16)))
  expect_silent(predict(pooled, matrix(1, 1, 40)))
  at_end <- pad_sequences(tokens, 16, padding = "post")
  expect_silent(predict(pooled, at_end))
  expect_warning(predict(trained(recurrent), at_end), "padded at the end")
  masked <- trained(recurrent, mask_zero = TRUE)
  expect_silent(predict(masked, at_end))
  expect_silent(predict(masked, pad_sequences(tokens[1:4])))
})

test_that("a pretrained ResNet notices pixels that have been rescaled", {
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model_weights(application_resnet(include_top = FALSE, weights = NULL), path)
  base <- application_resnet(include_top = FALSE, weights = path)
  pixels <- array(0:191, c(1, 8, 8, 3))
  expect_silent(predict(base, pixels))
  expect_warning(predict(base, pixels / 255), "from 0 to 1")
})
