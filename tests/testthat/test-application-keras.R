# tools/keras-check holds the networks' results against Keras's.
undrawn <- function(code) {
  local_binding("initialize_weights", function(...) NULL)
  code
}

test_that("the networks have Keras's numbers of layers and weights", {
  wanted <- list(
    vgg16 = c(23, 138357544), vgg19 = c(26, 143667240), resnet50 = c(177, 25636712),
    inception_v3 = c(313, 23851784), xception = c(134, 22910480), mobilenet = c(91, 4253864),
    mobilenet_v2 = c(156, 3538984), efficientnet_b0 = c(240, 5330571)
  )
  for (name in names(wanted)) {
    state <- state_of(undrawn(get(paste0("application_", name))(weights = NULL)))
    found <- c(length(state$layers), count_values(weight_entries(state)))
    expect_equal(found, wanted[[name]], label = name)
  }
})

test_that("without the top, a network takes any size, or starts from a tensor", {
  base <- function(...) undrawn(application_vgg16(FALSE, NULL, ...))
  ends <- function(model) lapply(c(model$inputs, model$outputs), shape_of)
  expect_equal(ends(base()), list(c(NA, NA, 3), c(NA, NA, 512)))
  pooled <- base(input_shape = list(NULL, 64, 1), pooling = "max")
  expect_equal(ends(pooled), list(c(NA, 64, 1), 512))
  joined <- layer_concatenate(keras_input(c(32, 64, 1)), keras_input(c(32, 64, 2)))
  expect_equal(ends(base(joined)), list(c(32, 64, 1), c(32, 64, 2), c(1, 2, 512)))
  fed <- k_concatenate(list(k_zeros(c(1, 32, 32, 3)), k_placeholder(c(1, 32, 32, 3))), axis = 1)
  expect_equal(ends(base(fed)), list(c(32, 32, 3), c(1, 1, 512)))
  expect_input_error(base(joined, c(32, 32, 3)), "`input_tensor` has")
  expect_input_error(base(input_shape = c(28, 28, 1)), "at least 32")
  expect_input_error(base(pooling = "mean"), "`pooling`")
})

test_that("what ImageNet's weights can't do is refused before any download", {
  local_binding("get_file", function(...) stop("It was fetched."))
  expect_input_error(application_xception(classes = 2), "`classes`")
  expect_input_error(application_resnet50(FALSE, input_shape = c(32, 32, 1)), "3 channels")
  expect_input_error(application_vgg16(input_shape = c(64, 64, 3)), "224")
  expect_input_error(application_mobilenet(alpha = 0.35), "0.25, 0.5")
  expect_input_error(application_mobilenet(depth_multiplier = 2), "`depth_multiplier`")
  expect_file_error(application_vgg16(weights = "ImageNet"), "no file 'ImageNet'")
})

test_that("the published file is chosen by the network's settings", {
  local_binding("get_file", function(origin, file_hash, ...) stop(basename(origin), " ", file_hash))
  expect_error(application_vgg19(FALSE), "^vgg19_weights_tf_dim_ordering_tf_kernels_notop.h5 253f")
  expect_error(application_efficientnet_b2(), "^efficientnetb2.h5 b15c")
  expect_error(application_mobilenet(c(128, 128, 3), 0.5), "^mobilenet_5_0_128_tf.h5")
  expect_error(application_mobilenet(c(128, 160, 3)), "^mobilenet_1_0_224_tf.h5")
  expect_error(application_mobilenet_v2(include_top = FALSE), "kernels_1.0_224_no_top.h5")
  expect_error(application_mobilenet_v2(c(96, 96, 3), 0.35), "kernels_0.35_96.h5")
})

test_that("a network loads its weights, and its parts keep its preprocessing", {
  make <- function(...) application_mobilenet(c(32, 32, 3), 0.25, include_top = FALSE, ...)
  set.seed(1)
  trained <- make(weights = NULL)
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model_weights(trained, path)
  local_binding("get_file", function(...) path)
  base <- make()
  expect_same_weights(base, trained)

  cut <- keras_model(base$inputs, tensors_of(state_of(base)$nodes[[2]]))
  x <- array(sample(0:255, 3072, TRUE), c(1, 32, 32, 3))
  expect_warning(predict(cut, x), "from 0 to 255")
  model <- keras_model_sequential(c(32, 32, 3)) |> cut() |> layer_global_max_pooling_2d()
  wanted <- predict(model, x / 127.5 - 1)
  stored <- withr::local_tempfile(fileext = ".keras")
  save_model(model, stored)
  for (copy in list(model, load_model(save_model(model)), load_model(stored))) {
    expect_identical(application_preprocess_inputs(copy, x), x / 127.5 - 1)
    expect_close(extract_features(copy, write_png(x[1, , , ])), wanted)
  }
  expect_false(grepl("application", rawToChar(read_zip(stored)("config.json"))))
  expect_close(extract_features(model, x), wanted)
  expect_input_error(extract_features(model, x / 127.5 - 1), "negative")
})
