# The arguments that fit(), fit_many() and the searches share, and the sources that they make.

fit_options <- function(batch_size = NULL, epochs = 1, validation_split = 0,
                        has_validation_data = FALSE, shuffle = TRUE, initial_epoch = 1,
                        steps_per_epoch = NULL, validation_steps = NULL,
                        validation_batch_size = NULL, validation_freq = 1) {
  settings <- list(
    first_epoch = check_whole(initial_epoch) - 1,
    epochs = check_whole(epochs, min = 0),
    steps_per_epoch = check_whole(steps_per_epoch, null = TRUE) %||% 0,
    validation_steps = check_whole(validation_steps, null = TRUE) %||% 0,
    validation_freq = vapply(
      check_numbers(validation_freq), check_whole, 0, arg = "validation_freq"
    )
  )
  check_number(validation_split, min = 0, below = 1)
  # As in Keras, data that is given takes the place of a split.
  split <- if (!has_validation_data && validation_split > 0) validation_split
  if (!is.null(validation_steps) && is.null(split) && !has_validation_data) {
    abort_unsupported("validation_steps", "It needs `validation_data` or `validation_split`.")
  }
  list(
    settings = settings, split = split, batch_size = check_batch_size(batch_size),
    validation_batch_size = check_whole(validation_batch_size, null = TRUE),
    shuffle = check_flag(shuffle)
  )
}

# For a model that has its own of these. They have been checked.
own_options <- function(options, batch_size, epochs) {
  options$batch_size <- batch_size %||% options$batch_size
  options$settings$epochs <- epochs %||% options$settings$epochs
  options
}

validation_batch_size_of <- function(options) options$validation_batch_size %||% options$batch_size

# The `training` source of checked data, and the `validation` source if its last rows are split off.
# `listed` are the rows to use, if not all.
fit_sources <- function(data, options, listed = NULL) {
  count <- if (is.null(listed)) data$rows else length(listed)
  if (!is.null(options$split)) {
    if (isFALSE(data$form$can_evaluate)) abort_no_loss(trains = FALSE)
    return(split_sources(data, options, listed, count))
  }
  list(training = table_source(data$tables, count, options$batch_size, 0, options$shuffle, listed))
}

split_sources <- function(data, options, listed, count) {
  rows <- training_count(count, options$split)
  first <- seq_len(rows)
  # A bag repeats rows, and the copies of each must be on one side.
  if (any(listed[-first] %in% listed[first])) listed <- listed[order(match(listed, listed))]
  held_out <- listed[-first]
  # If that would leave none, warn_of_skewed_split() says so.
  if (!all(held_out %in% listed[first])) held_out <- held_out[!held_out %in% listed[first]]
  list(
    training = table_source(
      data$tables, rows, options$batch_size, 0, options$shuffle, listed[first]
    ),
    validation = table_source(
      data$evaluation_tables, if (is.null(listed)) count - rows else length(held_out),
      validation_batch_size_of(options), rows,
      listed = held_out
    )
  )
}

training_count <- function(count, split) {
  rows <- floor(count * (1 - split))
  if (rows == 0 || rows == count) {
    abort_input(sprintf(
      "`validation_split` = %s leaves one side of %s empty.", split, counted(count, "row")
    ))
  }
  rows
}

# Warns of a split whose metrics would mislead.
warn_of_skewed_split <- function(data, sources) {
  for (target in data$targets) {
    numbers <- target$numbers()
    warn_of_one_sided_classes(
      numbers[rows_of(sources$training)], numbers[rows_of(sources$validation)],
      target$classes$levels, "`validation_split` leaves",
      "It holds out the last rows. Shuffle the rows first, or give `validation_data`."
    )
  }
  warn_of_copies(
    sources$training, sources$validation, data$given, "`validation_split` holds out",
    "Set rows aside before you resample or repeat any, and give those as `validation_data`."
  )
}

warn_of_one_sided_classes <- function(trained, held_out, levels, cause, remedy) {
  lone <- c(setdiff(trained, held_out), setdiff(held_out, trained))
  if (length(lone) > 0) {
    lone <- sort(lone)
    shown <- listing(if (length(levels) == 0) lone else quoted(levels[lone + 1]))
    warn_minnow(sprintf("%s these classes on one side only: %s.", cause, shown), remedy)
  }
}
