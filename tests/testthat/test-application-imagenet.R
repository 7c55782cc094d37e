test_that("pixels are prepared alike in arrays and in tensors", {
  x <- array(c(255, 0, 51, 102, 0, 204), c(1, 1, 2, 3))
  wanted <- list(
    caffe = c(c(0, 204) - 103.939, c(51, 102) - 116.779, c(255, 0) - 123.68),
    tf = c(1, -1, -0.6, -0.2, -1, 0.6),
    torch = c((1:0 - 0.485) / 0.229, (c(0.2, 0.4) - 0.456) / 0.224, (c(0, 0.8) - 0.406) / 0.225)
  )
  for (mode in names(wanted)) {
    prepare <- function(x) imagenet_preprocess_input(x, mode = mode)
    expect_equal(prepare(x), array(wanted[[mode]], dim(x)))
    expect_equal(prepare(array(x, c(1, 2, 3))), array(wanted[[mode]], c(1, 2, 3)))
    input <- keras_input(c(NA, NA, 3))
    expect_close(predict(keras_model(input, prepare(input)), x), prepare(x))
  }
  expect_equal(c(resnet_preprocess_input(x)), wanted$caffe)
  expect_equal(c(inception_v3_preprocess_input(x)), wanted$tf)
  expect_input_error(imagenet_preprocess_input(noise(1, 3, 2, 2)), "last axis")
  expect_input_error(application_preprocess_inputs(regressor(), x), "no image network")
})

test_that("the likeliest classes are named", {
  path <- withr::local_tempfile()
  index <- lapply(stats::setNames(nm = 999:0), function(i) paste0(c("n", "class"), i))
  jsonlite::write_json(index, path)
  local_binding("get_file", function(...) path)
  preds <- rbind(replace(numeric(1000), c(1, 1000), c(0.3, 0.7)), NA)
  decoded <- application_decode_predictions(regressor(), preds, top = 2)
  expect_identical(decoded[[1]], data.frame(
    class_name = c("n999", "n0"), class_description = c("class999", "class0"), score = c(0.7, 0.3)
  ))
  expect_identical(nrow(decoded[[2]]), 0L)
  expect_input_error(imagenet_decode_predictions(preds[, 1:10]), "1000 classes")
})
