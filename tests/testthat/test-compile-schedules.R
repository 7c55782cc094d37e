# The loss's slope is -1 while the weight is below the target, so each step moves by its rate.
rates_of <- function(schedule, steps) {
  model <- compile(scalar_model(), optimizer_sgd(schedule), "mae")
  diff(c(0, replicate(steps, {
    fit(model, 1, 1000)
    weight_value(model)
  })))
}

test_that("schedules follow Keras's formulas", {
  step <- 0:6
  wanted <- list(
    list(learning_rate_schedule_exponential_decay(1, 2, 0.5), 0.5^(step / 2)),
    list(learning_rate_schedule_exponential_decay(1, 2, 0.5, TRUE), 0.5^(step %/% 2)),
    list(learning_rate_schedule_inverse_time_decay(1, 2, 3), 1 / (1 + 1.5 * step)),
    list(learning_rate_schedule_piecewise_constant_decay(c(1, 4), 3:1), c(3, 3, 2, 2, 2, 1, 1)),
    list(learning_rate_schedule_polynomial_decay(3, 4, 1, 2), 1 + 2 * pmax(1 - step / 4, 0)^2),
    list(learning_rate_schedule_cosine_decay(2, 4), 1 + cospi(pmin(step / 4, 1))),
    list(
      learning_rate_schedule_cosine_decay(0, 2, 0.5, warmup_target = 2, warmup_steps = 2),
      c(0, 1, 2, 1.5, 1, 1, 1)
    ),
    list(
      learning_rate_schedule_cosine_decay_restarts(2, 2, m_mul = 0.5),
      c(2, 1, (1 + cospi(0:3 / 4)) / 2, 0.5)
    )
  )
  for (case in wanted) expect_close(rates_of(case[[1]], 7), case[[2]])
})

test_that("a scheduled rate can be read but not set, and compile() starts it again", {
  optimizer <- optimizer_sgd(learning_rate_schedule_exponential_decay(0.1, 1, 0.5))
  model <- scalar_model(optimizer)
  fit(model, 1, 1, epochs = 2)
  expect_equal(model$optimizer$learning_rate, 0.025)
  expect_input_error(model$optimizer$learning_rate <- 1, "follows a schedule")
  expect_input_error(
    fit(model, 1, 1, callbacks = callback_reduce_lr_on_plateau("loss")), "schedule"
  )
  expect_equal(compile(model, optimizer, "mse")$optimizer$learning_rate, 0.1)
  expect_input_error(learning_rate_schedule_piecewise_constant_decay(1:2, 1:2), "one more rate")
})

test_that("a schedule is read and changed as the list of its settings", {
  decay <- function(rate) learning_rate_schedule_exponential_decay(0.1, 10, rate)
  fields <- as.list(decay(0.5))
  readers <- list(length, unlist, format, as.character, \(x) x[1:2], \(x) with(x, decay_rate))
  for (schedule in list(decay(0.5), structure(fields, class = class(decay(0.5))))) {
    for (read in readers) expect_identical(read(schedule), read(fields))
    for (set in list(`[<-`, `[[<-`)) expect_identical(set(schedule, "decay_rate", 0.9), decay(0.9))
    schedule$decay_rate <- 0.9
    expect_identical(schedule, decay(0.9))
  }
})
