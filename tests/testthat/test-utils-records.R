test_that("a mutable record takes new values, but no new fields", {
  record <- mutable_record(count = 0, handle = NULL)
  same <- record
  record$handle <- "open"
  expect_identical(same$handle, "open")
  expect_error(record$handel <- "open", "cannot add")
})
