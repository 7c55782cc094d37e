# The settings that minnow() trains. They were chosen on the tables of `tools/bench`, to differ in
# what they are good at.

# Each number has `bins` that give `size` features, which learn at `bin_rate` and start as its rank
# times `rank`. `noise` is added to the numbers. Each feature's scale learns at `scale_rate`, from
# `flag_scale` for a flag, under a `lasso` penalty for the whole table. `skip` is the rate of a path
# from the features straight to the output. Of a wide table, it reads only `columns` for each row.
# `duration` multiplies the epochs.
new_setting <- function(name, hidden = c(96, 96), activation = "relu", rate = 0.05, decay = 0.02,
                        bins = 24, size = 3, bin_rate = 1, rank = 0, noise = 0, scale_rate = 1,
                        flag_scale = 1, lasso = 0, input_dropout = 0, dropout = 0, skip = 0.3,
                        columns = 0.5, duration = 1) {
  # These follow from the table.
  c(as.list(environment()), list(epochs = NULL, batch_size = NULL))
}

# In the order that they train, so that a time limit leaves the most useful.
tabular_settings <- function() {
  list(
    new_setting("binned", rate = 0.2, decay = 0.03, bin_rate = 0.3),
    new_setting(
      "smooth", c(128, 128, 128), "gelu",
      rate = 0.15, decay = 0.04, bins = 0, scale_rate = 0.5, dropout = 0.1, skip = 0, columns = 4
    ),
    new_setting(
      "fine", c(96, 64),
      rate = 0.03, decay = 0.04, bins = 48, size = 2, bin_rate = 2, flag_scale = 0.5, columns = 0.15
    ),
    new_setting("sparse", rate = 0.07, scale_rate = 3, lasso = 4, dropout = 0.1, columns = 0.04),
    new_setting(
      "masked",
      rate = 0.1, bins = 16, bin_rate = 0.3, rank = 1.5, noise = 0.1, scale_rate = 0.3,
      flag_scale = 0.5, input_dropout = 0.2, skip = 1, columns = 1.5
    )
  )
}

tabular_portfolio <- function(task, effort, hidden, penalty) {
  rows <- length(task$folds)
  settings <- tabular_settings()
  # With many rows, one network is nearly as good as several.
  count <- switch(effort, quick = 2, normal = if (rows > 5e4) 3 else 5, thorough = 5)
  settings <- settings[seq_len(count)]
  if (effort == "thorough") settings <- c(settings, lapply(settings, larger_setting))
  epochs <- min(max(50 * sqrt(3000 / rows), 3), 100) * if (effort == "quick") 0.5 else 1
  epochs <- min(epochs, affordable_epochs(task))
  # Cox's loss compares the rows of a batch.
  least_batch <- if (identical(task$response$family$name, "cox")) 64 else 16
  lapply(settings, function(setting) {
    setting$epochs <- ceiling(epochs * setting$duration)
    setting$batch_size <- min(max(1.4 * sqrt(rows), least_batch), 384)
    setting$hidden <- hidden %||% (16 * round(setting$hidden * width_factor(rows) / 16))
    setting$decay <- penalty %||% (setting$decay * min(sqrt(2e4 / rows), 1))
    # With few rows, a high rate makes the loss jump from epoch to epoch.
    setting$rate <- min(setting$rate, max(rows / 4000, 0.05))
    # A bin of a few rows would only learn them by heart.
    setting$bins <- ceiling(setting$bins * min(max(rows / 700, 0.2), 1))
    # Bins for hundreds of numbers would cost more than all the rest.
    numbers <- min(NCOL(task$inputs$numbers), kept_columns(setting, rows))
    if (numbers > 200) setting[c("bins", "size")] <- list(min(setting$bins, 8), 1)
    setting
  })
}

# So that the first setting ends on every fold within a time limit, by a slow processor's rate.
affordable_epochs <- function(task) {
  if (is.null(task$clock)) {
    return(Inf)
  }
  row_seconds <- 2e-6 + 2e-7 * sum(vapply(task$inputs, ncol, 0))
  folds <- max(task$folds)
  epoch_seconds <- row_seconds * length(task$folds) * (folds - 1) / min(get_threads(), folds)
  max(floor(task$clock$limit / 2 / epoch_seconds), 1)
}

width_factor <- function(rows) min(max((rows / 1e4)^0.2, 1), 1.34)

larger_setting <- function(setting) {
  larger <- list(name = paste("large", setting$name), hidden = 2 * setting$hidden, duration = 2)
  utils::modifyList(setting, larger)
}

# A short warm-up, and then a straight descent.
rate_shape <- list(at = c(0, 0.1, 1), rates = c(0.1, 1, 0))

# A whole schedule whose rates add up to a little less than the setting's did by its `best` epoch.
# Stopping there would leave the noise of a high rate in the weights.
shortened_setting <- function(setting, best) {
  if (is.na(best)) {
    return(setting)
  }
  times <- (seq_len(best) - 0.5) / setting$epochs
  total <- 0.7 * sum(stats::approx(rate_shape$at, rate_shape$rates, times)$y)
  setting$epochs <- min(max(best, 8), setting$epochs)
  setting$rate <- setting$rate * min(2 * total / setting$epochs, 1)
  setting
}

kept_columns <- function(setting, rows) ceiling(setting$columns * max(rows, 200))

# Whether a fold is too small to choose an epoch by, so that the choice would flatter its own error.
has_small_folds <- function(response, folds) {
  length(folds) < 1000 || informative_rows(response) < 100 * max(folds)
}

# The effective sample size, by how hard each row pulls on the base rate. It is small where a few
# rows decide the loss: the cases of a rare outcome, outliers, or rows of great weight.
informative_rows <- function(response) {
  pulls <- sqrt(rowSums(base_rate_slopes(response)^2))
  if (any(pulls > 0)) effective_rows(pulls / max(pulls)) else length(pulls)
}
