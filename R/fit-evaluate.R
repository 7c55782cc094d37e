#' Compute a model's loss and metrics
#'
#' `evaluate()` measures a [compiled][compile.minnow_model()] model on some data, such as a test
#' set. It does not change the weights.
#'
#' @inheritParams fit.minnow_model
#' @param verbose How much to print. 0 prints nothing and 2 prints the metrics. 1 and `"auto"` also
#'   show a progress bar on a console.
#' @param steps The maximum number of batches to read. The default is one pass over the data.
#' @param callbacks A list of callbacks made with [callback_lambda()] or [Callback()].
#' @return A named list of losses and metrics, with `loss` first.
#' @examples
#' model <- keras_model_sequential(1) |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.1), "mse", metrics = "mae")
#' fit(model, cars$speed, cars$dist, epochs = 50, verbose = 0)
#' evaluate(model, cars$speed, cars$dist)$mae
#' @export
evaluate <- function(object, ...) UseMethod("evaluate")

# Ours masks these generics, so it passes on what it does not know. It can't be that of generics,
# which would take the data in `evaluate(model, x = data)` for the model.
#' @export
evaluate.default <- function(object, ...) {
  package <- if (inherits(object, "python.builtin.object")) "tensorflow" else "generics"
  # From here, their generic would find this very method as its default.
  do.call(getExportedValue(package, "evaluate"), list(object, ...), TRUE, globalenv())
}

#' @rdname evaluate
#' @export
evaluate.minnow_model <- function(object, x = NULL, y = NULL, ..., batch_size = NULL,
                                  verbose = getOption("keras.verbose", default = "auto"),
                                  sample_weight = NULL, steps = NULL, callbacks = NULL,
                                  device = NULL, workers = NULL) {
  keras2_dots(..., .order = c("batch_size", "verbose", "sample_weight", "steps"))
  model <- model_state(object)
  source <- evaluation_source(model, x, y, sample_weight, batch_size, workers)
  if (is_stream(x)) steps <- whole_steps(steps)
  note_held_out(model, source)
  evaluate_pass <- function(handle, ...) {
    logs <- engine_evaluate(handle, ...)
    for (name in as_utf8(engine_coarse_metrics(handle))) warn_of_coarse_metric(model, name)
    logs
  }
  run_inference(model, "evaluate", evaluate_pass, source, steps, callbacks, verbose, device) |>
    as.list()
}

evaluation_source <- function(model, x, y, sample_weight, batch_size, workers) {
  workers <- check_workers(workers)
  check_compiled(model)
  undo <- undo_build(model)
  on.exit(undo())
  known <- known_encodings(model, "evaluate")
  source <- if (is_stream(x)) {
    refuse_for_stream(y = y, batch_size = batch_size, sample_weight = sample_weight)
    stream_source(model, x, known, "x", workers)
  } else {
    data <- check_data(model, x, y, sample_weight, known = known)
    source <- table_source(data$tables, data$rows, check_batch_size(batch_size))
    c(source, list(shapes = data$shapes, first = data))
  }
  on.exit()
  source
}

