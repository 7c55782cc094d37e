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
