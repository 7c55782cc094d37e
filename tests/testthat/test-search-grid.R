test_that("a setting that only fit() could use is pointed out if it goes to the dots", {
  search <- function(grid) small_search(build = \(...) build_fixed(), grid = grid)
  expect_warning(search(list(validation_split = 0.5)), "and not to `fit\\(\\)`")
  expect_silent(search(list(units = 2)))
})
