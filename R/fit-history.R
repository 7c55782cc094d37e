#' The history of training
#'
#' [fit()][fit.minnow_model()] returns a history, and `get_history()` gives that of a model's latest
#' fit, even one that was interrupted or failed. A history is a list:
#'
#' * `metrics`: a vector for each metric, with `NA` for an epoch that was not validated.
#' * `epochs`: the number of each epoch that ended.
#' * `params`: `verbose`, `epochs` and `steps`, as asked for.
#' * `restored_epoch`: the epoch whose weights the model has, if early stopping restored them.
#'   `print()` shows its metrics too, and `plot()` marks it.
#' * `device`: where the model was trained.
#' * `timing`: the seconds that went on waiting for `data`, on `compute`, and in `callbacks`. It is
#'   the one part that differs between two runs. Models that train side by side overlap in time.
#'
#' @param model A model.
#' @param x,object A history.
#' @param y,row.names,optional Have no effect.
#' @param metrics The metrics to draw. The default is all.
#' @param method `"auto"` uses ggplot2 if it is installed.
#' @param smooth Whether ggplot2 draws a smooth curve through more than ten epochs, and not a line.
#' @param theme_bw Whether to use ggplot2's black and white theme.
#' @param ... Must be empty for `plot()`. For ggplot2's `autoplot()`, arguments of `plot()`.
#' @return `get_history()` returns the history, or `NULL` before any fit. `as.data.frame()` returns
#'   the columns `epoch`, `value`, `metric` and `data`, with `NA` for epochs that did not run.
#'   `plot()` returns a ggplot, or draws with base graphics. `autoplot()` returns a ggplot.
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.1), "mse")
#' fit(model, cars$speed, cars$dist, epochs = 20, validation_split = 0.2, verbose = 0)
#' history <- get_history(model)
#' head(as.data.frame(history))
#' plot(history, method = "base")
#' @export
get_history <- function(model) {
  history <- model_state(model)$history
  if (!is.null(history)) structure(history, class = "minnow_history")
}

context_history <- function(context, epochs = Inf) {
  session <- context$session
  done <- seq_len(min(engine_epochs(session$handle), epochs))
  logged <- if (length(done) > 0) engine_history(session$handle)
  history <- joined_history(
    context$params, context$earlier_history, logged, context$first_epoch + done,
    session$device$name, context$timing %||% engine_timing(session$handle)
  )
  monitors <- if (context$finished) lapply(context$listeners, `[[`, "monitor")
  with_restored_epoch(history, monitors)
}

# What was `logged` in `epochs`, after an `earlier` history if there is one.
joined_history <- function(params, earlier, logged, epochs, device, timing) {
  metrics <- empty_named_list
  for (name in without_repeats(c(names(earlier$metrics), names(logged)))) {
    before <- earlier$metrics[[name]] %||% rep(NA_real_, length(earlier$epochs))
    metrics[[name]] <- c(before, (logged[[name]] %||% NA_real_)[seq_along(epochs)])
  }
  new_history(params, metrics, c(earlier$epochs, epochs), device, timing)
}

# For a fit that ended well. The last monitor to restore weights has its way.
with_restored_epoch <- function(history, monitors) {
  for (monitor in monitors) {
    if (isTRUE(monitor$restore_best_weights)) {
      history$restored_epoch <- best_epoch(history, monitor) %||% history$restored_epoch
    }
  }
  history
}

new_history <- function(params, metrics, epochs, device, timing = NULL, restored_epoch = NULL) {
  history <- list(params = params, metrics = metrics, epochs = epochs, device = device)
  history$timing <- if (!is.null(timing)) as.list(timing)
  history$restored_epoch <- restored_epoch
  class(history) <- "minnow_history"
  history
}

#' @export
print.minnow_history <- function(x, ...) {
  say("Trained for ", counted(length(x$epochs), "epoch"), " on ", x$device, ".")
  show <- function(title, place) {
    values <- vapply(x$metrics, `[`, 0, place)
    say(title)
    writeLines(paste0(format(names(values), justify = "right"), ": ", sprintf("%.4g", values)))
  }
  if (length(x$epochs) > 0) show("Final epoch (plot to see history):", length(x$epochs))
  if (!is.null(x$restored_epoch)) {
    title <- sprintf("Best epoch (%s), whose weights were restored:", whole(x$restored_epoch))
    show(title, match(x$restored_epoch, x$epochs))
  }
  invisible(x)
}

