set.seed(1)

engines <- mtcars[c("disp", "hp")]

behind <- function(layer) {
  keras_model_sequential(2) |>
    layer() |>
    layer_dense(1) |>
    compile("adam", "mse")
}

test_that("training without a normalisation's moments is pointed out, and the remedy works", {
  model <- behind(adapt(layer_normalization(), engines))
  expect_silent(fit(model, engines, mtcars$mpg))
  build <- function() compile(clone_model(model), "adam", "mse")
  expect_warning(fit(build(), engines, mtcars$mpg), "has not been adapted")
  expect_warning(cross_validate(build, engines, mtcars$mpg, 2), "has not been adapted")
  expect_warning(fit(behind(layer_normalization()), engines, mtcars$mpg), "has not been adapted")
  clone <- build()
  adapt(clone$layers[[1]], engines)
  expect_silent(fit(clone, engines, mtcars$mpg))
  design <- as.matrix(expand.grid(c(-1, 1), c(-1, 1)))
  expect_silent(fit(behind(adapt(layer_normalization(), design)), design, 1:4))
})

test_that("so is training a clone whose frozen layers have lost their weights", {
  model <- behind(layer_dense(units = 2, trainable = FALSE))
  build <- function() compile(clone_model(model), "adam", "mse")
  expect_warning(fit(build(), engines, mtcars$mpg), "frozen layers")
  expect_silent(fit(set_weights(build(), get_weights(model)), engines, mtcars$mpg))
  thawed <- compile(unfreeze_weights(build()), "adam", "mse")
  expect_silent(fit(thawed, engines, mtcars$mpg))
})

test_that("a model notices that its normalisation has been adapted to other data", {
  layer <- adapt(layer_normalization(), engines)
  model <- behind(layer)
  fit(model, engines, mtcars$mpg)
  weights <- get_weights(model)
  loaded <- load_model(save_model(model))
  before <- predict(model, engines)
  adapt(layer, engines)
  expect_identical(expect_silent(predict(model, engines)), before)
  adapt(layer, engines[1:5, ])
  adapt(loaded$layers[[1]], engines[1:5, ])
  for (one in list(model, loaded)) expect_warning(predict(one, engines), "adapted again")
  fit(loaded, engines, mtcars$mpg)
  expect_silent(predict(loaded, engines))
  expect_identical(expect_silent(predict(set_weights(model, weights), engines)), before)
})
