# Losses and metrics that read a model's inner tensors, as that of a variational autoencoder does.
# The engine's heads see only outputs, so such a model trains by traced steps.

# A part `reads` the further inputs of its program: each a `node` of the model, and a `port`.
inner_tensor_places <- function(sources, model, what) {
  places <- lapply(sources, function(origin) {
    place <- position_of(origin$node, model$nodes)
    if (is.na(place)) {
      abort_input(
        sprintf("%s uses a tensor that is not within the model.", capitalized(what)),
        "Compute it in the function, from tensors between the model's inputs and outputs."
      )
    }
    list(node = as.double(place), port = origin$port)
  })
  if (length(places) > 0) places
}

reads_inner_tensors <- function(compiled) {
  for (head in compiled$heads) {
    for (part in head_parts(head)) if (!is.null(part$reads)) return(TRUE)
  }
  FALSE
}

# The names of the steps that are traced in place of the usual plans.
traced_steps_of <- function(model, compiled) {
  model$own_steps %||% if (reads_inner_tensors(compiled)) c("train_step", "test_step")
}

# NULL for a stored Model(), which no longer has its code.
step_method <- function(model, name) {
  if (!is.null(model$own_steps)) {
    return(members_of(model)[[name]])
  }
  function(data) step_with_inner_tensors(model, data, name == "train_step")
}

step_with_inner_tensors <- function(model, data, trains) {
  step <- the$trace$step
  trace_all <- graph_tracer(model$inputs, as_tensor_list(data[[1]]), trains)
  step$inner_tensors <- function(part) {
    trace_all(lapply(part$reads, \(read) new_tensor(model$nodes[[read$node]], read$port))) |>
      lapply(with_sample_axis)
  }
  y <- as_tensor_list(data[[2]])
  y_pred <- trace_all(unname(model$outputs))
  weights <- if (length(data) > 2) as_tensor_list(data[[3]])
  loss <- op_sum(compiled_loss(model, y, y_pred, weights))
  if (trains) {
    trained <- weights_field(model, TRUE)
    apply_optimizer(own_optimizer(model), gradients(loss, trained), trained)
  }
  logs <- list(loss = loss)
  for (metric in unlist(step$head_metrics)) {
    logs[[metric$name]] <- observed_result(metric, step, y, y_pred, weights)
  }
  logs
}

observed_result <- function(metric, step, y, y_pred, weights) {
  head <- metric$head
  own <- step$heads[[head]]$metrics[[metric$place]]
  if (is.null(own$config$reads)) {
    observe_metric(metric, y, y_pred, weights)
    return(metric$result())
  }
  predicted <- with_sample_axis(y_pred[[head]])
  values <- part_values(own$config, y[[head]], predicted)
  counts <- row_weights(predicted, if (own$weighted) weights[[head]])
  tracker <- metric_mean(name = own$name)
  observe_metric(tracker, op_broadcast_to(values, sizes_of(counts)), counts)
  tracker$result()
}

# What a loss or a metric in R gives for each row, within a step.
part_values <- function(part, target, predicted) {
  inner <- if (!is.null(part$reads)) {
    read <- the$trace$step$inner_tensors %||% abort_input(
      "A loss that uses a model's inner tensors can't serve a step of your own.",
      "Compute it within the step."
    )
    read(part)
  }
  if (isTRUE(part$flat_targets)) target <- op_expand_dims(target, -1)
  splice_program(part$program, c(list(target, predicted), inner))$outputs[[1]]
}

# keras 2's `model$add_loss()`. A layer adds the mean of `loss`, and nothing reads its output.
add_model_loss <- function(model, loss) {
  check_not_fitting(model)
  if (!is_functional(model) || !is_any_tensor(loss)) {
    abort_input(
      "`add_loss()` takes a tensor of a functional model.",
      "Elsewhere, call `self$add_loss()` in a `Layer()`."
    )
  }
  emitted <- emit_program(list(as_traced(loss)))
  end <- layer_lambda(source_tensors(emitted), function(x) {
    x <- lapply(as_tensor_list(x), with_sample_axis)
    terms <- splice_program(emitted$program, x, weight_tensors(emitted$weights))$outputs[[1]]
    add_traced_loss(op_mean(terms))
    x[[1]]
  })
  graph <- new_functional(model$inputs, list(end), model$name, model$seed)
  layers <- unique(c(model$layers, graph$layers))
  settle_names(layers)
  list2env(list(layers = layers, nodes = unique(c(model$nodes, graph$nodes))), model)
  initialize_weights(leaves_of(model), model$seed)
  invisible()
}
