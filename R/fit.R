#' Train a model
#'
#' Trains the model in place, going on from its present weights and optimizer state. Training for
#' two epochs twice gives exactly what four epochs give, even across [saveRDS()] or [save_model()].
#'
#' An interrupt or an error leaves the model usable at its last whole step, and [get_history()]
#' gives the epochs that ended. A step whose loss or gradient is not finite is not applied, and
#' raises a `minnow_diverged_error`. If the GPU itself fails, the model is left at its last whole
#' epoch.
#'
#' If the device spends most of its time waiting for a data set or a generator, a message says so,
#' with the remedy. The history's `timing` has the figures.
#'
#' @param object A compiled model.
#' @param x,y The inputs and targets: see [minnow-data].
#' @param ... Nothing, apart from [keras 2's spellings][keras2].
#' @param batch_size The number of samples in each step: 32 by default.
#' @param epochs The number of the last epoch. An epoch is one pass over the data.
#' @param callbacks A list of callbacks, such as [callback_early_stopping()].
#' @param validation_split The share of the rows, taken from the end, to evaluate on after each
#'   epoch and not train on. There is a warning if they lack a class, or repeat the training rows.
#' @param validation_data Data to evaluate on in their place: `list(x, y)`,
#'   `list(x, y, sample_weight)`, a data set or a generator.
#' @param shuffle Whether each epoch takes the rows in a new order. A data set has its own setting.
#' @param class_weight A list of weights for the training loss, named by level or by class number.
#'   Classes left out have the weight 1.
#' @param sample_weight The weight of each row in the loss, or a list of such for several outputs.
#'   For an output with steps or pixels, it can be an array with a weight for each of those.
#' @param initial_epoch The number of the first epoch.
#' @param steps_per_epoch The batches in an epoch, if not a whole pass. The next epoch goes on from
#'   there, and the data starts again when it runs out.
#' @param validation_steps The most batches to evaluate.
#' @param validation_batch_size By default, `batch_size`.
#' @param validation_freq Validates every so many epochs, or in each of several listed ones.
#' @param verbose 0 is silent and 2 writes a line for each epoch. 1 and `"auto"` add a progress bar
#'   on a console.
#' @param view_metrics Whether to draw the metrics while training runs. `"auto"` does so in
#'   RStudio's Viewer, unless `verbose` is 0 or there is only one epoch. Without a viewer, `TRUE`
#'   opens a browser. It is redrawn every second at first, and later every five.
#' @param device Where to run, in place of the session's [device][use_device()].
#' @param workers The number of threads that prepare an image data set ahead of the device: by
#'   default, one fewer than [get_threads()] and at least 1. R's own thread joins in when it would
#'   have to wait, and with 0 it does everything. Results do not depend on it.
#' @return The [history][get_history()], invisibly.
#' @examples
#' set.seed(1)
#' model <- keras_model_sequential() |>
#'   layer_dense(16, activation = "relu") |>
#'   layer_dense(3, activation = "softmax") |>
#'   compile(optimizer_adam(0.02), "sparse_categorical_crossentropy", metrics = "accuracy")
#' history <- fit(model, iris[1:4], iris$Species, epochs = 30, verbose = 0)
#' history
#' @export
fit.minnow_model <- function(object, x = NULL, y = NULL, ..., batch_size = NULL, epochs = 1L,
                             callbacks = NULL, validation_split = 0, validation_data = NULL,
                             shuffle = TRUE, class_weight = NULL, sample_weight = NULL,
                             initial_epoch = 1L, steps_per_epoch = NULL, validation_steps = NULL,
                             validation_batch_size = NULL, validation_freq = 1L,
                             verbose = getOption("keras.verbose", default = "auto"),
                             view_metrics = getOption("keras.view_metrics", default = "auto"),
                             device = NULL, workers = NULL) {
  dots <- keras2_dots(..., .order = c("batch_size", "epochs", "verbose", "callbacks"))
  workers <- check_workers(workers)
  if (is_stream(x)) steps_per_epoch <- whole_steps(steps_per_epoch)
  if (is_stream(validation_data)) validation_steps <- whole_steps(validation_steps)
  model <- model_state(object)
  check_compiled(model)
  check_not_fitting(model)
  if (missing(epochs)) tell_default(model, "epochs", length(c(dots, workers)) > 0)
  verbose <- check_verbose(verbose)
  callbacks <- check_callbacks(callbacks)
  options <- fit_options(
    batch_size, epochs, validation_split, !is.null(validation_data), shuffle, initial_epoch,
    steps_per_epoch, validation_steps, validation_batch_size, validation_freq
  )
  views <- check_view(view_metrics, verbose, epochs)

  undo <- undo_build(model)
  on.exit(undo())
  if (is_stream(x)) {
    refuse_for_stream(
      y = y, batch_size = batch_size, sample_weight = sample_weight,
      validation_split = options$split
    )
    known <- known_encodings(model)
    sources <- list(training = stream_source(model, x, known, "x", workers, class_weight))
    data <- sources$training$first
  } else {
    data <- check_data(model, x, y, sample_weight, class_weight)
    sources <- fit_sources(data, options)
    if (!is.null(options$split)) warn_of_skewed_split(data, sources)
  }
  if (!is.null(validation_data)) {
    if (is_stream(validation_data)) refuse_for_stream(validation_batch_size = validation_batch_size)
    sources$validation <- validation_source(
      model, validation_data, validation_batch_size_of(options), data, workers
    )
    warn_lopsided_datasets(sources)
    warn_of_validation_form(model, sources)
    warn_of_copies(
      sources$training, sources$validation, data$given, "`validation_data` has",
      "Split the data so that no row is on both sides, and before you resample it."
    )
  }
  on.exit()
  invisible(fit_model(model, data, sources, options$settings, callbacks, verbose, device, views))
}

validation_source <- function(model, given, batch_size, training_data, workers) {
  known <- encodings_after(training_data, "validate")
  if (is_stream(given)) {
    return(stream_source(model, given, known, "validation_data", workers))
  }
  parts <- unpack_batch(given, "`validation_data`", may_lack_targets(model, FALSE))
  data <- check_data(
    model, parts$x, parts$y, parts$sample_weight,
    known = known, args = sprintf("validation_data[[%d]]", 1:3)
  )
  table_source(data$tables, data$rows, batch_size)
}
