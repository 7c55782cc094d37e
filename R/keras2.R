#' Spellings from keras 2
#'
#' Scripts that were written for the keras package run as they are.
#'
#' * `fit_generator()`, `evaluate_generator()` and `predict_generator()` are
#'   [fit()][fit.minnow_model()], [evaluate()] and [predict()][predict.minnow_model()] for a data
#'   set or a generator. The number of steps can be left out.
#' * Those three take `workers`. They accept `use_multiprocessing` and `max_queue_size`, which have
#'   no effect.
#'
#' @param object A model.
#' @param generator A [data set][image_dataset_from_directory()] or a [generator][minnow-data].
#' @param steps_per_epoch,validation_steps,steps Numbers of batches. A fraction is dropped.
#' @param initial_epoch The number of epochs that have been done.
#' @param max_queue_size Has no effect.
#' @param workers The number of threads that prepare images: see [fit()][fit.minnow_model()].
#' @param ... Passed on.
#' @inheritParams fit.minnow_model
#' @return What the function that each stands for returns.
#' @examples
#' images <- flow_images_from_data(array(runif(8 * 25), c(8, 5, 5, 1)), runif(8), batch_size = 4)
#' model <- keras_model_sequential() |>
#'   layer_flatten(input_shape = c(5, 5, 1)) |>
#'   layer_dense(1) |>
#'   compile("adam", "mse")
#' fit_generator(model, images, steps_per_epoch = images$n / images$batch_size, epochs = 2)
#' @name keras2
NULL

#' @rdname keras2
#' @export
fit_generator <- function(object, generator, steps_per_epoch = NULL, epochs = 1,
                          verbose = getOption("keras.fit_verbose", getOption("keras.verbose", 1)),
                          callbacks = NULL,
                          view_metrics = getOption("keras.view_metrics", default = "auto"),
                          validation_data = NULL, validation_steps = NULL, class_weight = NULL,
                          max_queue_size = 10, workers = NULL, initial_epoch = 0, ...) {
  check_stream(generator)
  fit(
    object, generator,
    steps_per_epoch = steps_per_epoch, epochs = epochs, verbose = verbose, callbacks = callbacks,
    view_metrics = view_metrics, validation_data = validation_data,
    validation_steps = validation_steps, class_weight = class_weight, workers = workers,
    initial_epoch = check_whole(initial_epoch, min = 0) + 1, ...
  )
}

#' @rdname keras2
#' @export
evaluate_generator <- function(object, generator, steps = NULL, max_queue_size = 10,
                               workers = NULL, callbacks = NULL, verbose = 0, ...) {
  check_stream(generator)
  evaluate(
    object, generator,
    steps = steps, workers = workers, callbacks = callbacks, verbose = verbose, ...
  )
}

#' @rdname keras2
#' @export
predict_generator <- function(object, generator, steps = NULL, max_queue_size = 10, workers = NULL,
                              verbose = 0, callbacks = NULL, ...) {
  check_stream(generator)
  predict(
    object, generator,
    steps = steps, workers = workers, callbacks = callbacks, verbose = verbose, ...
  )
}

check_stream <- function(generator) {
  if (!is_stream(generator)) abort_argument("generator", "a data set or a function", generator)
}

# What fit(), evaluate() and predict() take besides their own arguments.
loader_dots <- c("use_multiprocessing", "max_queue_size")
