test_that("all settings go in and come out as one value", {
  local_settings()
  config <- session_config(FALSE, "64MB", 0.5, "CPU", "cpu", TRUE, 3)
  former <- set_session(config)
  expect_identical(get_session(), config)
  expect_false(get_memory_growth("CPU"))
  expect_equal(get_memory_limit("CPU") / 2^20, 64)
  expect_identical(get_threads(), 3L)
  expect_output(print(config), "memory_limit +64 MiB")
  expect_identical(set_session(former), config)
  expect_identical(get_session(), former)
  expect_input_error(set_session(list(threads = 1)), "`config` must be")
  expect_input_error(session_config(memory_fraction = 2), "`memory_fraction` must be")
})

test_that("a setter beats a variable, and a bad variable is named", {
  local_settings()
  withr::local_envvar(
    MINNOW_MEMORY_LIMIT = "2GB", MINNOW_ALLOW_GROWTH = "false", MINNOW_VISIBLE_DEVICES = "2,0",
    MINNOW_LOG_DEVICE_PLACEMENT = "1", MINNOW_MEMORY_FRACTION = "1"
  )
  expect_identical(get_session()$visible_devices, c("CPU:0", "GPU:2", "GPU:0"))
  expect_true(get_session()$log_device_placement)
  expect_false(get_memory_growth("CPU"))
  expect_lte(get_memory_limit("CPU"), 2^31)
  set_memory_growth("CPU")
  set_memory_limit("CPU")
  expect_true(get_memory_growth("CPU"))
  expect_identical(as.double(get_memory_limit("CPU")), Inf)
  withr::local_envvar(MINNOW_DEVICE = "abacus")
  expect_input_error(get_session(), "`MINNOW_DEVICE` must be")
})

test_that("a process that is started later has the settings, unless its own variables differ", {
  skip_if_not_installed("callr")
  local_settings()
  config <- session_config(FALSE, c("CPU:0" = "64MB"), 0.5, "CPU", "cpu", TRUE, 3)
  set_session(config)
  in_child <- function(...) callr::r(function() minnow::get_session(), env = c(...))
  config["allow_growth"] <- list(NULL)
  expect_identical(in_child(MINNOW_ALLOW_GROWTH = ""), config)
  expect_equal(in_child(MINNOW_THREADS = "5")$threads, 5)
  set_threads(NULL)
  expect_null(in_child(R_TESTS = "")$threads)
})

test_that("damaged settings from a parent are ignored with a warning", {
  withr::local_envvar(MINNOW_PARENT_SETTINGS = "nonsense")
  expect_warning(expect_length(inherited_settings(), 0), "is damaged")
})
