# Chooses the members of a search's ensemble by their out-of-fold predictions.

search_ensemble <- function(search, size, count, device, verbose) {
  pool <- candidate_pool(search, count, device, verbose)
  task <- pool$task
  held_out <- lapply(task$folds, `[[`, "held_out")
  measure <- prediction_measure(pool$models[[1]], task, pool$candidates[1], search$metric)
  values <- Map(averaged_values, pool$predictions, pool$models)
  sign <- if (search$direction == "maximize") -1 else 1
  all_rows <- measure(unlist(held_out))
  # The loss settles ties, which are common in a metric that counts.
  draws <- greedy_draws(values, size, function(mean) all_rows(mean) * c(sign, 1))
  weights <- tabulate(draws, length(values)) / length(draws)
  chosen <- utils::head(order(-weights), sum(weights > 0))

  folds <- split(seq_along(unlist(held_out)), rep(seq_along(held_out), lengths(held_out)))
  by_fold <- function(mean) {
    unlist(Map(function(rows, places) measure(rows)(take_rows(mean, places))[[1]], held_out, folds))
  }
  ensemble <- by_fold(Reduce(add_parts, Map(scale_parts, values[chosen], weights[chosen])))
  summary <- search$summary[match(pool$candidates[chosen], search$summary$candidate), ]
  members <- summary[seq_len(match("loss", names(summary)) - 1)]
  members[[search$metric]] <- vapply(values[chosen], function(own) mean(by_fold(own)), 0)
  names(members)[names(members) == "weight"] <- "param_weight"
  members$weight <- weights[chosen]
  row.names(members) <- NULL
  estimate <- list(mean(ensemble), stats::sd(ensemble) / sqrt(length(ensemble)))
  new_ensemble(
    pool$models[chosen], members, stats::setNames(estimate, c(search$metric, "std_error")),
    like = pool$models[[1]]
  )
}

add_parts <- function(a, b) Map(`+`, a, b)

scale_parts <- function(parts, factor) lapply(parts, `*`, factor)

# Caruana's ensemble selection. Each of `values` is a list of arrays, and `cost(mean)` gives two
# numbers to minimize, the first before the second. Returns the draws up to the best stage.
greedy_draws <- function(values, size, cost) {
  least <- function(costs) order(costs[1, ], costs[2, ])[1]
  draws <- stages <- NULL
  total <- scale_parts(values[[1]], 0)
  for (stage in seq_len(size)) {
    costs <- vapply(values, function(one) {
      cost(scale_parts(add_parts(total, one), 1 / stage))
    }, numeric(2))
    draws[stage] <- least(costs)
    stages <- cbind(stages, costs[, draws[stage]])
    total <- add_parts(total, values[[draws[stage]]])
  }
  draws[seq_len(least(stages))]
}

# The `frames` of a candidate's folds as an array for each output, with probabilities for logits.
averaged_values <- function(frames, model) {
  flat <- do.call(rbind, lapply(frames, function(frame) unname(as.matrix(frame[-1]))))
  shapes <- output_shapes(model, known_shapes(model) %||% fed_shapes(model))
  sizes <- vapply(shapes, prod, 0)
  Map(function(form, shape, end) {
    values <- matrix(flat[, end - rev(seq_len(prod(shape))) + 1], ncol = shape[length(shape)])
    if (identical(form$link, "sigmoid")) values <- stats::plogis(values)
    if (identical(form$link, "softmax")) {
      values <- exp(values - apply(values, 1, max))
      values <- values / rowSums(values)
    }
    array(values, c(nrow(flat), shape))
  }, output_forms(model), shapes, cumsum(sizes))
}

as_logits <- function(values, link) {
  floored_log <- function(p) log(pmax(p, least_probability))
  switch(link %||% "none",
    softmax = floored_log(values), sigmoid = floored_log(values) - floored_log(1 - values), values
  )
}

# `measure(rows)(values)` gives the `metric` and the loss that `model` would have on those rows of
# the search's data, if it predicted these values. So any metric will do, even the user's own.
prediction_measure <- function(model, task, candidate, metric) {
  forms <- output_forms(model)
  judge <- handle_of(pass_through_model(model, forms))
  batch_size <- task$candidates[[candidate]][["batch_size"]] %||% task$options$batch_size
  targets <- with_levels(task$y)
  function(rows) {
    y <- take_rows(targets, rows)
    weights <- take_rows(task$sample_weight, rows)
    function(values) {
      # The search has given the warnings that these targets call for.
      found <- suppressWarnings(classes = "minnow_warning", evaluate(
        judge, Map(as_logits, values, lapply(forms, `[[`, "link")), y,
        sample_weight = weights, batch_size = batch_size, verbose = 0, device = "CPU"
      ))
      c(found[[metric]], found$loss)
    }
  }
}

# It gives its inputs as they are, and has the outputs, classes and heads of `model`.
pass_through_model <- function(model, forms) {
  inputs <- lapply(forms, function(form) new_input(form$shape))
  outputs <- Map(function(input, form, name) {
    output <- layer_lambda(input, identity, name = name)
    declare_activation(output, form$activation)
    output
  }, inputs, forms, output_names(model))
  judge <- new_functional(inputs, outputs, "predictions", seed = 0)
  judge$classes <- model$classes
  judge$compiled <- compiled_like(model)
  judge
}
