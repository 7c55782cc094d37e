#' Small helpers from keras 2
#'
#' These functions exist so that scripts for keras 2 run unchanged.
#'
#' | Function | In minnow |
#' |---|---|
#' | `normalize()` | calls [op_normalize()] |
#' | `predict_proba()` | calls [predict()][predict.minnow_model()] |
#' | `tuple()`, `keras_array()` | return an R list and R arrays |
#' | `use_session_with_seed()` | calls [set_random_seed()]. Threads do not affect results |
#' | `is_keras_available()` | returns `TRUE` |
#' | `install_keras()`, `use_python()` and similar | only say that minnow does not need Python |
#' | `multi_gpu_model()` | returns the model with a warning, because it trains on one GPU |
#'
#' @param x An array, or for `keras_array()` a vector or a list of such.
#' @param axis,order The axis, counted from 1, and the order of the norm.
#' @param object,model A model.
#' @param batch_size,verbose,steps As in [predict()][predict.minnow_model()].
#' @param ... For `tuple()`, the elements, or one list of them. The other functions ignore these
#'   arguments.
#' @param seed A whole number.
#' @param disable_gpu Whether to [use the CPU][use_device()] from now on.
#' @param convert,dtype,disable_parallel_cpu,quiet,version,cpu_merge,cpu_relocation Have no effect.
#' @param gpus The number of GPUs. It is used only in the warning.
#' @return See the table.
#' @examples
#' normalize(rbind(c(3, 4)))
#' @name keras2-helpers
NULL

#' @rdname keras2-helpers
#' @export
normalize <- function(x, axis = -1, order = 2) op_normalize(x, axis, order)

#' @rdname keras2-helpers
#' @export
predict_proba <- function(object, x, batch_size = NULL, verbose = 0, steps = NULL) {
  outputs <- predict(object, x, batch_size = batch_size, verbose = verbose, steps = steps)
  if (!is.list(outputs) && any(outputs < 0 | outputs > 1, na.rm = TRUE)) {
    warn_minnow(
      "The model's output is outside 0 to 1, so these are not probabilities.",
      "Put logits through `op_sigmoid()` or `op_softmax()`."
    )
  }
  outputs
}

#' @rdname keras2-helpers
#' @export
tuple <- function(..., convert = FALSE) {
  parts <- list_dots(...)
  if (length(parts) == 1 && is_bare_list(parts[[1]])) parts[[1]] else parts
}

#' @rdname keras2-helpers
#' @export
keras_array <- function(x, dtype = NULL) {
  if (is_bare_list(x)) {
    return(lapply(x, keras_array))
  }
  if (is.atomic(x) && !is.null(x) && !is.object(x)) as.array(x) else x
}

#' @rdname keras2-helpers
#' @export
use_session_with_seed <- function(seed, disable_gpu = TRUE, disable_parallel_cpu = TRUE,
                                  quiet = FALSE) {
  if (check_flag(disable_gpu)) use_device("CPU")
  set_random_seed(seed)
}

#' @rdname keras2-helpers
#' @export
is_keras_available <- function(version = NULL) TRUE

#' @rdname keras2-helpers
#' @export
multi_gpu_model <- function(model, gpus = NULL, cpu_merge = TRUE, cpu_relocation = FALSE) {
  model_state(model)
  warn_minnow(
    sprintf("The model trains on one device, not on %s GPUs.", toString(gpus %||% "all")),
    "`fit_many()` and the searches spread several models over the GPUs."
  )
  model
}

#' @rdname keras2-helpers
#' @export
install_keras <- function(...) message("minnow uses no Python, so there is nothing to set up.")

#' @rdname keras2-helpers
#' @export
use_python <- install_keras

#' @rdname keras2-helpers
#' @export
use_virtualenv <- install_keras

#' @rdname keras2-helpers
#' @export
use_condaenv <- install_keras
