drawn <- function(space, n, seed = 1) {
  set.seed(seed)
  draw_candidates(check_space(space, n, function(...) NULL))
}

test_that("one candidate falls in each equal part of a range, on its own scale", {
  for (seed in 1:3) {
    grid <- drawn(seed = seed, n = 60, list(
      a = range_real(-1, 2), b = range_real(1e-4, 100, log = TRUE), c = range_integer(-1, 4),
      d = c("x", "y", "z"), e = list(NULL, 1:2), f = range_real(7, 7)
    ))
    expect_setequal(floor((grid$a + 1) * 20), 0:59)
    expect_setequal(floor((log10(grid$b) + 4) * 10), 0:59)
    expect_identical(sort(grid$c), rep(-1:4, each = 10))
    expect_identical(sort(grid$d), rep(c("x", "y", "z"), each = 20))
    expect_identical(sort(lengths(grid$e)), rep(c(0L, 2L), each = 30))
    expect_identical(unique(grid$f), 7)
  }
  units <- drawn(list(units = range_integer(1, 100, log = TRUE), a = range_real(0, 1)), 1000)$units
  expect_identical(range(units), c(1L, 100L))
  expect_lt(abs(mean(units <= 10) - log(10.5 / 0.5) / log(100.5 / 0.5)), 0.002)
})

test_that("pairs of settings are covered evenly, by the first candidates too", {
  space <- list(a = range_real(0, 1), b = range_real(0, 1), c = range_real(0, 1))
  grids <- lapply(1:10, drawn, space = space, n = 243)
  for (pair in utils::combn(3, 2, simplify = FALSE)) {
    for (count in c(81, 243)) {
      cells <- sapply(grids, function(grid) table(lapply(grid[1:count, pair], cut, 0:4 / 4)))
      # Independent draws would give a variance as large as the mean.
      expect_lt(stats::var(c(cells)), mean(cells) / 3)
    }
  }
})

test_that("candidates are distinct, and a small space is tried in full", {
  space <- list(a = range_integer(1, 4, log = TRUE), b = factor(c("x", "y", "z")))
  expect_identical(nrow(unique(drawn(space, 10))), 10L)
  expect_setequal(do.call(paste, drawn(space, 50)), outer(1:4, c("x", "y", "z"), paste))
  expect_identical(nrow(drawn(space, 50)), 12L)
  expect_identical(nrow(drawn(space, 1)), 1L)
})

test_that("a random search is the grid search of its candidates, and follows the seed", {
  space <- list(units = range_integer(2, 9), rate = range_real(0.001, 0.1, log = TRUE))
  search <- function(seed, ..., n = 4) {
    set.seed(seed)
    random_search(build_regressor, space, many_x, many_y, n, 3, epochs = 3, ...)
  }
  folder <- withr::local_tempdir()
  first <- search(1, checkpoint = folder)
  expect_identical(first$space, space)
  expect_same_search(first, small_search(grid = unique(first$results[names(space)])))
  expect_false(any(search(2)$results$rate %in% first$results$rate))
  unlink(dir(folder, "^trials", full.names = TRUE))
  expect_same_search(search(2, checkpoint = folder), first)
  expect_file_error(search(1, checkpoint = folder, n = 5), "differs in: grid")
})

test_that("a mistake in a space is named", {
  search <- function(...) random_search(build_regressor, list(...), many_x, many_y)
  expect_input_error(range_real(2, 1), "`upper` must be at least `lower`")
  expect_input_error(range_real(0, 1, log = TRUE), "`lower` must be above 0")
  expect_input_error(range_integer(1, 2.5), "`upper` must be a whole number")
  expect_input_error(search(), "`space` must be a named list")
  expect_input_error(search(range_real(0, 1)), "Each setting of `space` needs a name")
  expect_input_error(search(width = 1:2), "`space` has `width`")
  expect_input_error(search(rate = runif), "space.rate` must be a range")
  expect_input_error(search(batch_size = range_real(8, 64)), "space.batch_size` must be a whole")
  expect_input_error(search(batch_size = range_integer(0, 64)), "from 1 up")
  expect_input_error(small_search(grid = list(rate = range_real(0, 1))), "use `random_search")
  expect_output(print(range_integer(1, 8, TRUE)), "whole numbers from 1 to 8, on a log scale")
})
