local_device("CPU")

train_large <- function(threads) {
  former <- set_threads(threads)
  on.exit(set_threads(former))
  set.seed(1)
  model <- stateful_model(300, 400)
  fit(model, noise(300, 300), noise(300, 1), batch_size = 128, epochs = 2)
  get_weights(model)
}

test_that("one thread and two give the same bits on a model large enough to be split", {
  expect_identical(train_large(1), train_large(2))
})

test_that("threads work in a forked child after the parent has used them", {
  skip_on_os("windows")
  parent <- train_large(2)
  children <- parallel::mclapply(c(2, 2), train_large, mc.cores = 2)
  expect_identical(children, list(parent, parent))
})

test_that("every instruction set trains to the same weights, to rounding", {
  train <- function(set) {
    withr::local_envvar(MINNOW_SIMD = set)
    set.seed(1)
    model <- compile(stateful_model(37, 45), optimizer_sgd(0.01), "mse")
    fit(model, noise(50, 37), noise(50, 1), epochs = 2)
    get_weights(model)
  }
  for (set in engine_instruction_sets()) expect_close(train(set), train(""))
  expect_error(train("mmx"), "no instruction set \"mmx\"", class = "minnow_device_error")
})

test_that("the number of threads comes from the setter, the variable, or the limits", {
  withr::local_envvar(MINNOW_THREADS = NA, SLURM_CPUS_PER_TASK = "1")
  expect_identical(get_threads(), 1L)
  withr::local_envvar(MINNOW_THREADS = "5")
  expect_identical(get_threads(), 5L)
  former <- set_threads(3)
  expect_identical(get_threads(), 3L)
  set_threads(former)
  withr::local_envvar(MINNOW_THREADS = "many")
  expect_input_error(get_threads(), "`MINNOW_THREADS` must be a whole number")
  expect_input_error(set_threads(0), "`n` must be")
})
