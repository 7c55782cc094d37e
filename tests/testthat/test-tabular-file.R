data <- family_data()

test_that("a stored fit has neither the predictors nor the caller's environment", {
  holds <- function(bytes, value) length(grepRaw(value, bytes, fixed = TRUE)) > 0
  fit_in_function <- function() {
    secret <- "a secret of the caller's"
    loss <- eval(parse(text = "function(y_true, y_pred) (y_true - y_pred)^2", keep.source = TRUE))
    arguments <- list(number ~ a + group, data, loss, effort = "quick", hidden = 8, folds = 2)
    withr::with_seed(1, do.call(minnow, c(arguments, verbose = 0)))
  }
  fit <- fit_in_function()
  for (bytes in list(serialize(fit, NULL, xdr = FALSE), save_model(fit))) {
    expect_true(holds(bytes, writeBin(data$number[1:2], raw())))
    expect_false(holds(bytes, writeBin(data$a[1:2], raw())))
    expect_false(holds(bytes, "secret"))
    expect_false(holds(bytes, "y_true - y_pred"))
  }
  for (loaded in list(unserialize(serialize(fit, NULL)), load_model(save_model(fit)))) {
    expect_identical(predict(loaded, data, "quantile"), predict(fit, data, "quantile"))
    expect_identical(glance(loaded), glance(fit))
  }
})

test_that("a file gives back every value of a fit", {
  names(data)[1] <- "odd `name` \u00e9"
  data$group[1:20] <- NA
  data$day <- as.Date("2020-01-01") + data$time
  limit <- 1 / 3
  formula <- kind ~ . - b - exposure - w + splines::ns(b, 3) + poly(exposure, 2) + I(w > limit * 6)
  data <- data[c(names(data)[1:5], "kind", "day")]
  fit <- linear_fit(formula, data)
  path <- withr::local_tempfile(fileext = ".safetensors")
  expect_identical(save_model(fit, path), fit)
  loaded <- load_model(path)
  expect_identical(predict(loaded, data), predict(fit, data))
  plain <- setdiff(names(fit), "terms")
  expect_identical(unclass(loaded)[plain], unclass(fit)[plain])

  expect_error(save_model(fit, path), "already exists")
  expect_error(save_model(fit, tempfile(fileext = ".keras")), "Keras has no format")
  expect_error(load_model_weights(keras_model_sequential(1) |> layer_dense(1), path), "holds a fit")
})

test_that("a file holds no code, and one that does is refused", {
  halved <- function(x) x / 2
  fit <- linear_fit(number ~ halved(a), data)
  expect_error(save_model(fit), "uses `halved\\(\\)`", class = "minnow_file_error")
  expect_identical(predict(unserialize(serialize(fit, NULL)), data), predict(fit, data))

  fit <- minnow(number ~ abs(a), head(data, 50), hidden = integer(), folds = 2, verbose = 0)
  expect_error(update(load_model(save_model(fit))), "does not keep its `data`")
  contents <- describe_fit(fit)
  contents$description <- rapply(contents$description, how = "replace", function(text) {
    sub("abs(a)", "abs(print(a))", text, fixed = TRUE)
  }, "character")
  expect_error(load_model(write_safetensors(contents, NULL)), "print", class = "minnow_file_error")
  fit$terms$definitions <- list(abs = quote(print))
  expect_error(load_model(save_model(fit)), "holds code", class = "minnow_file_error")
})
