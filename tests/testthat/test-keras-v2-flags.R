test_that("flags take their defaults, or typed values from the command line", {
  read <- function(...) {
    flags(
      flag_integer("units", 8), flag_numeric("drop_rate", 0.1), flag_boolean("deep", FALSE),
      flag_string("tag", "a"),
      arguments = c(...)
    )
  }
  expect_identical(read(), list(units = 8L, drop_rate = 0.1, deep = FALSE, tag = "a"))
  expect_identical(
    read("--other", "--units", "-3", "--drop-rate=1e-2", "--deep", "true", "--tag=1=2"),
    list(units = -3L, drop_rate = 0.01, deep = TRUE, tag = "1=2")
  )
  expect_input_error(read("--units=many"), "`units` must be a whole number")
  expect_input_error(read("--tag"), "`tag`")
})
