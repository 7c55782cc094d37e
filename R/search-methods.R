#' Look at the result of a search, and use its best model
#'
#' `print()` shows the best candidates and which settings matter. `plot()` has a panel for each
#' setting, the most important first, with a point for each candidate and a line through the
#' medians. ggplot2's `autoplot()` gives the same as a ggplot.
#'
#' @param x,object The result of [grid_search()]. For `predict()` and `evaluate()`, `x` is the data.
#' @param n The number of candidates to show.
#' @param y For `evaluate()`, the targets.
#' @param row.names,optional Not used.
#' @param ... Arguments of [predict()][predict.minnow_model()] or [evaluate()].
#' @return `as.data.frame()` returns the search's `summary`. `predict()` and `evaluate()` use its
#'   `best_model`. `autoplot()` returns a ggplot. The others return `x`, invisibly.
#' @examples
#' build <- function(rate) {
#'   keras_model_sequential() |>
#'     layer_dense(1) |>
#'     compile(optimizer_adam(rate), "mse")
#' }
#' search <- grid_search(build, list(rate = 10^(-3:0), epochs = c(10, 40)), cars$speed, cars$dist)
#' print(search, n = 3)
#' plot(search)
#' @export
print.minnow_search <- function(x, n = 5, ...) {
  failed <- sum(!is.na(x$results$error))
  say(
    "Searched ", counted(nrow(x$summary), "candidate"), " with ",
    counted(max(x$results$fold), "fold"), " on ", x$device, ", to ", x$direction, " ", x$metric,
    ".", if (failed > 0) paste0(" ", counted(failed, "trial"), " gave no result.")
  )
  say("\nThe best candidates:")
  best <- x$summary
  lists <- vapply(best, is.list, NA)
  best[lists] <- lapply(best[lists], setting_labels)
  print(utils::head(best, check_whole(n)), digits = 4, row.names = FALSE)
  if (nrow(x$importance) > 0) {
    say("\nThe share of the ranking that each setting explains:")
    shown <- replace(x$importance, "share", sprintf("%.0f%%", 100 * x$importance$share))
    print(shown, row.names = FALSE)
  }
  invisible(x)
}

#' @rdname print.minnow_search
#' @export
as.data.frame.minnow_search <- function(x, row.names = NULL, # nolint: object_name_linter.
                                        optional = FALSE, ...) {
  x$summary
}

#' @rdname print.minnow_search
#' @export
plot.minnow_search <- function(x, y, ...) {
  check_dots(...)
  shown <- metric_by_setting(x)
  panels <- rev(grDevices::n2mfrow(length(shown$groups)))
  former <- graphics::par(mfrow = panels, mar = c(4, 4, 1, 1))
  on.exit(graphics::par(former))
  for (setting in names(shown$groups)) {
    groups <- split(shown$values, shown$groups[[setting]])
    graphics::stripchart(
      groups,
      vertical = TRUE, pch = 16, col = "#0072B280", xlab = setting, ylab = x$metric,
      log = if (shown$spans_decades) "y" else ""
    )
    graphics::lines(vapply(groups, stats::median, 0), col = "#D55E00", lwd = 2)
  }
  invisible(x)
}

#' @rdname print.minnow_search
#' @exportS3Method ggplot2::autoplot
autoplot.minnow_search <- function(object, ...) { # nolint: object_name_linter.
  check_dots(...)
  shown <- metric_by_setting(object)
  # Settings can share a value's label, so each value gets a place of its own on the axis.
  labels <- unlist(lapply(shown$groups, levels), use.names = FALSE)
  starts <- cumsum(c(0, vapply(shown$groups, nlevels, 0L)))[seq_along(shown$groups)]
  settings <- names(shown$groups)
  points <- data.frame(
    setting = factor(rep(settings, each = length(shown$values)), settings),
    value = factor(unlist(Map(`+`, lapply(shown$groups, as.integer), starts), use.names = FALSE)),
    score = shown$values
  )
  ggplot2::ggplot(points, aes_of(x = "value", y = "score", group = "setting")) +
    ggplot2::geom_point(colour = "#0072B2", alpha = 0.5) +
    (if (length(labels) > 1) {
      ggplot2::stat_summary(fun = stats::median, geom = "line", colour = "#D55E00")
    }) +
    ggplot2::scale_x_discrete(labels = function(places) labels[as.integer(places)]) +
    (if (shown$spans_decades) ggplot2::scale_y_log10()) +
    ggplot2::facet_wrap("setting", scales = "free_x", strip.position = "bottom") +
    ggplot2::labs(x = NULL, y = object$metric) +
    ggplot2::theme(strip.placement = "outside", strip.background = ggplot2::element_blank())
}

metric_by_setting <- function(search) {
  ranked <- search$summary[is.finite(search$summary[[search$metric]]), , drop = FALSE]
  if (nrow(ranked) == 0) abort_input("The search has no metrics to plot.")
  settings <- if (nrow(search$importance) > 0) search$importance$setting else "candidate"
  values <- ranked[[search$metric]]
  list(
    values = values, groups = lapply(ranked[settings], setting_groups),
    spans_decades = min(values) > 0 && max(values) > 20 * min(values)
  )
}

#' @rdname print.minnow_search
#' @export
predict.minnow_search <- function(object, x, ...) predict(best_model_of(object), x, ...)

#' @rdname print.minnow_search
#' @export
evaluate.minnow_search <- function(object, x = NULL, y = NULL, ...) { # nolint: object_name_linter.
  evaluate(best_model_of(object), x, y, ...)
}

best_model_of <- function(search) {
  if (is.null(search$best_model)) {
    abort_input("This search has no best model.", if (is.null(search$best_params)) {
      "Run it again, until some candidate has been evaluated."
    } else {
      "Build one from its `best_params`, and fit it."
    })
  }
  search$best_model
}

#' @export
print.minnow_folds <- function(x, ...) {
  kept <- vapply(x, is.list, NA)
  print(as.data.frame(x)[!kept], ...)
  if (any(kept)) say("With ", toString(paste0("$", names(x)[kept])), ".")
  invisible(x)
}
