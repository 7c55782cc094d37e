set.seed(1)

test_that("constraints and the orthogonal regularizer have Keras's values", {
  makers <- replace(c(constraint_makers, regularizer_makers), "max_norm", list(max_norm_constraint))
  for (case in recorded_cases("weights", makers)) {
    expect_equal(case$made(case$arrays[[1]]), case$plain, tolerance = 1e-5, label = case$class)
  }
})

test_that("a constraint holds after each step, however it is given", {
  weight_after <- function(constraint) {
    model <- keras_model_sequential(1) |>
      layer_dense(1, use_bias = FALSE, kernel_constraint = constraint) |>
      compile(optimizer_sgd(0.5), "mse")
    fit(model, 1, -5, epochs = 1)
    weight_value(model)
  }
  expect_close(weight_after(NULL), -5)
  expect_equal(weight_after("non_neg"), 0)
  expect_close(weight_after("UnitNorm"), -1)
  expect_close(weight_after(constraint_maxnorm), -2)
  expect_close(weight_after(constraint_minmaxnorm(rate = 0.5)), -3)
  expect_close(weight_after(\(w) op_clip(w, -0.1, 0.1)), -0.1)
  floored <- Constraint(
    "Floored",
    initialize = function(least) self$least <- least, call = function(w) op_maximum(w, self$least)
  )
  expect_close(weight_after(floored(-1.5)), -1.5)
  expect_output(print(floored(0)), "<Floored constraint>")
})

test_that("axes that include 0 are keras 2's", {
  w <- array(1:12, c(2, 3, 2))
  expect_identical(constraint_unitnorm(0:1)(w), constraint_unitnorm(list(1, 2))(w))
  expect_close(apply(constraint_unitnorm(0:1)(w)^2, 3, sum), c(1, 1))
})

test_that("a constraint prints its kind, and refuses what it can't be", {
  expect_output(print(constraint_maxnorm()), "<MaxNorm constraint>")
  expect_input_error(as_constraint("unit", "kernel_constraint"), "The names are \"non_neg\"")
  expect_input_error(as_constraint(regularizer_orthogonal(), "c"), "`constraint_\\*\\(\\)`")
  expect_input_error(as_regularizer(constraint_nonneg(), "r"), "`regularizer_\\*\\(\\)`")
  expect_input_error(constraint_minmaxnorm(2, 1), "`max_value`")
  expect_input_error(regularizer_orthogonal()(1:3), "2 axes")
})

test_that("a bound with a fraction is cut as in keras3, and the warning's remedy keeps it", {
  expect_warning(cut <- constraint_maxnorm(2.5), "constraint_minmaxnorm(0, 2.5)", fixed = TRUE)
  expect_close(cut(cbind(c(3, 4))), c(1.2, 1.6))
  expect_close(constraint_minmaxnorm(0, 2.5)(cbind(c(3, 4))), c(1.5, 2))
})
