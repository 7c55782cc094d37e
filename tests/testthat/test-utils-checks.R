set.seed(1)

test_that("another package's argument is told what does its work here", {
  model <- regressor(1)
  for (name in c("data", "newdata", "new_data")) {
    arguments <- stats::setNames(list(model, cars), c("", name))
    expect_input_error(do.call(predict, arguments), "mean `x`")
  }
  expect_input_error(fit(model, dist ~ speed, data = cars), "no formula")
  expect_input_error(minnow_mlp(dist ~ speed, data = cars), "no formula")
  expect_input_error(minnow_mlp(dist ~ speed, cars), "no formula")
  expect_s3_class(fit(model, x = cars["speed"], y = cars$dist), "minnow_history")
  expect_input_error(fit(model, 1, 1, weights = 1), "mean `sample_weight`")
  expect_input_error(minnow_mlp(1, 1, sample_weight = 1), "mean `weights`")
  expect_input_error(fit(model, 1, 1, epoch = 1), "mean `epochs`")
  expect_input_error(predict(model, 1, se = TRUE), "no such argument.*`batch_size`")
  expect_input_error(fit(model, \() list(1, 1), validation_split = 0.2), "`validation_data`")
})

test_that("the remedy for an offset gives what glm() does", {
  x <- c(0, 0, 1, 1)
  y <- c(1, 9, 8, 4)
  exposure <- c(1, 3, 2, 1)
  model <- keras_model_sequential(1) |>
    layer_dense(1, activation = "exponential") |>
    compile(optimizer_sgd(0.05), "poisson")
  expect_input_error(fit(model, x, y, offset = log(exposure)), "`y / exposure`")
  set_weights(model, list(matrix(0), 0))
  fit(model, x, y / exposure, sample_weight = exposure, epochs = 500)
  wanted <- stats::glm(y ~ x, stats::poisson, offset = log(exposure))
  expect_close(rev(get_weights(model)), stats::coef(wanted), 1e-3)
})

test_that("a factor or text for an embedding is told how to become tokens", {
  model <- keras_model_sequential() |> layer_embedding(4, 2) |> layer_flatten() |> layer_dense(1)
  compile(model, "adam", "mse")
  for (x in list(iris$Species, iris["Species"], as.character(iris$Species))) {
    expect_input_error(fit(model, x, iris$Petal.Width), "as.integer")
  }
  expect_silent(fit(model, as.integer(iris$Species), iris$Petal.Width))
})

test_that("the methods of lm() say what to use", {
  expect_input_error(residuals(regressor()), "y - predict")
  expect_input_error(fitted(regressor()), "predict")
  expect_input_error(coef(regressor()), "get_weights")
})
