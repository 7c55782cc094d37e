# What tools/keras/record_losses.py recorded. Each case has the object `made` from Keras's
# description, its `arrays`, the samples' `weights` and Keras's results.
recorded_cases <- function(section, makers) {
  all <- jsonlite::read_json(testthat::test_path("fixtures", "keras-losses.json"))
  values <- function(stored) if (length(stored$shape) == 0) stored$values[[1]] else as_array(stored)
  lapply(all[[section]], function(case) {
    c(lapply(case[setdiff(names(case), c("object", "arrays"))], values), list(
      class = case$object$class_name, made = from_keras_object(case$object, makers),
      arrays = unname(lapply(all$arrays[unlist(case$arrays)], values)),
      weights = c(values(all$arrays$weights))
    ))
  })
}

# Its predictions are its inputs, so that a loss or a metric sees known values.
passing_model <- function(loss, ...) {
  keras_model_sequential() |> layer_dropout(0) |> compile("sgd", loss, ...)
}

metric_value <- function(metric, y_true, y_pred, loss = "mse", ...) {
  evaluate(passing_model(loss, weighted_metrics = list(metric)), y_pred, y_true, ...)[[2]]
}
