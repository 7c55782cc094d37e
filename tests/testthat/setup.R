withr::local_options(
  keras.verbose = 0, warnPartialMatchDollar = TRUE, .local_envir = teardown_env()
)

# With MINNOW_DEVICE=GPU:0, these tests run on that GPU.
test_device <- Sys.getenv("MINNOW_DEVICE", "CPU:0")
withr::local_envvar(MINNOW_DEVICE = test_device, .local_envir = teardown_env())
