test_that("a loss is a function that still reads as its fields", {
  loss <- loss_huber(delta = 2, name = "robust")
  fields <- list(delta = 2, kind = "huber", name = "robust", reduction = "sum_over_batch_size")
  # As the first release stored it.
  former <- structure(list2env(fields), class = c("minnow_loss", "minnow_score"))
  for (one in c(loss, unserialize(serialize(loss, NULL)), former)) {
    expect_identical(class(one), class(former))
    expect_identical(list(one$delta, one[["name"]], one$absent), list(2, "robust", NULL))
    expect_identical(as.list(one), fields)
    expect_identical(names(one), names(fields))
    expect_output(print(one), "<robust loss>")
    model <- passing_model(one, c("mae", one))
    expect_equal(evaluate(model, 0, 3), list(loss = 4, mae = 3, robust = 4))
    expect_null(environment(model)$keras2)
    # A search's checkpoint has a mark of this.
    expect_identical(trace_value(list(one, one))$canonical, list(fields, 1L))
  }
  expect_equal(unserialize(serialize(loss, NULL))(0, 3), 4)
  expect_identical(setting_labels(list(loss, loss_hinge(), loss)), c("robust", "hinge", "robust"))
  expect_identical(c(format(I(list(loss, former)))), c("robust", "robust"))
})

test_that("a loss that is called weighs and reduces its values", {
  y <- cbind(c(1, 2, 6))
  with_reduction <- function(reduction, ...) {
    c(loss_mean_absolute_error(reduction = reduction)(y, 0 * y, ...))
  }
  weights <- c(1, 0, 3)
  expect_close(with_reduction("mean", weights), 19 / 3)
  expect_close(with_reduction("sum", cbind(weights)), 19)
  expect_close(with_reduction("mean_with_sample_weight", weights), 19 / 4)
  expect_close(with_reduction("mean_with_sample_weight"), 3)
  expect_close(with_reduction("none", 2), c(2, 4, 12))
  expect_close(with_reduction(NULL), y)
})

test_that("a loss of the user's own class can be called too", {
  cubic <- Loss("Cubic", call = function(y_true, y_pred) op_sum(abs(y_true - y_pred)^3, axis = -1))
  expect_close(cubic(reduction = "sum")(c(1, 2), cbind(c(0, 0)), sample_weight = c(2, 1)), 10)
})

test_that("a loss can be called within another, and leaves out masked steps", {
  inner <- loss_mean_squared_error()
  model <- passing_model(\(y_true, y_pred) inner(y_true, y_pred) + loss_hinge(y_true, y_pred))
  expect_close(evaluate(model, c(0.5, 2), c(1, 1))$loss, (0.25 + 1) / 2 + 0.5 / 2)
  model <- keras_model_sequential(c(3, 1)) |>
    layer_masking() |>
    layer_lambda(\(x) 0 * x + inner(0 * x + 1, x), mask = \(inputs, mask) mask)
  expect_close(c(predict(model, array(c(3, 5, 0), c(1, 3, 1)))), rep(10, 3))
})

test_that("settings that can't be honoured are refused by name", {
  expect_input_error(loss_huber(2), "`y_true` is given without `y_pred`")
  expect_input_error(loss_huber(1, 2, reduction = "sum"), "`reduction` does not apply")
  expect_input_error(passing_model(loss_huber(reduction = "none")), "reduction = \"none\"")
  ignoring <- metric_sparse_categorical_crossentropy(ignore_class = 0)
  expect_input_error(passing_model("mse", metrics = ignoring), "`ignore_class`")
  expect_input_error(loss_circle(ref_labels = 1), "`ref_labels`")
  expect_input_error(loss_dice(axis = 0), "counted from 1")
  expect_input_error(loss_binary_focal_crossentropy(alpha = 2), "`alpha`")
})
