#' Create sliding windows over a time series
#'
#' `timeseries_dataset_from_array()` creates a data set in which each sample is a window of
#' consecutive rows of `data`. Pass it as `x` to [fit()][fit.minnow_model()]. The windows are
#' created one batch at a time, so they take little memory however long they are. `predict()`
#' returns its rows in the order of the series, even if the data set is shuffled.
#'
#' @param data A vector, a time series, a matrix or a data frame, with a row for each time.
#' @param targets The targets, or `NULL` for a data set to predict on. Element or row `i` belongs to
#'   the window that **starts** at row `i`, so to predict the next value, use
#'   `data[-(1:sequence_length)]`. There are no more windows than targets. You get a warning if the
#'   targets are part of their own windows, or if their number suggests that they are misaligned.
#' @param sequence_length The number of steps in a window.
#' @param sequence_stride The number of rows from the start of one window to the start of the next.
#' @param sampling_rate The number of rows from one step of a window to the next.
#' @param batch_size The number of windows in each batch. `NULL` gives a
#'   [pipeline][tensor_slices_dataset()] of single windows.
#' @param shuffle Whether to shuffle the windows before each epoch.
#' @param seed A seed for shuffling. The default is the model's seed.
#' @param start_index,end_index The number of rows to skip at the start, and the last row to use. As
#'   in keras3, the `end_index` of one data set can therefore be the `start_index` of the next.
#' @return A data set. Its `length()` is its number of batches, and `$n` its number of windows.
#' @examples
#' windows <- timeseries_dataset_from_array(1:10, 4:10, sequence_length = 3, batch_size = 2)
#' windows
#' str(generator_next(windows))
#' @export
timeseries_dataset_from_array <- function(data, targets, sequence_length, sequence_stride = 1L,
                                          sampling_rate = 1L, batch_size = 128L, shuffle = FALSE,
                                          seed = NULL, start_index = NULL, end_index = NULL) {
  if (missing(targets)) abort_input("`targets` is missing.", "Give `NULL` for none.")
  data <- plain_values(data)
  targets <- plain_values(targets)
  warn_of_row_order(list(data, targets), c("data", "targets"), NROW(data))
  steps <- check_whole(sequence_length)
  spacing <- check_whole(sampling_rate)
  first <- (check_whole(start_index, min = 0, null = TRUE) %||% 0) + 1
  last <- check_whole(end_index, min = first, null = TRUE) %||% NROW(data)
  if (last > NROW(data)) abort_argument("end_index", "a row of `data`", end_index)
  span <- (steps - 1) * spacing + 1
  count <- min(last - span + 1, if (!is.null(targets)) count_rows(targets)) - first + 1
  if (count < 1) {
    abort_input(sprintf(
      "There is no window: one spans %s and needs a target, and `data` has %s to use.",
      counted(span, "row"), whole(max(last - first + 1, 0))
    ))
  }
  starts <- seq(1L, as.integer(count), by = as.integer(check_whole(sequence_stride)))
  used <- count + span - 1
  miscount <- why_miscount(count_rows(targets), NROW(data), span, sequence_stride)
  if (used < NROW(data)) data <- take_rows(data, first - 1 + seq_len(used))
  targets <- take_rows(targets, first - 1 + seq_len(count))
  table <- as_table(
    data, NULL, NULL, if (first > 1) sprintf("data[-(1:%s), ]", whole(first - 1)) else "data"
  )
  review_window_targets(table, targets, span, spacing, miscount)
  windows <- new_dataset("minnow_windows", list(
    data = data, targets = targets, count = count,
    window = list(steps = steps, spacing = spacing), starts = starts, n = length(starts),
    batch_size = check_batch_size(batch_size), shuffle = check_flag(shuffle),
    seed = check_seed(seed)
  ))
  if (is.null(batch_size)) dataset_unbatch(windows) else windows
}

# The problem and its remedy, for a number of `targets` that suggests that they were cut otherwise
# than the `rows`.
why_miscount <- function(targets, rows, span, stride) {
  problem <- sprintf("`data` has %.0f rows, but `targets` has %.0f", rows, targets)
  if (targets > max(rows + span, 1.2 * rows)) {
    c(
      paste0(problem, ", of which only the first are used."),
      "Cut both to the same rows, or give both whole, with `start_index` and `end_index`."
    )
  } else if (stride > 1 && targets > 2 && abs(targets - (rows - span + 1) / stride) <= 1) {
    c(
      paste0(problem, ", so windows start in only that many rows."),
      "Give a target for every row: `sequence_stride` passes over targets as it does over rows."
    )
  }
}

review_window_targets <- function(table, targets, span, spacing, miscount) {
  rows <- evenly(seq_len(max(min(count_rows(targets), table$rows - span - spacing + 1), 0)), 30)
  samples <- if (length(rows) >= 5) target_samples(targets, rows)
  is_ahead <- function(target) future_likeness(table, target, rows, span) > 0
  if (!is.null(miscount) && is.null(Find(is_ahead, samples))) {
    return(warn_minnow(miscount[1], miscount[2]))
  }
  # Targets that were not shifted far enough are a step of their own windows, on some scale.
  shifts <- c(span, span - 1 + spacing, seq(0, span - 1, by = spacing))
  for (target in samples) {
    likeness <- shift_likeness(table, target, rows, shifts)
    # A periodic or straight series is like its future too, and that comes first.
    best <- which.max(likeness)
    if (best > 2 && likeness[best] > future_likeness(table, target, rows, span)) {
      return(warn_minnow(
        sprintf("Each target is row %d of its own window, so none is forecast.", shifts[best] + 1),
        sprintf(
          "`targets[i]` is for the window that starts at row i: drop the series' first %s.",
          counted(span, "row")
        )
      ))
    }
  }
}

