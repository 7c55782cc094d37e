# Plots of a table's fit, and of what it depends on.

fit_colours <- function(count) {
  if (count <= 7) {
    unname(grDevices::palette.colors(9)[c(6, 7, 4, 8, 2, 3, 1)])[seq_len(count)]
  } else {
    grDevices::hcl.colors(count, "Dark 3")
  }
}

# Gives the former settings.
use_panels <- function(rows, columns) {
  former <- graphics::par(c("mfrow", "mar", "oma", "mgp", "cex", "tcl"))
  # One panel leaves the user's own layout alone.
  if (rows * columns > 1) graphics::par(mfrow = c(rows, columns)) else former$mfrow <- NULL
  room <- min(graphics::par("din") / rev(graphics::par("mfrow")) / c(1.8, 1.5))
  graphics::par(cex = 0.85 * min(room, 1), mar = c(3, 3.2, 1.8, 0.8), mgp = c(1.8, 0.5, 0))
  graphics::par(tcl = -0.25)
  former
}

panel_title <- function(text) graphics::title(text, cex.main = 1, font.main = 1, line = 0.5)

short_labels <- function(labels, most = 24) {
  ifelse(nchar(labels) > most, paste0(substr(labels, 1, most - 3), "..."), labels)
}

# A dot for each label, from the top down.
draw_dots <- function(values, labels, xlab, colours, margins = 0, range = NULL) {
  labels <- short_labels(labels)
  margins <- replace(margins, is.na(margins), 0)
  former <- graphics::par("mai")
  on.exit(graphics::par(mai = former))
  width <- max(graphics::strwidth(labels, "inches")) + 0.2
  graphics::par(mai = replace(former, 2, min(width, graphics::par("fin")[1] / 2)))
  at <- rev(seq_along(values))
  graphics::plot.new()
  graphics::plot.window(
    range(range, values - margins, values + margins, finite = TRUE), c(0.5, length(at) + 0.5)
  )
  graphics::abline(h = at, col = band_colour)
  if (!is.null(range)) graphics::abline(v = range, col = "grey40", lty = 3)
  graphics::segments(values - margins, at, values + margins, col = colours, lwd = 2)
  graphics::points(values, at, pch = 16, col = colours, cex = 1.2)
  graphics::axis(1)
  graphics::mtext(labels, 2, 0.5, at = at, las = 1, cex = graphics::par("cex"))
  graphics::box(col = "grey40")
  graphics::title(xlab = xlab)
}

#' @rdname print.minnow_fit
#' @export
plot.minnow_fit <- function(x, ...) {
  check_dots(...)
  response <- x$response
  family <- response$family
  draw <- if (has_classes(family)) {
    draw_calibration
  } else if (family$name == "cox") {
    draw_risk_groups
  } else if (has_point_prediction(family)) {
    draw_observed
  }
  errors <- fit_errors(x)
  former <- use_panels(1, 1 + !is.null(draw))
  on.exit(graphics::par(former))
  colours <- c(fit_colours(1), rep("grey40", nrow(errors) - 1))
  draw_dots(errors[[2]], errors$model, measure_label(names(errors)[2]), colours)
  panel_title("Cross-validated error")
  if (!is.null(draw)) draw(x, family_mean(family, x$oof, response$offset))
  invisible(x)
}

draw_observed <- function(fit, mean) {
  response <- fit$response
  rows <- unique(round(seq(1, nrow(mean), length.out = 5000)))
  graphics::plot(
    point_prediction(response$family, mean)[rows], response$y[rows, 1],
    xlab = "predicted", ylab = short_labels(response$name, 40), pch = 16, cex = 0.7,
    col = faded(fit_colours(1), min(0.8, 12 / sqrt(length(rows))))
  )
  graphics::abline(0, 1, lty = 2)
  panel_title("Out-of-fold predictions")
}

# Of many classes, every probability counts alike.
draw_calibration <- function(fit, mean) {
  response <- fit$response
  is_binomial <- response$family$name == "binomial"
  classes <- if (is_binomial) 2 else seq_len(ncol(mean))
  predicted <- c(mean[, classes])
  w <- rep(unit_weights(response), length(classes))
  bins <- findInterval(predicted, 1:9 / 10)
  totals <- rowsum(w * cbind(1, predicted, c(class_indicators(response)[, classes])), bins)
  of <- if (is_binomial) paste(" of", short_labels(response$family$levels[2]))
  graphics::plot(
    totals[, 2] / totals[, 1], totals[, 3] / totals[, 1],
    xlim = 0:1, ylim = 0:1, xlab = paste0("predicted probability", of), ylab = "observed share",
    pch = 16, col = fit_colours(1), cex = 0.5 + 1.8 * sqrt(totals[, 1] / max(totals[, 1]))
  )
  graphics::abline(0, 1, lty = 2)
  panel_title("Out-of-fold calibration")
}

