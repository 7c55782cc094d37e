# Weighs the bags of a table's model, and calibrates their mean, on out-of-fold predictions.

# Gives the `weights`, and a `calibration` for calibrated_eta().
blend_bags <- function(bags, response) {
  base <- response_base(response)
  rows <- spaced_rows(nrow(response$y), 1e5 / length(base))
  if (length(rows) < nrow(response$y)) response <- response_rows(response, rows)
  centred <- lapply(bags, function(bag) bag$oof[rows, , drop = FALSE] - rep(base, each = length(rows)))
  is_tempered <- response$family$name %in% c("binomial", "multinomial")
  count <- length(bags)
  unpack <- function(values) {
    shares <- exp(values[seq_len(count)])
    list(weights = shares / sum(shares), scale = if (is_tempered) exp(values[count + 1]) else 1)
  }
  stacked <- vapply(centred, as.vector, numeric(length(centred[[1]])))
  eta_of <- function(blend) {
    matrix(stacked %*% (blend$weights * blend$scale), length(rows)) + rep(base, each = length(rows))
  }
  start <- numeric(count + 1)
  unit <- max(abs(response_error(response, eta_of(unpack(start)))), 1e-300)
  # A prior for equal weights and no calibration, which the rows outweigh.
  prior <- c(rep(0.25, count), 5) / length(rows)
  objective <- function(values) {
    error <- response_error(response, eta_of(unpack(values))) / unit
    min(error, 1e100, na.rm = TRUE) + sum(prior * values^2)
  }
  gradient <- function(values) {
    blend <- unpack(values)
    slopes <- as.vector(response_slopes(response, eta_of(blend))) / unit
    by_bag <- drop(crossprod(stacked, replace(slopes, !is.finite(slopes), 0))) * blend$scale
    mean <- sum(blend$weights * by_bag)
    c(blend$weights * (by_bag - mean), is_tempered * mean) + 2 * prior * values
  }
  found <- stats::optim(
    start, objective, gradient,
    method = "L-BFGS-B", lower = -20, upper = 20, control = list(factr = 1e10, maxit = 40)
  )
  blend <- unpack(found$par)
  # A bag that hardly counts is not worth its time and space.
  weights <- replace(blend$weights, blend$weights < 0.01, 0)
  list(weights = weights / sum(weights), calibration = list(scale = blend$scale, base = base))
}

# `etas` has one for each weight.
calibrated_eta <- function(etas, weights, calibration) {
  mean <- Reduce(`+`, Map(`*`, etas, weights))
  calibration$scale * mean + (1 - calibration$scale) * rep(calibration$base, each = nrow(mean))
}
