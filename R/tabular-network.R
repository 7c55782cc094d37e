# The network for a table: numbers through learned piecewise-linear embeddings, levels through a
# table of embeddings, a learned scale for each feature, and then dense layers.

# `task` has the encoded `inputs`, the `code_counts` and the `response`.
tabular_network <- function(task, setting, steps) {
  inputs <- lapply(task$inputs, function(input) keras_input(ncol(input)))
  sample <- take_rows(task$inputs, spaced_rows(nrow(task$inputs[[1]]), 10000))
  features <- compact(list(
    if (!is.null(inputs$numbers)) number_features(inputs$numbers, sample$numbers, setting),
    if (!is.null(inputs$flags)) flag_features(inputs$flags, sample$flags, setting),
    if (!is.null(inputs$codes)) code_features(inputs$codes, task$code_counts, setting)
  ))
  first <- x <- if (length(features) > 1) layer_concatenate(features) else features[[1]]
  if (setting$input_dropout > 0) x <- quick_dropout(x, setting$input_dropout)
  for (units in setting$hidden) {
    x <- tabular_dense(x, units, setting, setting$activation, gain = setting$gain)
    if (setting$dropout > 0) x <- quick_dropout(x, setting$dropout)
  }
  width <- response_width(task$response)
  eta <- tabular_dense(x, width, setting, gain = 0)
  set_layer_values(eta, kernel = numeric(shape_of(x) * width), bias = response_base(task$response))
  if (setting$skip > 0) eta <- layer_add(list(eta, tabular_dense(first, width, setting, gain = 0, rate = setting$skip)))
  optimizer <- optimizer_adam(tabular_schedule(setting, steps), beta_2 = setting$beta_2)
  compile(keras_model(unname(inputs), eta), optimizer, response_loss(task$response))
}

# A short warm-up, and then a straight descent to 0.
tabular_schedule <- function(setting, steps) {
  shape <- setting$shape
  new_schedule("table", setting$rate, values = setting$rate * shape$values, steps = steps * shape$at)
}

# Adam moves each weight by about the rate, so a wide layer takes a smaller one.
tabular_dense <- function(x, units, setting, activation = NULL, gain = 1, rate = 1) {
  fan_in <- shape_of(x)
  x <- layer_dense(
    x, units, activation, kernel_initializer = initializer_random_normal(0, max(gain, 1e-6) / sqrt(fan_in)),
    bias_initializer = if (gain > 0) initializer_random_normal(0, setting$bias) else "zeros"
  )
  set_group(x, "kernel", rate / sqrt(fan_in), setting$decay)
  set_group(x, "bias", 0.1)
  x
}

# For a weight of the layer that gave `x`. `decay` is relative to the optimizer's own rate.
set_group <- function(x, weight, rate, decay = 0) {
  layer <- x$node$layer
  layer$config[paste0(weight, c("_rate_multiplier", "_weight_decay"))] <- list(rate, decay / rate)
}

# These weights then have no need of their initializer.
set_layer_values <- function(x, ...) {
  layer <- x$node$layer
  given <- list(...)
  for (name in names(given)) {
    shape <- layer$weights[[name]]$shape
    table <- dense_table(as.double(given[[name]]), shape[1], shape[-1])
    layer$weights[[name]]$values <- engine_encode(table)
  }
}

# Each unit's mask comes from other digits of one draw for the row. A draw for each unit would cost
# as much as the matmuls.
quick_dropout <- function(x, rate) {
  strides <- 1000 * (1 + (seq_len(shape_of(x))^2 * golden) %% 1)
  Layer("TabularDropout", call = function(x, training = FALSE) {
    if (!training) {
      return(x)
    }
    spread <- random_uniform(list(op_shape(x)[[1]], 1)) * op_convert_to_tensor(strides)
    x * (spread - floor(spread) >= rate) * (1 / (1 - rate))
  })(x)
}

scaled_features <- function(x, setting, gain = 1, centres = NULL) {
  x <- Layer(
    "FeatureScale",
    build = function(input_shape) {
      if (!is.null(centres)) self$centre <- self$add_weight(input_shape[[2]], "zeros", trainable = FALSE, name = "centre")
      self$scale <- self$add_weight(input_shape[[2]], initializer_constant(gain), name = "scale",
        regularizer = if (setting$l1 > 0) regularizer_l1(setting$l1))
    },
    call = function(x) (if (is.null(centres)) x else x - self$centre) * self$scale
  )(x)
  if (!is.null(centres)) set_layer_values(x, centre = centres)
  set_group(x, "scale", setting$scale_rate * gain, setting$scale_decay * setting$decay)
  x
}

flag_features <- function(x, sample, setting) scaled_features(x, setting, setting$flag_gain, colMeans(sample))

code_features <- function(x, counts, setting) {
  starts <- cumsum(counts) - counts
  x <- layer_lambda(x, function(x) x + op_convert_to_tensor(starts))
  x <- layer_embedding(x, sum(counts), setting$code_size, initializer_random_normal(0, setting$code_init))
  set_group(x, "embeddings", setting$code_rate, setting$decay)
  scaled_features(layer_flatten(x), setting)
}

number_features <- function(x, sample, setting) {
  if (setting$bins == 0) {
    return(scaled_features(x, setting))
  }
  count <- ncol(sample)
  bins <- setting$bins
  size <- setting$size
  wave <- setting$wave > 0
  # Rows go along the last axis, so that each number's embedding is one matmul.
  embedded <- Layer(
    "NumberEmbedding",
    build = function(input_shape) {
      self$slope <- self$add_weight(c(count, bins, 1), initializer_random_normal(0, setting$wave + 1e-9), trainable = wave, name = "slope")
      self$shift <- self$add_weight(c(count, bins, 1), initializer_random_uniform(-pi, pi), trainable = wave, name = "shift")
      self$kernel <- self$add_weight(
        c(count, size, bins), initializer_random_normal(0, setting$bin_init / sqrt(bins)), name = "kernel"
      )
    },
    call = function(x) {
      ramps <- op_expand_dims(op_transpose(x), 2) * self$slope + self$shift
      ramps <- if (wave) cos(ramps) else op_clip(ramps, -1, 1)
      op_transpose(op_reshape(op_matmul(self$kernel, ramps), c(count * size, -1)))
    }
  )(x)
  if (wave) {
    set_group(embedded, "slope", setting$wave_rate)
    set_group(embedded, "shift", setting$wave_rate)
  } else {
    knots <- t(apply(sample, 2, bin_knots, bins))
    low <- knots[, -(bins + 1), drop = FALSE]
    slopes <- 2 / pmax(knots[, -1, drop = FALSE] - low, 1e-5)
    shifts <- -1 - low * slopes
    set_layer_values(embedded, slope = replace(slopes, is.na(slopes), 0), shift = replace(shifts, is.na(shifts), 0))
  }
  set_group(embedded, "kernel", setting$bin_rate / sqrt(bins), setting$decay * setting$bin_decay)
  scaled_features(layer_concatenate(list(x, embedded)), setting)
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
