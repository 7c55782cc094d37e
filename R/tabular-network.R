# The network for a table: numbers through learned piecewise-linear embeddings, levels through a
# table of embeddings, a learned scale for each feature, and then dense layers.

# Layer() gives its methods this.
utils::globalVariables("self")

# `steps` is the length of training. `read` has the columns to use of each input, if not all.
tabular_network <- function(task, setting, steps, read = NULL) {
  rows <- length(task$folds)
  setting$lasso <- setting$lasso / rows
  inputs <- lapply(task$inputs, function(input) keras_input(ncol(input)))
  features <- compact(lapply(names(inputs), function(name) {
    columns <- read[[name]] %||% seq_len(ncol(task$inputs[[name]]))
    if (length(columns) == 0) {
      return(NULL)
    }
    x <- inputs[[name]]
    if (length(columns) < shape_of(x)) {
      # One index alone would drop the axis.
      x <- layer_lambda(x, function(x) op_reshape(op_take(x, columns, 2), c(-1, length(columns))))
    }
    sample <- task$inputs[[name]][spaced_rows(rows, 10000), columns, drop = FALSE]
    switch(name,
      numbers = number_features(x, sample, setting),
      flags = scaled_features(x, setting, setting$flag_scale, colMeans(sample)),
      codes = code_features(x, task$code_counts, setting)
    )
  }))
  first <- if (length(features) > 1) layer_concatenate(features) else features[[1]]
  x <- quick_dropout(first, setting$input_dropout)
  for (units in setting$hidden) x <- quick_dropout(hidden_layer(x, units, setting), setting$dropout)
  base <- response_base(task$response)
  eta <- output_layer(x, length(base), setting, name = "eta")
  set_layer_values(eta$node$layer, bias = base)
  if (setting$skip > 0) {
    skipped <- output_layer(first, length(base), setting, setting$skip, use_bias = FALSE)
    eta <- layer_add(list(eta, skipped))
  }
  rates <- setting$rate * rate_shape$rates
  schedule <- new_schedule("table", rates[1], values = rates, steps = steps * rate_shape$at)
  keras_model(unname(inputs), eta) |>
    compile(optimizer_adam(schedule, beta_2 = 0.99), response_loss(task$response))
}

# Adam moves each weight by about the rate, so a layer with more inputs takes a smaller one.
hidden_layer <- function(x, units, setting) {
  size <- 1 / sqrt(shape_of(x))
  x <- layer_dense(
    x, units, setting$activation,
    kernel_initializer = initializer_random_normal(0, size),
    bias_initializer = initializer_random_normal(0, 0.5)
  )
  set_group(x, "kernel", size, setting$decay)
  set_group(x, "bias", 0.1)
}

output_layer <- function(x, units, setting, rate = 1, ...) {
  eta <- layer_dense(x, units, kernel_initializer = "zeros", ...)
  set_layer_values(eta$node$layer, kernel = numeric(shape_of(x) * units))
  set_group(eta, "kernel", rate / sqrt(shape_of(x)), setting$decay)
  set_group(eta, "bias", 0.1)
}

# For a weight of the layer that gave `x`. `decay` is relative to the optimizer's own rate.
set_group <- function(x, weight, rate, decay = 0) {
  layer <- x$node$layer
  layer$config[paste0(weight, c("_rate_multiplier", "_weight_decay"))] <- list(rate, decay / rate)
  x
}

set_layer_values <- function(layer, ...) {
  given <- list_dots(...)
  for (name in names(given)) {
    shape <- layer$weights[[name]]$shape
    table <- dense_table(as.double(given[[name]]), shape[1], shape[-1])
    layer$weights[[name]]$values <- engine_encode(table)
  }
}

# A copy with other random weights. The output starts at the base rate in every one.
redrawn_network <- function(template, seed) {
  model <- model_state(copy_model(handle_of(template)))
  model$seed <- seed
  for (entry in weight_entries(model)) {
    if (entry$learned && entry$layer$name != "eta") entry$layer$weights[[entry$name]]$values <- NULL
  }
  initialize_weights(leaves_of(model), seed)
  model
}

shift_network <- function(model, by) {
  layer <- Find(function(layer) layer$name == "eta", leaves_of(model))
  set_layer_values(layer, bias = engine_decode(layer$weights$bias$values, length(by)) + by)
}

# In training, gives `change(x, u)` for uniform `u`. Each unit takes other digits of one draw for
# the row, since a draw for each would cost as much as the matmuls.
random_layer <- function(x, name, change) {
  strides <- 1000 * (1 + (seq_len(shape_of(x))^2 * golden) %% 1)
  Layer(name, call = function(x, training = FALSE) {
    if (!training) {
      return(x)
    }
    spread <- random_uniform(list(op_shape(x)[[1]], 1)) * op_convert_to_tensor(strides)
    change(x, spread - floor(spread))
  })(x)
}

