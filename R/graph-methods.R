# What scripts call on layers and models with `$`, as they would in Python. R/graph-fields.R has the
# help page.

# Each takes the layer's handle first.
layer_methods_by_name <- list(
  build = function(.self, input_shape) build_on_request(state_of(.self), input_shape),
  compute_output_shape = function(.self, input_shape) {
    copy <- unserialize(serialize(state_of(.self), NULL, xdr = FALSE))
    node <- build_on_shapes(copy, without_batch_axes(input_shape))
    one_or_all(lapply(node$shapes, function(shape) c(NA, as.integer(shape))))
  },
  count_params = function(.self) count_params(.self),
  get_config = function(.self) get_config(.self),
  get_weights = function(.self) get_weights(.self),
  reset_state = function(.self) reset_state(.self),
  reset_states = function(.self) reset_state(.self),
  set_weights = function(.self, weights) set_weights(.self, weights)
)

model_methods_by_name <- list(
  add = function(.self, layer, rebuild = TRUE) add_to_model(.self, layer),
  pop = function(.self, ...) pop_layer(.self, ...),
  get_layer = function(.self, name = NULL, index = NULL) {
    get_layer(.self, name, if (!is.null(index)) index + (check_whole(index, min = -Inf) >= 0))
  },
  summary = function(.self, ...) summary(.self, ...),
  compile = function(.self, ...) compile(.self, ...),
  fit = function(.self, x = NULL, y = NULL, ..., initial_epoch = 0) {
    fit(.self, x, y, ..., initial_epoch = check_whole(initial_epoch, min = 0) + 1)
  },
  evaluate = function(.self, ..., return_dict = TRUE) {
    logs <- evaluate(.self, ...)
    if (check_flag(return_dict)) logs else loss_or_logs(unname(logs))
  },
  predict = function(.self, ...) predict(.self, ...),
  train_on_batch = function(.self, ...) train_on_batch(.self, ...),
  test_on_batch = function(.self, ...) test_on_batch(.self, ...),
  predict_on_batch = function(.self, ...) predict_on_batch(.self, ...),
  save = function(.self, filepath, overwrite = TRUE, ...) {
    save_model(.self, filepath, overwrite, ...)
  },
  save_weights = function(.self, ...) save_model_weights_hdf5(.self, ...),
  load_weights = function(.self, ...) load_model_weights_hdf5(.self, ...),
  to_json = function(.self) model_to_json(.self)
)

methods_of <- function(state) {
  own <- if (is_model_state(state)) model_methods_by_name else layer_type(state$kind)$methods
  c(layer_methods_by_name, own)
}

add_to_model <- function(object, layer) {
  model <- model_state(object)
  if (is_tensor(layer) && length(model$layers) == 0) {
    build_sequential(model, shape_of(layer))
  } else {
    compose(state_of(layer), object)
  }
  invisible(object)
}

# From a shape with its batch axis, or a list of such.
without_batch_axes <- function(input_shape) {
  is_several <- is_bare_list(input_shape) && all(lengths(input_shape) > 1)
  lapply(if (is_several) input_shape else list(input_shape), function(one) {
    sizes <- shape(one)
    if (length(sizes) < 2) abort_argument("input_shape", "a shape with the batch axis first", one)
    sizes[-1]
  })
}

# Within a trace, a layer is built by its first call.
build_on_request <- function(state, input_shape) {
  if (!is.null(the$trace) || is_built(state) || isTRUE(state$has_built)) {
    return(invisible())
  }
  if (!is.null(state$core)) {
    build_custom_model(state, without_batch_axes(input_shape))
  } else if (is_model_state(state)) {
    build_sequential(state, without_batch_axes(input_shape)[[1]])
  } else if (state$kind == "custom") {
    build <- members_of(state)$build
    if (length(formals(build)) > 0) build(input_shape) else build()
    state$has_built <- TRUE
  } else {
    build_on_shapes(state, without_batch_axes(input_shape))
  }
  invisible()
}
