test_that("device_matmul() multiplies", {
  a <- noise(7, 33)
  b <- matrix(1:66, 33)
  expect_equal(device_matmul(a, b), a %*% b, tolerance = 1e-5)
  expect_input_error(device_matmul(a, a), "33 columns, but `b` has 7 rows")
  expect_input_error(device_matmul(1:3, b), "`a` must be a matrix")
  expect_input_error(device_matmul(a, replace(b, 2, NA)), "`b` has NA")
})

test_that("verify_device() reaches every operation, and leaves the session alone", {
  set.seed(1)
  seed <- .Random.seed
  report <- verify_device(test_device)
  expect_named(report, c("operation", "error", "ok"))
  expect_identical(report$operation[!report$ok], character())
  expect_true(all(c("mat_mul", "dropout", "update") %in% report$operation))
  expect_true(all(c("elementwise: log1p", "reduce: argmax") %in% report$operation))
  expect_identical(.Random.seed, seed)
})
