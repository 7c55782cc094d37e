test_that("test data that is cut from the same shuffle as the validation data is pointed out", {
  slices <- function(rows) tensor_slices_dataset(list(matrix(rows), sin(rows)))
  model <- regressor(1)
  held <- dataset_batch(dataset_shuffle(slices(41:80), 40), 10)
  validation <- dataset_take(held, 2)
  fit(model, dataset_batch(slices(1:40), 10), validation_data = validation, epochs = 1, verbose = 0)
  expect_silent(evaluate(model, validation, verbose = 0))
  expect_warning(evaluate(model, dataset_skip(held, 2), verbose = 0), "validation data are cut")
})

test_that("windows that are split at random are pointed out", {
  series <- sin((1:60)^2)
  windows <- function(...) timeseries_dataset_from_array(series, series[-(1:5)], 5, ...)
  expect_warning(split_dataset(windows(shuffle = TRUE), 0.8), "split at random")
  expect_warning(split_dataset(windows(), 0.8, shuffle = TRUE), "split at random")
  expect_silent(dataset_shuffle(split_dataset(windows(), 0.8)[[1]], 10))
})
