# Debian has no parsnip, so `tools/portability current` runs these.
spec_of <- function(mode, ...) parsnip::set_engine(parsnip::mlp(mode, ...), "minnow")

test_that("the engine is there whichever package is loaded first", {
  for (packages in list(c("minnow", "parsnip"), c("parsnip", "minnow"))) {
    engines <- callr::r(args = list(packages), function(packages) {
      lapply(packages, loadNamespace)
      parsnip::show_engines("mlp")
    })
    expect_setequal(engines$mode[engines$engine == "minnow"], c("regression", "classification"))
  }
})

test_that("a regression is that of minnow_mlp(), with every argument passed on", {
  settings <- list(
    hidden_units = 5, penalty = 0.01, epochs = 7, activation = "tanh", learn_rate = 0.1
  )
  spec <- do.call(parsnip::mlp, c("regression", settings)) |>
    parsnip::set_engine("minnow", batch_size = 8)
  weights <- rep(1:2, 16)
  set.seed(1)
  fitted <- fit(spec, mpg ~ ., mtcars, case_weights = parsnip::importance_weights(weights))
  set.seed(1)
  direct <- do.call(
    minnow_mlp, c(list(mtcars[-1], mtcars$mpg, weights = weights, batch_size = 8), settings)
  )
  expect_identical(predict(fitted, mtcars)$.pred, c(predict(direct, mtcars)))
  expect_identical(nrow(predict(fitted, mtcars[1, ])), 1L)
  both <- fit(spec, cbind(mpg, hp) ~ wt, mtcars)
  expect_named(predict(both, mtcars), c(".pred_mpg", ".pred_hp"))
})

test_that("a classifier gives classes and probabilities, also after it is stored", {
  set.seed(1)
  flowers <- transform(iris, wide = factor(Sepal.Width > 3))
  fitted <- unserialize(serialize(fit(spec_of("classification"), Species ~ ., flowers), NULL))
  expect_gt(mean(predict(fitted, flowers)$.pred_class == flowers$Species), 0.95)
  probabilities <- predict(fitted, flowers[1, ], type = "prob")
  expect_named(probabilities, paste0(".pred_", levels(iris$Species)))
  expect_equal(sum(probabilities), 1, tolerance = 1e-12)
  two <- parsnip::fit_xy(spec_of("classification"), flowers[1:4], flowers$wide)
  expect_named(predict(two, flowers, type = "prob"), c(".pred_FALSE", ".pred_TRUE"))
})

test_that("tune_grid() gives the same on parallel workers as here", {
  spec <- spec_of(
    "classification",
    hidden_units = tune::tune(), activation = tune::tune(), learn_rate = tune::tune(), epochs = 20
  )
  tuned_on <- function(...) {
    former <- future::plan(...)
    on.exit(future::plan(former))
    set.seed(1)
    results <- tune::tune_grid(spec, Species ~ ., rsample::vfold_cv(iris, 3), grid = 5)
    expect_identical(nrow(tune::collect_notes(results)), 0L)
    tune::collect_metrics(results)
  }
  here <- tuned_on("sequential")
  expect_gt(max(here$mean[here$.metric == "accuracy"]), 0.9)
  expect_identical(tuned_on("multisession", workers = 2), here)
})

auto_spec <- function(mode, ...) {
  parsnip::set_engine(parsnip::auto_ml(mode), "minnow", effort = "quick", hidden = 8, ...)
}

test_that("auto_ml() is minnow(), with missing values, weights and intervals", {
  counts <- rep(1:3, 51)
  set.seed(1)
  fitted <- fit(
    auto_spec("regression"), Temp ~ ., airquality,
    case_weights = parsnip::frequency_weights(counts)
  )
  set.seed(1)
  direct <- minnow(Temp ~ ., airquality, weights = counts, effort = "quick", hidden = 8)
  expect_identical(fitted$fit$call$effort, "quick")
  expect_identical(predict(fitted, airquality)$.pred, predict(direct, airquality))
  expect_identical(
    predict(fitted, airquality[5, ], type = "pred_int", level = 0.8)$.pred_upper,
    predict(direct, airquality[5, ], interval = "prediction", level = 0.8)[[1, "upr"]]
  )
  expect_identical(nobs(parsnip::fit_xy(
    auto_spec("regression", family = "poisson"), airquality[-4], airquality$Temp
  )$fit), 153L)
})

test_that("auto_ml() classifies, also in a workflow", {
  set.seed(1)
  fitted <- fit(workflows::workflow(Species ~ ., auto_spec("classification")), iris)
  expect_gt(mean(predict(fitted, iris)$.pred_class == iris$Species), 0.8)
  probabilities <- predict(fitted, iris[1, ], type = "prob")
  expect_named(probabilities, paste0(".pred_", levels(iris$Species)))
  expect_equal(sum(probabilities), 1)
})
