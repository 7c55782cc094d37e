test_that("windows end before their targets, as in Keras", {
  series <- (0:19)^2
  for (case in keras_texts()$windows) {
    batch <- generator_next(do.call(timeseries_generator, c(list(series, -series), case$arguments)))
    expect_equal(list(batch[[1]][, , 1], batch[[2]]), list(as_rows(case$x), unlist(case$y)))
  }
  expect_input_error(timeseries_generator(series, series[-1], 3), "`targets` has 19")
  expect_input_error(timeseries_generator(series, series, 3, end_index = 20), "end_index")
})