#' @rdname get_history
#' @export
as.data.frame.minnow_history <- function(x, row.names = NULL, # nolint: object_name_linter.
                                         optional = FALSE, ...) {
  epochs <- if (length(x$epochs) > 0) x$epochs[1]:max(x$epochs, x$params$epochs) else integer()
  names <- names(x$metrics)
  validated <- startsWith(names, "val_") & substring(names, 5) %in% names
  metric <- ifelse(validated, substring(names, 5), names)
  each <- function(values) rep(values, each = length(epochs))
  data.frame(
    epoch = rep(epochs, length(names)),
    value = as.double(unlist(lapply(x$metrics, `[`, match(epochs, x$epochs)))),
    metric = factor(each(metric), unique(metric)),
    data = factor(each(validated), c(FALSE, TRUE), c("training", "validation"))
  )
}

#' @rdname get_history
#' @export
plot.minnow_history <- function(x, y, metrics = NULL, method = c("auto", "ggplot2", "base"),
                                smooth = getOption("keras.plot.history.smooth", TRUE),
                                theme_bw = getOption("keras.plot.history.theme_bw", FALSE), ...) {
  check_dots(...)
  method <- check_choice(method, c("auto", "ggplot2", "base"))
  frame <- as.data.frame(replace(x, "params", list(NULL)))
  metrics <- unlist(lapply(metrics, function(name) {
    check_choice(as_logged(name, levels(frame$metric)), levels(frame$metric), "metrics")
  }))
  frame <- frame[is.finite(frame$value) & frame$metric %in% (metrics %||% frame$metric), ]
  if (nrow(frame) == 0) abort_input("The history has no metrics to plot.")
  has_ggplot2 <- method != "base" && has_package("ggplot2")
  if (method == "ggplot2" && !has_ggplot2) {
    abort_input("ggplot2 is not installed.", "Install it, or use `method = \"base\"`.")
  }
  if (has_ggplot2) {
    mark <- if (!is.null(x$restored_epoch)) {
      ggplot2::geom_vline(xintercept = x$restored_epoch, linetype = "dashed")
    }
    return(ggplot_history(droplevels(frame), check_flag(smooth), check_flag(theme_bw)) + mark)
  }
  draw_history(droplevels(frame), x$restored_epoch)
  invisible(x)
}

#' @rdname get_history
#' @exportS3Method ggplot2::autoplot
autoplot.minnow_history <- function(object, ..., # nolint: object_name_linter.
                                    method = "ggplot2") {
  plot(object, method = check_choice(method, "ggplot2"), ...)
}

aes_of <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))

ggplot_history <- function(frame, smooth, theme_bw) {
  points <- table(frame$metric, frame$data)
  curve <- if (smooth && min(points[points > 0]) > 10) {
    ggplot2::geom_smooth(se = FALSE, method = "loess", formula = y ~ x)
  } else if (max(points) > 1) {
    ggplot2::geom_line()
  }
  ggplot2::ggplot(frame, aes_of(x = "epoch", y = "value", colour = "data")) +
    ggplot2::geom_point() +
    curve +
    ggplot2::facet_grid(metric ~ ., scales = "free_y", switch = "y") +
    ggplot2::labs(y = NULL) +
    (if (theme_bw) ggplot2::theme_bw()) +
    ggplot2::theme(strip.placement = "outside", strip.background = ggplot2::element_blank())
}

draw_history <- function(frame, restored_epoch) {
  former <- graphics::par(mfrow = grDevices::n2mfrow(nlevels(frame$metric)), mar = c(4, 4, 1, 1))
  on.exit(graphics::par(former))
  colours <- c(training = "#0072B2", validation = "#D55E00")
  for (panel in split(frame, frame$metric)) {
    plot(panel$epoch, panel$value, type = "n", xlab = "epoch", ylab = as.character(panel$metric[1]))
    graphics::abline(v = restored_epoch, lty = "dashed")
    sides <- split(panel, panel$data, drop = TRUE)
    for (side in names(sides)) {
      graphics::lines(value ~ epoch, sides[[side]], type = "o", pch = 20, col = colours[side])
    }
    graphics::legend("right", names(sides), col = colours[names(sides)], lty = 1, bty = "n")
  }
}