# For each shift, 2 if a column then equals the target, and 1 if it does on another scale.
shift_likeness <- function(table, target, rows, shifts) {
  do.call(pmax, lapply(evenly(seq_len(column_count(table)), 100), function(j) {
    values <- matrix(table_column(table, j, c(outer(rows, shifts, `+`))), length(rows))
    is_alike <- suppressWarnings(c(stats::cor(values, target))) > 1 - 1e-12
    (is_alike %in% TRUE) + (colSums(values != target) == 0)
  }))
}

# The best likeness at any shift beyond the windows. The earlier rows leave room for long ones.
future_likeness <- function(table, target, rows, span) {
  early <- seq_len(max(length(rows) %/% 2, 5))
  shifts <- span:min(table$rows - rows[length(early)], span + 2000)
  max(shift_likeness(table, target[early], rows[early], shifts))
}

# A list with those `rows` of each column of numbers that varies.
target_samples <- function(targets, rows) {
  if (is.list(targets)) {
    return(unlist(lapply(targets, target_samples, rows), recursive = FALSE))
  }
  if (is.numeric(targets) && length(dim(targets)) <= 2) {
    columns <- asplit(as.matrix(take_rows(plain_columns(targets), rows)), 2)
    varies <- function(column) !anyNA(column) && length(unique(column)) > 1
    Filter(varies, lapply(evenly(columns, 10), as.vector))
  }
}

#' @export
print.minnow_windows <- function(x, ...) {
  say(
    "<data set of ", counted(x$n, "window"), " of ", counted(x$window$steps, "step"),
    ", in batches of ", whole(x$batch_size), ">"
  )
  invisible(x)
}

#' @export
dataset_source.minnow_windows <- function(dataset, model, use) { # nolint: object_name_linter.
  # A search's function needs the windows as arrays.
  if (!is.null(model$preprocess)) {
    return(dataset_source(as_pipeline(dataset), model, use))
  }
  check_takes_dataset(model, use$arg)
  known <- use$known
  rules <- input_rules(model, 1)
  tokens <- rules$tokens
  if (tokens < Inf) refuse_words(dataset$data, use$arg)
  table <- as_table(dataset$data, NULL, known$columns[[1]], use$arg)
  check_tokens(dataset$data, table, tokens, use$arg)
  table$window <- dataset$window
  table$shape <- c(dataset$window$steps, if (tokens == Inf || prod(table$shape) > 1) table$shape)
  review_input(model, 1, table, rules, known, use$arg)
  remedy <- "A window has `sequence_length` steps, and a feature for each column of `data`."
  inputs <- with_fed_shapes(model, stats::setNames(list(table), use$arg), known, remedy)
  tables <- inputs
  data <- NULL
  if (known$mode != "predict") {
    if (is.null(dataset$targets)) abort_no_targets(use$arg)
    inputs[[1]]$rows <- dataset$count
    data <- check_targets(
      model, inputs, dataset$targets, NULL, use$class_weight, known, c(use$arg, "targets", "")
    )
    tables <- c(tables, data$tables[-1])
  }
  shuffles <- dataset[["shuffle"]] && !is.null(data)
  source <- table_source(tables, dataset$n, dataset$batch_size, 0, shuffles, dataset$starts)
  source$settings$seed <- dataset$seed
  c(source, list(first = data, shapes = fed_shapes_of(inputs)))
}

#' @export
batch_at.minnow_windows <- function(dataset, step, # nolint: object_name_linter.
                                    columns = NULL, in_order = FALSE, ...) {
  starts <- dataset$starts
  if (dataset[["shuffle"]] && !in_order) {
    starts <- starts[engine_permutation(dataset$n, own_seed(dataset) + step %/% length(dataset))]
  }
  done <- step %% length(dataset) * dataset$batch_size
  starts <- starts[(done + 1):min(done + dataset$batch_size, dataset$n)]
  list(value = windows_at(dataset, starts, columns), steps = 1)
}

# An array of the windows with those `starts`, in a list with their targets if there are any.
windows_at <- function(dataset, starts, columns = NULL) {
  rows <- outer(starts, (seq_len(dataset$window$steps) - 1) * dataset$window$spacing, `+`)
  table <- as_table(take_rows(dataset$data, c(rows)), NULL, columns, "data")
  x <- table_values(table)
  dim(x) <- c(dim(rows), table$shape)
  names <- dummy_names(table$columns)
  if (length(names) == dim(x)[length(dim(x))]) x <- with_end_names(x, NULL, names)
  if (is.null(dataset$targets)) x else list(x, take_rows(dataset$targets, starts))
}
