# A data set is an environment that describes batches for the engine. Each kind has a method for:
#
# - dataset_source(): its source for a model, which has targets unless `known` is NULL.
# - dataset_batch(): the batch at a step, in R.

new_dataset <- function(class, fields) {
  dataset <- list2env(c(fields, position = 0), parent = topenv())
  dataset$reset <- function() {
    position <<- 0 # nolint: object_usage_linter.
    invisible()
  }
  environment(dataset$reset) <- dataset
  structure(dataset, class = c(class, "minnow_dataset"))
}

is_dataset <- function(x) inherits(x, "minnow_dataset")

# `use` has the `arg` that named it, and perhaps `known`, `class_weight`, `workers` and `validates`.
dataset_source <- function(dataset, model, use) UseMethod("dataset_source")

dataset_batch <- function(dataset, step) UseMethod("dataset_batch")

#' @export
length.minnow_dataset <- function(x) as.integer(ceiling(x$n / x$batch_size))

# One pass over a data set, as a generator.
dataset_generator <- function(dataset) {
  force(dataset)
  step <- -1
  function() {
    step <<- step + 1
    if (step < length(dataset)) dataset_batch(dataset, step)
  }
}

# Gives the model that input, if it has been waiting for one.
check_dataset_shape <- function(model, shape, arg, remedy) {
  if (length(input_names(model)) != 1 || !is.null(model$preprocess)) {
    abort_input(sprintf("`%s` is a data set, which suits only a model with one plain input.", arg))
  }
  if (!is_built(model)) build_sequential(model, shape)
  wanted <- shape_of(model$inputs[[1]])
  if (!fits_shape(shape, wanted)) abort_shape(list(shape = shape), wanted, arg, remedy)
}

abort_no_targets <- function(arg) {
  abort_input(sprintf("`%s` has no labels.", arg), "Such a data set is for `predict()`.")
}
