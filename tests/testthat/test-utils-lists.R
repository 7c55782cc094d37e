test_that("named_list() names what has no name", {
  a <- 1
  expect_identical(named_list(a, b = NULL, a + 1, ), list(a = 1, b = NULL, `a + 1` = 2))
  expect_identical(named_list(!!!list(z = 3), a), list(z = 3, a = 1))
})

test_that("zip_lists() pairs by name or by position", {
  expect_identical(zip_lists(x = 1:2, y = c("a", "b"))[[2]], list(x = 2L, y = "b"))
  expect_identical(
    zip_lists(list(list(a = 1, b = NULL), list(b = 3, a = 4))),
    list(a = list(1, 4), b = list(NULL, 3))
  )
  expect_input_error(zip_lists(1:2, 1:3), "one length")
  expect_input_error(zip_lists(list(a = 1), list(b = 1)), "same names")
})
