test_that("sizes are read in any usual spelling, with MB as MiB", {
  sizes <- list(
    "512MB", "512 mib", "0.5G", " .5 GiB ", "524288k", "536870912", 2^29, as_bytes(2^29)
  )
  for (size in sizes) expect_identical(check_bytes(size), 2^29)
  for (bad in list("lots", "5 PB", "", "-1GB", NA, -1, c(2^20, 2^21), TRUE)) {
    expect_input_error(check_bytes(bad), "must be a size such as")
  }
  expect_input_error(set_memory_limit("CPU", 512), "Did you mean \"512MB\"")
})

test_that("sizes print readably, and count as plain numbers", {
  sizes <- as_bytes(c(0, 1023, 1536, 2^30, Inf, NA))
  expect_identical(format(sizes), c("0 B", "1023 B", "1.5 KiB", "1 GiB", "Inf", "NA"))
  expect_output(print(data.frame(size = sizes)[3, , drop = FALSE]), "1.5 KiB")
  expect_identical(sizes[4] / sizes[3], 2^30 / 1536)
})

test_that("the remedy for a size that is too small is one that is taken", {
  local_settings()
  expect_input_error(set_memory_limit("CPU", 0.5), "use `fraction`")
  expect_input_error(session_config(memory_limit = 0.5), "use `memory_fraction`")
  for (size in list(0, "0.5MB", "512KB", 2^19)) {
    expect_input_error(set_memory_limit("CPU", size), "Give \"1MB\" or more")
  }
  set_memory_limit("CPU", "1MB")
  expect_equal(as.double(get_memory_limit("CPU")), 2^20)
})
