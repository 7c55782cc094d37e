# Finds a loop over folds that goes on training one model, which has then seen each held-out fold.
# Rows are known by their inputs alone, since predict() gets no more.

# After a fit, keeps the hashes of a few rows of `training` and of each set that is `held_out`, and
# those `forgotten` of the fit before. The model is known by its name and its steps, so that it need
# not stay in memory.
note_split <- function(model, sources, forgotten) {
  the$last_split <- if (has_table_rows(sources$training)) {
    list(
      model = list(model$name, model$steps), forgotten = forgotten,
      training = sampled_hashes(sources$training, model),
      held_out = if (has_table_rows(sources$validation)) {
        list(sampled_hashes(sources$validation, model))
      }
    )
  }
}

# A few bytes of each kernel, by which it is known in any model that shares or copies it.
kernel_marks <- function(model) {
  weights <- lapply(weight_entries(model), function(entry) entry$layer$weights[[entry$name]])
  kernels <- Filter(function(weight) length(weight$shape) > 1, weights)
  lapply(kernels, \(kernel) kernel$values[seq.int(1, length(kernel$values), length.out = 256)])
}

note_trained_kernels <- function(model, marks_before) {
  marks <- kernel_marks(model)
  is_same <- function(i) identical(marks[i], marks_before[i])
  the$trained_kernels <- marks[!vapply(seq_along(marks), is_same, NA)]
}

has_last_fits_kernel <- function(model) {
  is_known <- function(mark) any(vapply(the$trained_kernels, identical, NA, mark))
  any(vapply(kernel_marks(model), is_known, NA))
}

# For when weights are replaced, as they may be between folds.
forget_split <- function() the$last_split <- NULL

last_split <- function(model) {
  if (identical(the$last_split$model, list(model$name, model$steps))) the$last_split
}

has_table_rows <- function(source) {
  !is.null(source$settings[["rows"]]) && !is.null(source$tables) && is.null(source$images)
}

sampled_hashes <- function(source, model) {
  size <- min(200, max(20, 1e5 / column_count(source$tables[[1]])))
  input_hashes(source, model, scattered(source$settings$rows, size))
}

input_hashes <- function(source, model, places = seq_len(source$settings$rows)) {
  row_hashes(source$tables[seq_along(model$inputs)], rows_of(source, places))
}

# Before a fit. If it trains on rows that were held out, gives those that it no longer trains on.
review_rotation <- function(model, sources) {
  last <- last_split(model)
  if (is.null(last$held_out) || !has_table_rows(sources$training) ||
    identical(last$training, sampled_hashes(sources$training, model))) {
    return(NULL)
  }
  trained <- input_hashes(sources$training, model)
  if (!any(vapply(last$held_out, are_among, NA, trained))) {
    return(NULL)
  }
  forgotten <- setdiff(last$training, trained)
  has_warned <- has_table_rows(sources$validation) &&
    warn_of_seen_fold(input_hashes(sources$validation, model), trained, forgotten)
  if (!has_warned) forgotten
}

# Batches that are drawn from one pool have a few rows in common by chance.
are_among <- function(some, others) {
  sum(unique(some) %in% others) >= max(3, 0.3 * length(unique(some)))
}

# For the `source` of evaluate() or predict(), which may be the last fit's held-out fold.
note_held_out <- function(model, source) {
  last <- last_split(model)
  if (is.null(last) || !has_table_rows(source) || source$settings$rows < 3) {
    return()
  }
  some <- sampled_hashes(source, model)
  if (mean(some %in% last$training) <= 0.1) {
    the$last_split$held_out <- utils::head(c(last$held_out, list(some)), 8)
  }
  if (length(last$forgotten) > 0) {
    warn_of_seen_fold(input_hashes(source, model), last$training, last$forgotten)
  }
}

# Where rows are equal by chance, the two sides of one fit have many in common too. Says whether it
# warned.
warn_of_seen_fold <- function(held_out, trained, forgotten) {
  overlap <- max(mean(held_out %in% trained), mean(trained %in% held_out))
  is_seen <- overlap <= 0.1 && are_among(forgotten, held_out)
  if (is_seen) {
    warn_minnow(
      "This model was trained earlier on rows that are now held out, so metrics are too good.",
      "Make a new model for each fold, or use `cross_validate()`."
    )
  }
  is_seen
}
