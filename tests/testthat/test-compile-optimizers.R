test_that("one optimizer serves many models, and each has its own state", {
  optimizer <- optimizer_sgd(0.1, momentum = 0.9)
  first <- scalar_model(optimizer)
  fit(first, 1, 1, epochs = 2)
  second <- scalar_model(optimizer)
  fit(second, 1, 1, epochs = 2)
  expect_close(c(weight_value(first), weight_value(second)), rep(0.2 + 0.18 + 0.16, 2))
})

test_that("bad settings are named", {
  expect_input_error(optimizer_adam(epsilon_ = 1), "`epsilon_`(.|\n)*`epsilon`")
  expect_input_error(optimizer_adam(use_ema = TRUE), "`use_ema`")
  expect_input_error(optimizer_adam(beta_1 = 1), "`beta_1`")
  expect_input_error(optimizer_adam(epsilon = 0), "`epsilon`")
  expect_input_error(optimizer_sgd(NA), "`learning_rate`")
  expect_input_error(optimizer_sgd("fast"), "`learning_rate`")
  expect_input_error(optimizer_sgd(clipnorm = 1, clipvalue = 1), "only one of")
})
