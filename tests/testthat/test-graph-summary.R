set.seed(1)

test_that("models and layers print", {
  model <- freeze_weights(branching_model(), which = "shared")
  expect_snapshot({
    summary(model, expand_nested = TRUE)
    keras_model_sequential(name = "waiting") |> layer_dense(2, name = "only") |> print()
    keras_model_sequential(3, name = "empty")
    get_layer(model, "shared")
    model$outputs$kind
    model$optimizer
    regularizer_l2()
    metric_auc()
    str(list(model))
  })
})
