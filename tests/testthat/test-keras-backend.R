test_that("Keras's settings are kept, or refused if they would change a result", {
  withr::defer(use_backend())
  use_backend("jax")
  expect_identical(config_backend(), "jax")
  expect_silent(config_set_floatx("float32"))
  expect_input_error(config_set_dtype_policy("mixed_float16"), "float32")
  expect_input_error(config_set_epsilon(1e-3), "`value`")
})

test_that("interactive logging can be turned off", {
  withr::defer(config_enable_interactive_logging())
  withr::local_options(cli.dynamic = TRUE)
  expect_true(on_console())
  config_disable_interactive_logging()
  expect_false(on_console())
})
