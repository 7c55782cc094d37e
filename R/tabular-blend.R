# Weighs the bags of a table's model, and calibrates their mean, on out-of-fold predictions.

# `scale` stretches the weighted mean about the `base` rate. `oof` is the result's out-of-fold eta.
new_blend <- function(weights, scale, base) {
  list(weights = weights, calibration = list(scale = scale, base = base), oof = NULL)
}

# With small folds the weights could fit noise, so each fold is judged by those of the others.
blend_bags <- function(oofs, response, folds, are_small) {
  blend_of <- function(rows) fit_blend(take_rows(oofs, rows), response_rows(response, rows))
  eta_of <- function(blend, oofs) calibrated_eta(oofs, blend$weights, blend$calibration)
  rows <- spaced_rows(length(folds), 2e5 / ncol(oofs[[1]]))
  blend <- blend_of(rows)
  blend$oof <- eta_of(blend, oofs)
  for (fold in if (are_small) seq_len(max(folds))) {
    own <- folds == fold
    blend$oof[own, ] <- eta_of(blend_of(rows[!own[rows]]), take_rows(oofs, own))
  }
  blend
}

fit_blend <- function(oofs, response) {
  base <- response_base(response)
  rows <- nrow(response$y)
  bases <- matrix(base, rows, length(base), byrow = TRUE)
  is_tempered <- response$family$name %in% c("binomial", "multinomial")
  count <- length(oofs)
  unpack <- function(values) {
    shares <- exp(values[seq_len(count)])
    list(weights = shares / sum(shares), scale = if (is_tempered) exp(values[count + 1]) else 1)
  }
  stacked <- matrix(unlist(lapply(oofs, `-`, bases)), ncol = count)
  eta_of <- function(blend) bases + drop(stacked %*% (blend$weights * blend$scale))
  start <- numeric(count + 1)
  even <- abs(response_error(response, eta_of(unpack(start))))
  # Where one bag is far better than their mean, the prior must be small beside its error too.
  best <- min(abs(vapply(oofs, function(oof) response_error(response, oof), 0)), Inf, na.rm = TRUE)
  unit <- max(min(even, 2 * best), 1e-6 * even, 1e-300)
  # A prior for equal weights and no calibration, which the rows outweigh.
  prior <- c(rep(1, count), 3) / rows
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
  new_blend(weights / sum(weights), blend$scale, base)
}

# `etas` has one for each weight.
calibrated_eta <- function(etas, weights, calibration) {
  mean <- Reduce(`+`, Map(`*`, etas, weights))
  calibration$scale * mean + (1 - calibration$scale) * rep(calibration$base, each = nrow(mean))
}
