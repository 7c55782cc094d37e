# Cox's proportional hazards. See new_family_record(). `y` has a time, and 1 for an event.

cox_record <- function() {
  new_family_record(
    "log",
    encode = encode_survival,
    base = function(family, y, w, offset) 0,
    # Only the order of the times matters, and whoever is censored at a time outlives its events.
    targets = function(family, y, w, offset) {
      order <- 2 * match(y[, 1], sort(unique(y[, 1]))) - y[, 2]
      cbind(order, y[, 2], w, offset %||% 0, deparse.level = 0)
    },
    loss = function(family, has_offset) cox_batch_loss,
    error = cox_error,
    slopes = function(family, y, w, link) {
      sets <- risk_sets(y, w, link)
      hazard <- cumsum(sets$hazard)[sets$time] - y[, 2] * sets$spared[sets$time]
      matrix(sets$risk * hazard - w * y[, 2]) / event_weight(y, w)
    },
    measures = function(family, y, w, link) {
      c(cox_loss = cox_error(family, y, w, link), concordance = concordance_of(y, w, link))
    },
    mean = function(family, link) exp(link),
    strata = function(y) y[, 2], weighs_itself = TRUE
  )
}

encode_survival <- function(y, family, at) {
  if (!inherits(y, "Surv")) {
    abort_argument(at$name, "survival times for Cox's model", y, "Use `Surv(time, event)`.")
  }
  if (!identical(attr(y, "type"), "right")) {
    abort_input(
      sprintf("%s has survival times of the type %s.", code(at$name), quoted(attr(y, "type"))),
      "minnow takes right-censored times with one kind of event: `Surv(time, event)`."
    )
  }
  y <- numeric_response(y, family, at, columns = NA)
  if (!any(y[, 2] == 1)) abort_input(sprintf("%s has no events.", code(at$name)))
  # As in coxph(), times that differ only by rounding are tied.
  times <- sort(unique(y[, 1]))
  gaps <- diff(times)
  firsts <- times[c(TRUE, gaps > sqrt(.Machine$double.eps) * mean(abs(times)))]
  cbind(firsts[findInterval(y[, 1], firsts)], y[, 2])
}

# Each event is compared with the later rows of its batch. Batches are shuffled, so ties fall in a
# random order, which is what Efron's method approximates.
cox_batch_loss <- function(y_true, y_pred) {
  order <- op_argsort(-y_true[, 1])
  link <- y_pred[, 1] + y_true[, 4]
  link <- op_take(op_maximum(link - op_stop_gradient(max(link)), -60), order)
  weights <- op_take(y_true[, 3], order)
  at_risk <- op_cumsum(weights * exp(link)) / op_cumsum(weights)
  weights * op_take(y_true[, 2], order) * (log(at_risk) - link)
}

event_weight <- function(y, w) max(sum(w * y[, 2]), 1e-300)

# Efron's sums for each distinct time. Of d tied events, the k-th has (k - 1) / d of their risk
# taken from that of the rows at risk, and `spared` is the hazard that they escape by this.
risk_sets <- function(y, w, link) {
  times <- sort(unique(y[, 1]))
  time <- match(y[, 1], times)
  top <- max(link)
  link <- pmax(c(link) - top, -600)
  risk <- w * exp(link)
  totals <- unname(rowsum(cbind(risk, y[, 2] * risk, y[, 2], y[, 2] * w), time))
  at <- rep(seq_along(times), totals[, 3])
  share <- (sequence(totals[, 3]) - 1) / totals[at, 3]
  at_risk <- rev(cumsum(rev(totals[, 1])))[at] - share * totals[at, 2]
  weights <- totals[at, 4] / totals[at, 3]
  sums <- matrix(0, length(times), 2)
  sums[unique(at), ] <- rowsum(cbind(weights, weights * share) / at_risk, at)
  list(
    times = times, time = time, top = top, risk = risk, hazard = sums[, 1], spared = sums[, 2],
    log_likelihood = sum(w * y[, 2] * link) - sum(weights * log(at_risk))
  )
}

cox_error <- function(family, y, w, link) -risk_sets(y, w, link)$log_likelihood / event_weight(y, w)

concordance_of <- function(y, w, link) {
  if (!has_package("survival")) {
    return(NA_real_)
  }
  survival::concordancefit(
    survival::Surv(y[, 1], y[, 2]), c(link),
    weights = w, reverse = TRUE, std.err = FALSE
  )$concordance
}

# That of a row whose link is the sets' `top`.
cumulative_hazard <- function(sets, times) {
  c(0, cumsum(sets$hazard))[findInterval(times, sets$times) + 1]
}
