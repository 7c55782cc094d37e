test_that("parts are assigned by position, or not at all", {
  c(a, c(., b), d) %<-% list(1, x = list(2, NULL), 4:5)
  expect_identical(list(a, b, d), list(1, NULL, 4:5))
  expect_input_error(c(a, c(b, d)) %<-% list(9, 9), "2 places, but its value has 1 part")
  expect_identical(a, 1)
  expect_input_error(c(a[1]) %<-% list(9), "Can't assign")
  expect_input_error(c(a, ...rest) %<-% list(1, 2), "Can't assign")
})

test_that("a name with a default may lack its part", {
  c(x, y = 0, w = NULL) %<-% list(1, 2)
  expect_identical(list(x, y, w), list(1, 2, NULL))
})

test_that("a dot assigns by position and by name, and skips parts", {
  .[a, .[., b], .., z] <- list(1, list(2, 3), 4, 5, 6)
  .[cars = speed] <- list(dist = 1, speed = 7)
  .[first, ..] <- 8
  expect_identical(list(a, b, z, cars, first), list(1, 3, 6, 7, 8))
  expect_input_error(.[a, b] <- 1:3, "2 places")
  expect_input_error(.[a = absent] <- list(b = 1), "no part named")
})