#' Predict with a model
#'
#' `predict()` computes a model's outputs for new data, one batch at a time. The model does not have
#' to be compiled.
#'
#' @inheritParams evaluate.minnow_model
#' @param object A model.
#' @param x The inputs: see [minnow-data].
#' @param verbose 1 and `"auto"` show a progress bar on a console, and 0 and 2 do not.
#' @param type `"response"` for the model's output, or `"class"` for the most likely class.
#' @return An array with a row for each sample, or a list of arrays if the model has several
#'   outputs. If the model was trained on a factor or on character labels, the columns are named
#'   after the classes.
#'
#' With `type = "class"`, a factor with the levels of the training labels. If those were logical,
#' the result is logical, and if they were numbers, it is class numbers counted from 0. An output
#' with one unit predicts the second class when it is above 0.5, or above 0 if the loss takes
#' logits. In a model with several outputs, the regression outputs are returned unchanged.
#' @examples
#' set.seed(1)
#' model <- keras_model_sequential() |>
#'   layer_dense(3, activation = "softmax") |>
#'   compile(optimizer_adam(0.1), "categorical_crossentropy")
#' fit(model, iris[1:4], iris$Species, epochs = 30, verbose = 0)
#' predict(model, iris[c(1, 51, 101), ])
#' predict(model, iris[c(1, 51, 101), ], type = "class")
#' @export
predict.minnow_model <- function(object, x, ..., batch_size = NULL,
                                 verbose = getOption("keras.verbose", default = "auto"),
                                 steps = NULL, callbacks = NULL, type = c("response", "class"),
                                 device = NULL, workers = NULL) {
  keras2_dots(..., .order = c("batch_size", "verbose", "steps"))
  model <- model_state(object)
  type <- if (missing(type)) "response" else check_choice(type, c("response", "class"))
  by_class <- if (type == "class") class_outputs(model)
  if (missing(x)) abort_input("`x` is missing.", "A model does not keep its training data.")
  check_has_call(model)
  check_verbose(verbose)
  plain <- is.null(c(batch_size, steps, callbacks, device, workers))
  outputs <- if (plain) cached_prediction(model, x)
  if (is.null(outputs)) {
    if (is_stream(x)) steps <- whole_steps(steps)
    source <- withCallingHandlers(
      input_source(model, x, batch_size, check_workers(workers)),
      # A cached plan would not repeat the warning.
      minnow_warning = function(warning) plain <<- FALSE
    )
    outputs <- if (identical(source$batches, 0)) {
      lapply(output_shapes(model, source$shapes), function(shape) array(0, c(0, shape)))
    } else {
      run_inference(model, "predict", engine_predict, source, steps, callbacks, verbose, device) |>
        lapply(with_skipped_rows, source, steps)
    }
    if (plain && !is_stream(x)) cache_predict_plan(model, x, source)
  }
  classes <- if (type == "class") decided_classes(model, outputs) else output_classes(model)
  for (i in seq_along(outputs)) {
    name <- if (type == "class" && !isFALSE(by_class[i])) predicted_classes else name_classes
    outputs[[i]] <- name(outputs[[i]], classes[[i]])
  }
  names(outputs) <- names(model$outputs)
  one_or_all(outputs)
}

class_outputs <- function(model) {
  by_class <- vapply(model$classes, `[[`, "", "type") != "values"
  if (length(by_class) > 0 && !any(by_class)) {
    abort_input(
      "`type = \"class\"` needs a model that was trained on one class for each sample.",
      "This one was trained on values: leave `type` out."
    )
  }
  by_class
}

input_source <- function(model, x, batch_size, workers) {
  force(workers)
  known <- known_encodings(model, "predict")
  if (is_stream(x)) {
    refuse_for_stream(batch_size = batch_size)
    return(stream_source(model, x, known, "x", workers))
  }
  tables <- input_tables(model, x, known, "x")
  source <- table_source(tables, common_rows(tables), check_batch_size(batch_size))
  review_new_inputs(model, x, tables, with_room(known, model))
  note_held_out(model, source)
  c(source, list(shapes = fed_shapes_of(tables)))
}

run_inference <- function(model, mode, engine_call, source, steps, callbacks, verbose, device) {
  steps <- check_whole(steps, null = TRUE)
  limit_steps(source, steps, "steps")
  callbacks <- check_callbacks(callbacks)
  total <- if (is.na(source$batches)) steps %||% NA else min(steps, source$batches)
  params <- list(verbose = check_verbose(verbose), steps = total)
  context <- new_context(model, mode, params, device, list(source), total)
  session <- function() {
    on.exit(end_context(context))
    start_context(context, callbacks[have_trait(callbacks, "runs_in_inference")])
    result <- engine_call(context$session$handle, steps %||% 0, context$listeners)
    pull_states(context$session)
    result
  }
  explain_memory(context, session())
}
