# The user's own loss. See new_family_record(). The family keeps it as a `model` without weights,
# from `y_true` and `y_pred` to each row's loss, so that a fit holds its trace and no code.

custom_record <- function() {
  error <- function(family, y, w, link) mean(w * run_own_loss(family, y, w, link)$values)
  new_family_record(
    "identity",
    encode = function(y, family, at) numeric_response(y, family, at, columns = NA),
    base = best_constant,
    settle = settle_custom,
    targets = function(family, y, w, offset) cbind(y, offset, deparse.level = 0),
    loss = own_training_loss,
    error = error,
    slopes = function(family, y, w, link) run_own_loss(family, y, w, link)$slopes / nrow(y),
    measures = function(family, y, w, link) c(loss = error(family, y, w, link)),
    spread = function(family, mean) 1
  )
}

settle_custom <- function(family, y, w, offset) {
  family <- list(
    name = "custom", columns = ncol(y), centre = numeric(family$outputs),
    model = own_loss_model(family$loss, ncol(y), family$outputs, any(w != w[1]))
  )
  family$centre <- best_constant(family, y, w, offset)
  family$scale <- own_loss_scale(family, y, w, offset)
  family
}

own_loss_model <- function(loss, columns, outputs, is_weighted) {
  if (!is_own_function(loss, loss_makers)) {
    fields <- as_loss(loss)
    loss <- function(y_true, y_pred) counted_values(fields, y_true, y_pred)
  }
  inputs <- list(keras_input(columns), keras_input(outputs), keras_input(1))
  values <- layer_lambda(inputs[1:2], function(pair) {
    values <- result_tensor(loss(pair[[1]], pair[[2]]), "the loss")
    warn_of_no_gradient(values, pair[[2]])
    kept <- shared_axes(values, pair[[2]])
    if (kept == 0 && is_weighted) {
      abort_input(
        "The loss gives one value for a whole batch, so `weights` can't apply.",
        "Give a value for each row: leave out the `mean()` or the `sum()`."
      )
    }
    row_values(values, pair[[2]], kept, FALSE) + op_zeros_like(pair[[2]][, 1, drop = FALSE])
  })
  keras_model(inputs, list(values, gradients(values * inputs[[3]], inputs[[2]])))
}

own_training_loss <- function(family, has_offset) {
  function(y_true, y_pred) {
    link <- y_pred * family$scale + family$centre
    if (has_offset) link <- link + y_true[, family$columns + 1, drop = FALSE]
    y <- y_true[, seq_len(family$columns), drop = FALSE]
    family$model(list(y, link, op_ones_like(y[, 1, drop = FALSE])))[[1]]
  }
}

# A loss may compare all the rows of a batch, so a batch has a limit.
run_own_loss <- function(family, y, w, link) {
  results <- suppressWarnings(classes = "minnow_warning", predict(
    family$model, list(y, link, matrix(w)),
    batch_size = min(nrow(y), 4096), verbose = 0, device = "CPU"
  ))
  list(values = results[[1]], slopes = results[[2]])
}

# A function from a constant link to the loss on some of the rows.
at_constants <- function(family, y, w, offset) {
  rows <- unique(round(seq(1, nrow(y), length.out = 2048)))
  function(constant) {
    link <- matrix(by_column(constant, length(rows)), length(rows)) + (offset[rows] %||% 0)
    results <- run_own_loss(family, y[rows, , drop = FALSE], w[rows], link)
    list(value = mean(w[rows] * results$values), slopes = results$slopes)
  }
}

# Nothing says what scale `y_pred` is on, so each output tries every order of magnitude.
best_constant <- function(family, y, w, offset) {
  loss_at <- at_constants(family, y, w, offset)
  sizes <- 4^(-5:10)
  grid <- sort(unique(c(0, -sizes, sizes, stats::quantile(y, 0:10 / 10, names = FALSE))))
  best <- family$centre
  outputs <- seq_along(best)
  for (j in rep(outputs, if (length(best) > 1) 3 else 1)) {
    value_at <- function(x) min(loss_at(replace(best, j, x))$value, 1e300, na.rm = TRUE)
    values <- vapply(grid, value_at, 0)
    place <- which.min(values)
    ends <- grid[pmin(pmax(place + c(-1, 1), 1), length(grid))]
    found <- stats::optimize(value_at, ends, tol = 1e-6 * diff(ends))
    found <- if (found$objective < values[place]) found$minimum else grid[place]
    # A loss such as Cox's is the same for every constant, but for rounding.
    if (value_at(found) < value_at(best[j]) - 1e-5 * abs(value_at(found))) best[j] <- found
  }
  if (!is.finite(loss_at(best)$value)) {
    abort_input(
      "The loss is not finite for any constant `y_pred`.",
      "Look for the logarithm of 0, or a division by it. `y_pred` can be any number."
    )
  }
  best
}

# For each output, the step that changes the mean gradient by half of the rows' own. That is the
# standard deviation for squared error, and about 1 for a logit.
own_loss_scale <- function(family, y, w, offset) {
  loss_at <- at_constants(family, y, w, offset)
  vapply(seq_along(family$centre), function(j) {
    unit <- seq_along(family$centre) == j
    slopes_at <- function(step) loss_at(family$centre + step * unit)$slopes[, j]
    size <- sqrt(mean(slopes_at(0)^2))
    powers <- c(short = -64, long = 64)
    while (diff(powers) > 1) {
      step <- 2^mean(powers)
      change <- mean(slopes_at(step)) - mean(slopes_at(-step))
      powers[if (is.finite(change) && change < size) "short" else "long"] <- mean(powers)
    }
    if (any(abs(powers) == 64)) 1 else 2^powers[["long"]]
  }, 0)
}