quick_dropout <- function(x, rate) {
  if (rate == 0) x else random_layer(x, "RowDropout", function(x, u) x * (u >= rate) / (1 - rate))
}

# The scales learn fast, and so select features.
scaled_features <- function(x, setting, start = 1, centres = numeric(shape_of(x))) {
  width <- shape_of(x)
  scaled <- Layer(
    "FeatureScale",
    build = function(input_shape) {
      self$centre <- self$add_weight(width, "zeros", trainable = FALSE, name = "centre")
      self$scale <- self$add_weight(width, initializer_constant(start), name = "scale")
    },
    call = function(x, training = FALSE) {
      # As a regularizer it would count in the loss that stops training.
      if (training && setting$lasso > 0) self$add_loss(setting$lasso * op_sum(abs(self$scale)))
      (x - self$centre) * self$scale
    }
  )(x)
  set_layer_values(scaled$node$layer, centre = centres)
  set_group(scaled, "scale", setting$scale_rate * start, setting$decay)
}

code_features <- function(x, counts, setting) {
  starts <- cumsum(counts) - counts
  layer_lambda(x, function(x) x + op_convert_to_tensor(starts)) |>
    layer_embedding(sum(counts), 8, initializer_random_normal(0, 0.1)) |>
    set_group("embeddings", 0.2, setting$decay) |>
    layer_flatten() |>
    scaled_features(setting)
}

number_features <- function(x, sample, setting) {
  if (setting$noise > 0) {
    x <- random_layer(x, "RowNoise", function(x, u) x + (u - 0.5) * (2 * setting$noise))
  }
  if (setting$bins > 0) x <- layer_concatenate(list(x, binned_features(x, sample, setting)))
  scaled_features(x, setting)
}

# Each bin is a ramp from -1 to 1 between two knots.
binned_features <- function(x, sample, setting) {
  count <- ncol(sample)
  bins <- setting$bins
  start <- initializer_random_normal(setting$rank / bins, 0.05 / sqrt(bins))
  binned <- Layer(
    "NumberEmbedding",
    build = function(input_shape) {
      self$slope <- self$add_weight(c(count, bins, 1), "zeros", trainable = FALSE, name = "slope")
      self$shift <- self$add_weight(c(count, bins, 1), "zeros", trainable = FALSE, name = "shift")
      self$kernel <- self$add_weight(c(count, setting$size, bins), start, name = "kernel")
    },
    # Rows go along the last axis, so that each number's embedding is one matmul.
    call = function(x) {
      ramps <- op_clip(op_expand_dims(op_transpose(x), 2) * self$slope + self$shift, -1, 1)
      op_transpose(op_reshape(op_matmul(self$kernel, ramps), c(count * setting$size, -1)))
    }
  )(x)
  knots <- t(apply(sample, 2, bin_knots, bins))
  low <- knots[, -(bins + 1), drop = FALSE]
  slopes <- 2 / pmax(knots[, -1, drop = FALSE] - low, 1e-5)
  or_zero <- function(values) replace(values, is.na(values), 0)
  set_layer_values(binned$node$layer, slope = or_zero(slopes), shift = or_zero(-1 - low * slopes))
  set_group(binned, "kernel", setting$bin_rate / sqrt(bins), setting$decay)
}

# Quantiles in which a value that repeats counts for less, so that it leaves bins for the others.
# Those that are not needed are NA.
bin_knots <- function(values, bins) {
  runs <- rle(sort(values))
  mass <- cumsum(sqrt(runs$lengths))
  places <- findInterval(seq(mass[1], mass[length(mass)], length.out = bins + 1) + 1e-6, mass)
  if (length(mass) <= bins + 1) places <- seq_along(mass)
  runs$values[unique(places)][seq_len(bins + 1)]
}

# The `count` columns of numbers and flags that follow the response most closely in these `rows`.
screened_columns <- function(task, rows, count) {
  response <- response_rows(task$response, rows)
  slopes <- base_rate_slopes(response)
  strengths <- lapply(task$inputs[names(task$inputs) != "codes"], function(input) {
    x <- input[rows, , drop = FALSE]
    x <- x - rep(colMeans(x), each = length(rows))
    rowSums(crossprod(x, slopes)^2) / pmax(colSums(x^2), 1e-12)
  })
  is_kept <- rank(-unlist(strengths), ties.method = "first") <= count
  lapply(split(unname(is_kept), rep(names(strengths), lengths(strengths))), which)
}
