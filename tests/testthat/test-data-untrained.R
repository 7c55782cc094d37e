test_that("a level that no training row had is pointed out, until the model trains on it", {
  x <- iris[c(2, 5)]
  model <- keras_model_sequential() |>
    layer_dense(1) |>
    compile("adam", "mse")
  fit(model, x[1:100, ], iris[1:100, 1])
  for (again in 1:2) expect_no_warning(predict(model, x[1, ]))
  for (one in list(model, load_model(save_model(model)))) {
    expect_warning(predict(one, x[101, ]), "`Species` of `x` has the level \"virginica\"")
    expect_warning(evaluate(one, x, iris[[1]]), "no training row had")
  }
  expect_no_warning(fit(model, x[101:150, ], iris[101:150, 1]))
  expect_no_warning(predict(model, x))
})

test_that("the levels that count are those of all batches, and of the rows that are trained on", {
  x <- iris[c(2, 5)]
  y <- iris[[1]]
  model <- regressor(4)
  fit(model, batches_of(x, y, 50))
  expect_silent(predict(model, x))
  models <- replicate(3, regressor(4))
  fit(models[[1]], x, y, validation_split = 0.4)
  fit_many(models[2:3], x, y, subsets = list(1:100, 1:101))
  expect_silent(predict(models[[3]], x))
  for (model in models[1:2]) {
    expect_warning(predict(model, batches_of(x, y, 50)), "virginica")
    expect_warning(evaluate(model, batches_of(x, y, 50)), "virginica")
  }
})

test_that("a fold's own predictions may have a level that its training rows lack", {
  x <- data.frame(carb = factor(mtcars$carb))
  # Three of these rows are there twice, which is chance, however the folds fall.
  for (seed in 1:8) {
    set.seed(seed)
    expect_silent(cross_validate(build_fixed, x, mtcars$mpg, keep = "predictions"))
  }
})

test_that("weights bring their untrained levels with them, and take those of others away", {
  x <- iris[c(2, 5)]
  models <- replicate(3, regressor(4))
  fit(models[[1]], x[1:100, ], iris[1:100, 1])
  fit(models[[2]], x, iris[[1]])
  files <- file.path(withr::local_tempdir(), c("some.safetensors", "all.safetensors"))
  Map(save_model_weights, models[1:2], files)
  for (model in models[2:3]) {
    expect_warning(predict(load_model_weights(model, files[1]), x[101, ]), "virginica")
    expect_silent(predict(load_model_weights(model, files[2]), x[101, ]))
  }
})
