# The metrics of a traced step: `update_state()` notes what one sees, and those whose `result()` the
# step returns become instructions.

# For each head, an object for each of its metrics.
head_metric_objects <- function(compiled) {
  lapply(seq_along(compiled$heads), function(i) {
    lapply(seq_along(compiled$heads[[i]]$metrics), function(j) {
      name <- compiled$heads[[i]]$metrics[[j]]$name
      sealed(
        c("minnow_metric", "minnow_score"),
        list(kind = "compiled", name = name, head = i, place = j)
      )
    })
  })
}

step_metrics <- function(model) {
  members <- members_of(model)
  fields <- mget(sort(names(members), method = "radix"), members)
  fields <- c(fields, unlist(Filter(is_bare_list, fields), recursive = FALSE))
  own <- unname(Filter(function(x) inherits(x, "minnow_metric"), fields))
  step <- the$trace$step
  has_tracker <- "loss" %in% vapply(own, function(metric) metric$name, "")
  c(if (!is.null(step) && !has_tracker) list(step$loss_tracker), unlist(step$head_metrics), own)
}

is_tracker <- function(metric) metric$kind %in% c("mean", "sum")

observe_metric <- function(metric, ...) {
  step <- current_step("update_state()")
  given <- if (is_tracker(metric)) tracked_values(...) else compared_values(...)
  step$observations <- c(step$observations, list(c(list(metric = metric), given)))
  invisible()
}

# As a column of rows.
tracked_values <- function(values, sample_weight = NULL) {
  values <- op_stop_gradient(values)
  weights <- if (!is.null(sample_weight)) {
    sample_weight <- as_traced(sample_weight, "sample_weight")
    while (
      rank_of(sample_weight) < rank_of(values)
    ) sample_weight <- op_expand_dims(sample_weight, -1)
    op_reshape(op_broadcast_to(sample_weight, sizes_of(values)), c(-1, 1))
  }
  list(y_pred = op_reshape(values, c(-1, 1)), weights = weights)
}

compared_values <- function(y_true, y_pred, sample_weight = NULL) {
  list(
    y_true = all_traced(y_true, "y_true"), y_pred = all_traced(y_pred, "y_pred"),
    weights = all_traced(sample_weight, "sample_weight")
  )
}

compiled_metrics <- function(model, y, y_pred, weights) {
  step <- current_step("compute_metrics()")
  given <- lapply(list(y, y_pred, weights), in_order_of, names(model$outputs))
  for (metric in unlist(step$head_metrics)) do.call(observe_metric, c(list(metric), given))
  is_seen <- function(metric) !is.na(position_of(metric, lapply(step$observations, `[[`, "metric")))
  metrics <- Filter(
    is_seen, unique(c(list(step$loss_tracker), custom_field(model, "metrics")[[1]]))
  )
  stats::setNames(
    lapply(metrics, function(metric) metric$result()),
    vapply(metrics, function(metric) metric$name, "")
  )
}

# Records the updates of one of the logs, and returns what the engine must know of it.
logged_metric <- function(log, name, index) {
  step <- the$trace$step
  observations <- if (inherits(log, "minnow_metric_result")) {
    Filter(function(seen) identical(seen$metric, log$metric), step$observations)
  } else {
    # Each batch counts once for each of its rows.
    values <- op_mean(result_tensor(log, sprintf("the value `%s`", name)))
    list(
      c(
        list(metric = metric_mean()),
        tracked_values(values, size_of(traced_inputs(list(batch_form(1)))[[1]], 1))
      )
    )
  }
  if (length(observations) == 0 && identical(log$metric, step$loss_tracker) &&
    !is.null(step$compiled_loss)) {
    # Keras's guide leaves this metric to `compute_loss()`.
    return(logged_metric(step$compiled_loss, name, index))
  }
  if (length(observations) == 0) {
    abort_input(
      sprintf("The metric `%s` is returned, but never updated.", name), "Call its `update_state()`."
    )
  }
  settled <- lapply(observations, settled_observation, step)
  for (seen in settled) {
    is_traced <- !is.null(seen$config$program)
    inputs <- compact(list(seen$y_pred, seen$y_true %||% seen$y_pred, seen$weights))
    add_effect(list(op = "update_metric", index = index, any_target = is_traced), inputs)
  }
  if (length(unique(lapply(settled, `[`, c("config", "columns", "sparse")))) > 1) {
    abort_input(sprintf("The metric `%s` is updated with tensors of different shapes.", name))
  }
  c(list(name = name), settled[[1]][c("config", "columns", "sparse")])
}

seen_of_output <- function(seen, output, is_weighted) {
  for (part in c("y_true", "y_pred", "weights")) {
    if (is_bare_list(seen[[part]])) seen[[part]] <- seen[[part]][[output]]
  }
  if (!is_weighted) seen$weights <- NULL
  seen
}

# Adds the metric's `config` for these tensors, their `columns`, and whether targets are `sparse`.
settled_observation <- function(seen, step) {
  fields <- fields_in(seen$metric)
  if (is_tracker(fields)) {
    return(c(seen, list(config = fields, columns = 1, sparse = FALSE)))
  }
  config <- fields
  if (fields$kind == "compiled") {
    metric <- step$heads[[fields$head]]$metrics[[fields$place]]
    config <- metric$config
    seen <- seen_of_output(seen, fields$head, metric$weighted)
  }
  seen$y_pred <- with_sample_axis(seen$y_pred)
  output <- static_shape(seen$y_pred)[-1]
  is_flat <- rank_of(seen$y_true) < rank_of(seen$y_pred)
  if (is_flat) seen$y_true <- op_expand_dims(seen$y_true, -1)
  form <- new_target_form(
    static_shape(seen$y_true)[-1], is_flat && !identical(output[length(output)], 1)
  )
  fn <- if (is.null(config$program)) parts_in(config$definition)$fn %||% formula_of(config)
  if (!is.null(fn)) {
    what <- sprintf("the metric '%s'", config$name)
    config <- traced_part(config[names(config) != "definition"], fn, output, form, what, FALSE)
  }
  if (!is.null(seen$weights) || value_of(seen$y_pred)$form$masked) {
    seen$weights <- row_weights(seen$y_pred, seen$weights)
  }
  sparse <- identical(form$shape, class_number_form(output)$shape) && !identical(form$shape, output)
  if (is.null(config$program) && !sparse && !identical(form$shape, output)) {
    abort_input(
      sprintf(
        "The metric '%s' needs targets of the prediction's shape, or class numbers.", config$name
      )
    )
  }
  c(seen, list(config = config, columns = output[length(output)], sparse = sparse))
}
