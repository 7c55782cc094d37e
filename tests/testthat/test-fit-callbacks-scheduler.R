test_that("a scheduler sets each epoch's rate, counting from 0", {
  model <- scalar_model()
  scheduler <- callback_learning_rate_scheduler(\(epoch, lr) if (epoch == 0) lr else lr * 2)
  expect_equal(
    fit(model, 1, 1, epochs = 2, callbacks = scheduler)$metrics$learning_rate, c(0.1, 0.2)
  )
  expect_close(weight_value(model), 0.2 + 0.32)
  expect_input_error(
    fit(model, 1, 1, callbacks = callback_learning_rate_scheduler(\(epoch) NA)), "schedule"
  )
})
