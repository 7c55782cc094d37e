set.seed(1)

test_that("a pipeline takes images of any size, and augments anew at each direct call", {
  for (seed in list(NULL, 1)) {
    augment <- layer_pipeline(list(
      layer_resizing(height = 1, width = 1), layer_random_brightness(factor = 0.1, seed = seed)
    ))
    results <- vapply(c(2, 2, 5), function(size) c(augment(array(100, c(1, size, 3, 1)))), 0)
    expect_length(unique(c(results, 100)), 4)
    expect_close(augment(array(100, c(1, 4, 4, 1)), training = FALSE), 100)
  }
  expect_input_error(layer_pipeline(list(1)), "`layers` must be a layer")
})
