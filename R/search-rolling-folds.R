#' Cross-validate a time series with rolling-origin folds
#'
#' Pass `rolling_folds()` as the `folds` of [cross_validate()] or a [search][grid_search()] to train
#' on the past and evaluate on what follows. The rows must be in time order. The last rows are split
#' into `count` blocks, and each fold holds out one block and trains on the rows before it.
#'
#' A fold does not use later rows in any way. `preprocess` gets only its training rows, so scaling
#' is fitted to the past, and early stopping validates on the latest of those rows.
#'
#' `x` can be a data set from [timeseries_dataset_from_array()], without `y`. Each window is then a
#' row, and all windows are copied into one array. If `folds` is just a number, you then get rolling
#' folds.
#'
#' @param count The number of folds.
#' @param assess The number of rows that each fold holds out. By default, the folds together hold
#'   out the later half.
#' @param gap The number of rows to skip before each held-out block. If you forecast `h` steps
#'   ahead, use `h - 1`, so that no fold trains on a value that was unknown at the time of its first
#'   forecast. By default, it is the number of values in a target minus 1, if `x` is a data set of
#'   windows or if each row of `y` is the one before it moved on by a step. Otherwise it is 0.
#' @param window The maximum number of rows that a fold trains on, for a sliding window. By default
#'   it trains on all earlier rows.
#' @return An object to pass as `folds`.
#' @seealso [forecaster()], which builds, trains and cross-validates a forecasting model for you.
#' @examples
#' series <- as.numeric(nottem)
#' windows <- timeseries_dataset_from_array(series, series[-(1:12)], sequence_length = 12)
#' build <- function() {
#'   keras_model_sequential() |>
#'     layer_flatten() |>
#'     layer_dense(1, bias_initializer = initializer_constant(50)) |>
#'     compile(optimizer_adam(0.05), "mae")
#' }
#' scale_by_past <- function(x, y) {
#'   centre <- mean(x)
#'   spread <- sd(x)
#'   function(x) (x - centre) / spread
#' }
#' cross_validate(
#'   build, windows, folds = rolling_folds(4, assess = 12), epochs = 30, preprocess = scale_by_past
#' )
#' @export
rolling_folds <- function(count = 5, assess = NULL, gap = NULL, window = NULL) {
  structure(class = "minnow_rolling_folds", list(
    count = check_whole(count), assess = check_whole(assess, null = TRUE),
    gap = check_whole(gap, min = 0, null = TRUE), window = check_whole(window, null = TRUE)
  ))
}

#' @export
print.minnow_rolling_folds <- function(x, ...) {
  gap <- if (isTRUE(x$gap > 0)) paste(", with a gap of", counted(x$gap, "row"))
  say("<", counted(x$count, "rolling-origin fold"), gap, ">")
  invisible(x)
}

roll_folds <- function(folds, rows, y) {
  folds$gap <- folds$gap %||% target_overlap(y)
  assess <- folds$assess %||% max(rows %/% (2 * folds$count), 1)
  origins <- rows - assess * rev(seq_len(folds$count))
  if (origins[1] <= folds$gap) {
    abort_input(
      sprintf(
        "%s leave none to train on before %s of %s and a gap of %s.", counted(rows, "row"),
        counted(folds$count, "fold"), whole(assess), whole(folds$gap)
      ),
      "Lower `count`, `assess` or `gap`."
    )
  }
  lapply(origins, function(origin) {
    past <- utils::tail(seq_len(origin - folds$gap), folds$window %||% Inf)
    c(new_fold(past, as.integer(origin) + seq_len(assess)), is_ordered = TRUE)
  })
}

# The number of later rows that share a value with a target of several steps.
target_overlap <- function(y) {
  if (is_bare_list(y)) {
    return(max(0, vapply(y, target_overlap, 0)))
  }
  if (is.data.frame(y)) y <- plain_matrix(y)
  if (!is.array(y) || length(dim(y)) < 2 || any(dim(y)[1:2] < 2)) {
    return(0)
  }
  size <- dim(y)[1:2]
  dim(y) <- c(size, length(y) / prod(size))
  earlier <- y[-size[1], , , drop = FALSE]
  later <- y[-1, , , drop = FALSE]
  # The steps may run either way, as they do from embed().
  overlaps <- identical(earlier[, -1, ], later[, -size[2], ]) ||
    identical(earlier[, -size[2], ], later[, -1, ])
  if (overlaps) size[2] - 1 else 0
}

# The `x`, `y` and `folds` of a search of these windows.
windows_for_search <- function(windows, y, folds) {
  if (!is.null(y)) abort_input("A data set has its own targets.", "Leave out `y`.")
  if (is.null(windows$targets)) abort_no_targets("x")
  samples <- windows_at(windows, windows$starts)
  if (is_number(folds)) folds <- rolling_folds(check_whole(folds, min = 2))
  if (inherits(folds, "minnow_rolling_folds") && !is_bare_list(samples[[2]])) {
    folds$gap <- folds$gap %||% (prod(dim(samples[[2]])[-1]) - 1)
  }
  list(x = samples[[1]], y = samples[[2]], folds = folds)
}
