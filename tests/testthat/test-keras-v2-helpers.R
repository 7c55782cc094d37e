test_that("keras 2's small helpers do what they stand for", {
  expect_equal(normalize(rbind(c(3, 4), 0)), rbind(c(0.6, 0.8), 0), tolerance = 1e-6)
  expect_equal(normalize(rbind(1, 3), axis = 1, order = 1), rbind(0.25, 0.75))
  expect_identical(tuple(list(1, NULL)), tuple(1, NULL))
  expect_identical(keras_array(list(1:2, diag(2), NULL)), list(array(1:2), diag(2), NULL))
  seeded <- function() {
    use_session_with_seed(1, disable_gpu = FALSE)
    keras_model_sequential(2) |> layer_dense(1, "sigmoid")
  }
  model <- seeded()
  expect_identical(predict_proba(model, diag(2)), predict(seeded(), diag(2), verbose = 0))
  expect_warning(predict_proba(layer_rescaling(seeded(), 1, 2), diag(2)), "not probabilities")
  expect_message(use_condaenv("r-keras"), "no Python")
  expect_warning(expect_identical(multi_gpu_model(model, 8), model), "not on 8 GPUs")
})