draw_risk_groups <- function(fit, mean) {
  response <- fit$response
  w <- unit_weights(response)
  groups <- split(seq_along(w), ceiling(3 * rank(mean, ties.method = "first") / length(w)))
  colours <- fit_colours(3)[c(1, 3, 2)]
  graphics::plot(range(0, response$y[, 1]), 0:1, type = "n", xlab = "time", ylab = "survival")
  for (i in seq_along(groups)) {
    y <- response$y[groups[[i]], , drop = FALSE]
    totals <- rowsum(w[groups[[i]]] * cbind(1, y[, 2]), y[, 1])
    survival <- cumprod(1 - totals[, 2] / rev(cumsum(rev(totals[, 1]))))
    times <- c(0, sort(unique(y[, 1])))
    graphics::lines(times, c(1, survival), type = "s", col = colours[i], lwd = 2)
  }
  graphics::legend("topright", c("low", "middle", "high"), col = colours, lwd = 2, bty = "n")
  panel_title("Survival by out-of-fold risk")
}

#' @rdname feature_importance
#' @export
plot.minnow_importance <- function(x, ..., n = 20) {
  check_dots(...)
  shown <- utils::head(x[order(-x$importance), ], check_whole(n))
  former <- use_panels(1, 1)
  on.exit(graphics::par(former))
  xlab <- sprintf("rise in %s when shuffled", measure_label(attr(x, "measure") %||% "error"))
  draw_dots(shown$importance, shown$variable, xlab, fit_colours(1), 2 * shown$std_error, 0)
  invisible(x)
}

#' @rdname feature_importance
#' @export
plot.minnow_dependence <- function(x, ..., n = 12) {
  check_dots(...)
  variables <- utils::head(unique(x$variable), check_whole(n))
  outcomes <- unique(x$outcome)
  colours <- stats::setNames(fit_colours(length(outcomes)), outcomes)
  columns <- if (length(variables) <= 3) length(variables) else ceiling(sqrt(length(variables)))
  former <- use_panels(ceiling(length(variables) / columns), columns)
  on.exit(graphics::par(former))
  # One scale for all, so that a small effect looks small.
  range <- range(x$prediction[x$variable %in% variables], finite = TRUE)
  for (variable in variables) {
    draw_dependence(x[x$variable == variable, ], range, colours, attr(x, "label") %||% "prediction")
    if (length(outcomes) > 1 && variable == variables[1]) draw_outcome_legend(colours)
  }
  invisible(x)
}

draw_dependence <- function(curve, range, colours, ylab) {
  labels <- unique(curve$label)
  is_category <- anyNA(curve$value)
  at <- if (is_category) match(curve$label, labels) else curve$value
  if (is_category) labels <- short_labels(labels, 12)
  width <- max(graphics::strwidth(labels, "inches"))
  is_upright <- is_category && 1.1 * width * length(labels) > graphics::par("pin")[1]
  former <- graphics::par("mai")
  on.exit(graphics::par(mai = former))
  if (is_upright) {
    graphics::par(mai = replace(former, 1, min(former[1] + width, graphics::par("fin")[2] / 2)))
  }
  graphics::plot.new()
  graphics::plot.window(range(at) + is_category * c(-0.5, 0.5), range)
  for (i in seq_along(colours)) {
    own <- curve$outcome == names(colours)[i]
    graphics::lines(
      at[own], curve$prediction[own],
      type = if (is_category) "p" else "o", col = colours[i], lwd = 1.5, pch = 16,
      cex = if (is_category) 1.3 else 0.5
    )
  }
  graphics::axis(2)
  graphics::box(col = "grey40")
  graphics::title(ylab = short_labels(ylab, 40))
  line <- NA
  if (is_category) {
    room <- graphics::par("pin")[1] / length(labels) / graphics::par("csi")
    graphics::axis(
      1, seq_along(labels), labels,
      las = 2 * is_upright, gap.axis = -1, cex.axis = if (is_upright) min(1, room) else 1
    )
    if (is_upright) line <- graphics::par("mar")[1] - 1.2
  } else if (all(matches(iso_date, labels))) {
    # A label has the date as the column's own time zone shows it.
    times <- text_as_times(labels, "UTC")
    ticks <- pretty(times, 3)
    unit <- if (length(times) > 1) diff(range(at)) / diff(range(as.double(times))) else 1
    places <- at[1] + unit * (as.double(ticks) - as.double(times[1]))
    graphics::axis(1, places, attr(ticks, "labels"))
  } else {
    graphics::axis(1)
  }
  graphics::title(xlab = short_labels(curve$variable[1], 40), line = line)
}

# In the margin above the panel.
draw_outcome_legend <- function(colours) {
  labels <- paste0(short_labels(names(colours), 12), " ")
  edges <- graphics::par("usr")
  room <- graphics::grconvertX(1, "ndc") - edges[1]
  graphics::legend(
    edges[1], edges[4], labels,
    col = colours, pch = 16, horiz = TRUE, bty = "n", yjust = 0, xpd = NA, text.width = NA,
    cex = min(1, room / sum(graphics::strwidth(paste0(labels, "MM")))), x.intersp = 0.7
  )
}
