test_that("a search's preprocess gets later data with the columns and levels of its own", {
  by_position <- function(x, y) {
    centre <- colMeans(data.matrix(x))
    function(new) scale(data.matrix(new), centre, centre)
  }
  x <- transform(mtcars[c("wt", "hp")], gears = factor(mtcars$gear, 5:3))
  search <- function(x) {
    grid_search(build_fixed, list(epochs = 5), x, mtcars$mpg, 2, preprocess = by_position)
  }
  found <- search(x)
  others <- list(
    x[3:1], cbind(other = 1, x), transform(x, gears = factor(mtcars$gear)),
    transform(x, gears = as.character(gears))
  )
  for (other in others) expect_equal(expect_silent(predict(found, other)), predict(found, x))
  expect_equal(c(predict(found, droplevels(x[1, ]))), predict(found, x)[1])
  x <- data.matrix(x)
  found <- search(x)
  expect_equal(predict(found, x[, 3:1]), predict(found, x))
})

test_that("parts and single samples follow the template by name, and anything else is left alone", {
  template <- list(a = cbind(p = 1, q = 2)[0, ], b = numeric())
  expect_identical(
    like_template(list(b = 3, a = c(q = 2, p = 1)), template), list(a = c(p = 1, q = 2), b = 3)
  )
  expect_identical(like_template(cbind(q = 1, r = 2), template$a), cbind(q = 1, r = 2))
  expect_identical(like_template(list(1, 2), unname(template)), list(1, 2))
})

test_that("known levels keep their codes, beside new ones or as numbers", {
  template <- data.frame(a = factor(c(8, 4), c(8, 4)))[0, , drop = FALSE]
  codes <- function(a, form = template) c(data.matrix(like_template(data.frame(a), form)))
  expect_warning(found <- codes(c("1", "4", "8", NA)), "the level \"1\"")
  expect_equal(found, c(3, 2, 1, NA))
  expect_equal(expect_silent(codes(c(4, 8))), 2:1)
  expect_warning(codes(c(4, 5)), "is numbers")
  expect_warning(codes(factor(4), data.frame(a = numeric())), "is a factor")
})

test_that("kept predictions use their own fold's statistics, even if those are global", {
  withr::defer(rm("minnow_centre", envir = globalenv()))
  centred <- eval(envir = globalenv(), quote(function(x, y) {
    assign("minnow_centre", colMeans(x), globalenv())
    function(new) scale(new, minnow_centre, FALSE)
  }))
  found <- cross_validate(
    build_fixed, many_x, many_y, 4, epochs = 20, preprocess = centred, keep = "predictions"
  )
  errors <- sapply(found$predictions, function(one) mean((one[[2]] - many_y[one$row])^2))
  expect_close(errors, found$loss)
})
