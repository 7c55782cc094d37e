#' TensorFlow's names
#'
#' minnow has no TensorFlow. `tf` has those of its members that Keras scripts use most, on minnow's
#' own [operations][tracing], so outside a traced function they give R arrays. Their axes and
#' indices count from 0, as TensorFlow's do. Any other member is an error that names the nearest
#' function. For the real one, write `tensorflow::tf`.
#'
#' | Members | Which |
#' |---|---|
#' | maths, also in `tf$math` | `reduce_sum()` and its like, `argmax()`, `matmul()`, `exp()`, ... |
#' | tensors | `constant()`, `cast()`, `shape()`, `range()`, `stack()`, `concat()`, ... |
#' | `tf$nn`, `tf$random` | activations; `normal()`, `uniform()` and `set_seed()` |
#' | `tf$strings` | `lower()`, `upper()`, `strip()`, `regex_replace()` and `join()`, on R's text |
#' | `tf$io`, `tf$image` | `read_file()`, `decode_*()`, `resize()` and `convert_image_dtype()` |
#' | `tf$data` | `AUTOTUNE`, and `experimental$CsvDataset()`, which reads the whole file |
#' | `tf$train` | `latest_checkpoint()`: the file in a folder that was written last |
#' | `tf$distribute` | `MirroredStrategy()`, which has one replica and says so |
#'
#' `names(tf)` lists them all.
#'
#' @section Gradient tapes:
#' `with(tf$GradientTape() %as% tape, code)` and then `tape$gradient(target, sources)` work in a
#' [Model()]'s step, where they are [gradients()], and in a training loop of your own.
#'
#' In a loop, `code` is traced and runs on the CPU as it ends, so it can't branch on a tensor. The
#' variables that it has set are then R arrays. From then on the layers that it has called give
#' their `$weights` and `$trainable_weights` as tensors, for `tape$gradient()` and for
#' `optimizer$apply()`. For a gradient by an array, call `tape$watch(x)` first. An optimizer's state
#' is kept with the weights, for each set of its settings, until the R session ends.
#'
#' Each turn of such a loop is traced anew. A `train_step` is traced once, is many times faster,
#' and can use a GPU.
#'
#' @section Arrays in place of tensors:
#' On an R array, `[` is R's. Within `tf_function()` and [dataset_map()], it is [op_subset()] where
#' an index is one that R lacks, as in `x[2:NA]` or `x[1, all_dims()]`, and in `x@@r[...]`.
#' `x@@py[...]` counts from 0, as do all arrays of a function that sets the option
#' `tensorflow.extract.style` to `"python"`. A `for` loop there can go over a data set, all of which
#' it reads first.
#'
#' @param object A tape.
#' @param name The variable to put it in.
#' @param f A function.
#' @param x,data An array, or text.
#' @param dtype,shape What to give `x`, if not `NULL`.
#' @param ... For `tf_function()`, `jit_compile` and `reduce_retracing`, which have no effect.
#' @return `tf_function()` gives `f`, uncompiled. `as_tensor()` and `np_array()` give an R array.
#' @format NULL
#' @examples
#' model <- keras_model_sequential(1) |> layer_dense(1)
#' optimizer <- optimizer_adam(0.5)
#' for (step in 1:5) {
#'   with(tf$GradientTape() %as% tape, {
#'     loss <- tf$reduce_mean((model(cbind(cars$speed)) - cbind(cars$dist))^2)
#'   })
#'   optimizer$apply(tape$gradient(loss, model$trainable_weights), model$trainable_weights)
#'   print(loss)
#' }
#' @export
tf <- structure(list(path = "tf"), class = "minnow_module")

#' @rdname tf
#' @export
tf_function <- function(f, ...) {
  check_dots(..., .known = c("jit_compile", "reduce_retracing"))
  for_tensor_code(check_function(f))
}

#' @rdname tf
#' @export
as_tensor <- function(x, dtype = NULL, ..., shape = NULL) {
  check_dots(...)
  x <- op_convert_to_tensor(x, dtype)
  in_given_shape <- function(x) {
    if (is.null(shape)) op_copy(x) else
      if (op_ndim(x) == 0) op_broadcast_to(x, shape) else op_reshape(x, shape)
  }
  if (is.character(x)) moved_text(x, in_given_shape) else in_given_shape(x)
}

#' @rdname tf
#' @export
np_array <- function(data, dtype = NULL) as_tensor(data, dtype)

members_in <- function(module) {
  switch(.subset2(module, "path"),
    tf = c(
      tf_maths(), tf_tensors(), tf_constants,
      GradientTape = new_tape, "function" = tf_function
    ),
    "tf$math" = tf_maths(),
    "tf$nn" = tf_activations(),
    "tf$random" = tf_random(),
    "tf$strings" = tf_strings(),
    "tf$io" = c(tf_decoders(), read_file = read_whole_file),
    "tf$image" = c(tf_decoders(), resize = tf_resize, convert_image_dtype = convert_image_dtype),
    "tf$data" = list(AUTOTUNE = -1L),
    "tf$data$experimental" = list(AUTOTUNE = -1L, CsvDataset = csv_dataset),
    "tf$distribute" = list(MirroredStrategy = one_replica),
    "tf$train" = list(latest_checkpoint = latest_checkpoint)
  )
}

submodules <- list(
  tf = c("math", "nn", "random", "strings", "io", "image", "data", "train", "distribute"),
  "tf$data" = "experimental"
)

#' @export
names.minnow_module <- function(x) {
  sort(c(names(members_in(x)), submodules[[.subset2(x, "path")]]), method = "radix")
}

#' @export
`$.minnow_module` <- function(x, name) {
  path <- paste0(.subset2(x, "path"), "$", name)
  members <- members_in(x)
  if (name %in% names(members)) {
    return(members[[name]])
  }
  if (!name %in% submodules[[.subset2(x, "path")]]) {
    abort_input(sprintf("minnow has no TensorFlow, and its `tf` lacks `%s`.", path), c(
      nearest_to_member(name, path), "`?tf` lists what it has."
    ))
  }
  structure(list(path = path), class = "minnow_module")
}

#' @export
`[[.minnow_module` <- function(x, i) `$.minnow_module`(x, check_string(i))

#' @export
print.minnow_module <- function(x, ...) {
  say("<", .subset2(x, "path"), ", with ", counted(length(names(x)), "member"), ">")
  invisible(x)
}

nearest_to_member <- function(name, path) {
  if (path %in% names(module_remedies)) {
    return(module_remedies[[path]])
  }
  stem <- sub("^reduce_", "", snake_case(name))
  ours <- paste0(c("op_", "op_image_", "random_", "dataset_", "layer_"), stem)
  found <- intersect(ours, supported_exports("_"))
  if (length(found) > 0) sprintf("Use `%s()`, whose axes count from 1.", found[1])
}

module_remedies <- c(
  "tf$keras" = "Call minnow's own functions, such as `layer_dense()` and `optimizer_adam()`.",
  "tf$config" = "Use `list_physical_devices()`, `set_memory_growth()` or `set_memory_limit()`.",
  "tf$device" = "Use `with_device()`.",
  "tf$Variable" = "Make a weight with `self$add_weight()`, in a `Layer()`.",
  "tf$linalg" = "Use `op_matmul()`, `op_norm()` and the other `op_*()` functions.",
  "tf$data$Dataset" = "Use `tensor_slices_dataset()` and the `dataset_*()` verbs.",
  "tf$summary" = "Use `callback_tensorboard()`.",
  "tf$saved_model" = "Use `save_model()` and `load_model()`."
)
