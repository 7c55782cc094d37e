kernel_from <- function(initializer, inputs = 200, units = 100) {
  model <- layer_dense(keras_model_sequential(inputs), units, kernel_initializer = initializer)
  get_weights(model)[[1]]
}

test_that("random initializers have Keras's spread", {
  set.seed(1)
  deviations <- c(
    glorot_uniform = sqrt(2 / 300), glorot_normal = sqrt(2 / 300), he_uniform = 0.1,
    he_normal = 0.1, lecun_uniform = sqrt(1 / 200), lecun_normal = sqrt(1 / 200),
    random_normal = 0.05, random_uniform = 0.05 / sqrt(3), truncated_normal = 0.05 * 0.8796
  )
  for (name in names(deviations)) expect_close(sd(kernel_from(name)) / deviations[[name]], 1, 0.02)
  expect_close(range(kernel_from(initializer_random_uniform(2, 3))), c(2, 3), 1e-3)
})

test_that("structured initializers are what they say", {
  expect_close(crossprod(kernel_from(initializer_orthogonal(2), 7, 3)), 4 * diag(3))
  expect_identical(kernel_from("identity", 2, 3), diag(1, 2, 3))
  expect_identical(kernel_from(initializer_constant(0.5), 1, 2), matrix(0.5, 1, 2))
  expect_identical(kernel_from(initializer_ones, 1, 1), matrix(1))
  expect_input_error(
    layer_dense(keras_model_sequential(2), 2, bias_initializer = "orthogonal"), "suits kernels"
  )
})

test_that("an initializer's own seed beats the model's", {
  seeded <- function(seed) kernel_from(initializer_he_normal(seed), 2, 2)
  expect_identical(seeded(1), seeded(1))
  expect_false(identical(seeded(1), seeded(2)))
})

test_that("an interrupt stops the making of a large orthogonal matrix", {
  skip_without_sigint()
  flag <- withr::local_tempfile()
  child <- in_new_process(flag = flag, background = TRUE, function(flag) {
    model <- keras_model_sequential(c(2, 2))
    # Minutes of work.
    layer <- layer_simple_rnn(units = 6000)
    tryCatch(interrupt = function(condition) length(model$layers), {
      file.create(flag)
      layer(model)
    })
  })
  withr::defer(child$kill())
  wait_for(function() file.exists(flag), child)
  Sys.sleep(0.2)
  child$interrupt()
  child$wait(30000)
  expect_identical(child$get_result(), 0L)
})
