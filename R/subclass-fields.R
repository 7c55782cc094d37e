# The fields of a Layer() or a Model(), among which are its inner layers.

# The methods and fields of a Layer() or a Model(), while it has them.
members_of <- function(state) parts_in((state$core %||% state)$definition)$members

# A list of the field's value, or NULL.
custom_field <- function(state, name) {
  members <- members_of(state)
  method <- method_for_callers(state, name, members)
  if (!is.null(method)) {
    return(list(method))
  }
  if (!is.null(members) && exists(name, members, inherits = FALSE)) {
    if (!is.null(the$trace)) note_read(state, name)
    value <- members[[name]]
    return(list(if (inherits(value, "minnow_property")) value() else value))
  }
  inner <- (state$core %||% state)$sublayers[[name]]
  if (!is.null(inner)) list(handle_of(inner))
}

# What `layer$build` and `layer$compute_mask` are to other code, if not the class's own.
method_for_callers <- function(state, name, members) {
  if (name == "build") {
    function(input_shape) build_on_request(state, input_shape)
  } else if (name == "compute_mask" && is.null(members$compute_mask)) {
    function(inputs, mask = NULL) {
      if (!is.null(the$trace)) {
        return(masks_of(handle_of(state)(inputs, mask = mask)))
      }
      array_mask(call_eagerly(state, inputs, FALSE, compact(list(mask = mask))))
    }
  }
}

# The layers that a user sees in a model.
listed_layers <- function(model) {
  if (is.null(model$core)) model$layers else own_sublayers(model$core)
}

note_read <- function(state, name) {
  # A direct call runs the code again each time.
  if (the$trace$is_direct) {
    return()
  }
  parts <- parts_in((state$core %||% state)$definition)
  kind <- if (is.null(the$trace$step)) "read_by_call" else "read_by_step"
  parts[[kind]] <- union(parts[[kind]], name)
}

# A step is traced again for the next fit. A `call` is not, since models are built on it.
note_change <- function(state, name) {
  parts <- parts_in((state$core %||% state)$definition)
  steps <- intersect(state$own_steps, names(state$compiled))
  for (step in steps) state$compiled[[step]]$mark <- NULL
  is_fitting <- length(the$fitting) > 0
  if (name %in% c(parts$read_by_call, if (is_fitting) parts$read_by_step)) {
    warn_minnow(
      sprintf("`%s` has been traced, so the model goes on with its former value.", name),
      "For a number that changes, use a weight that is not trainable, and its `$assign()`."
    )
  }
}

note_kept_tensors <- function(value) {
  trace <- the$trace
  if (isFALSE(trace$is_building) && length(tensors_within(value)) > 0) trace$keeps_tensors <- TRUE
}

set_custom_field <- function(state, name, value) {
  is_new <- is.null(the$trace) && !identical(members_of(state)[[name]], value)
  if (is_new) note_change(state, name)
  note_kept_tensors(value)
  owner <- state$core %||% state
  inner <- lapply(layers_within(value), state_of)
  if (length(inner) > 0 && is_model_state(owner) && anyNA(positions_of(inner, parts_of(owner)))) {
    abort_input(
      sprintf("`%s` is a layer that is not between the model's inputs and outputs.", name)
    )
  }
  for (part in if (!is_model_state(owner)) inner) {
    adopt_layer(owner, part, if (is.function(value)) name else "")
  }
  members <- members_of(state)
  members[[name]] <- if (name != "built") value else members[[name]]
}

# Without those that are only within others.
own_sublayers <- function(layer) {
  within <- unlist(
    lapply(layer$sublayers, function(inner) setdiff_states(parts_of(inner), list(inner)))
  )
  unname(setdiff_states(layer$sublayers, within))
}

setdiff_states <- function(states, others) states[is.na(positions_of(states, others))]

layers_within <- function(x) {
  if (inherits(x, "minnow_layer")) {
    list(x)
  } else {
    if (is_bare_list(x)) unlist(lapply(unname(x), layers_within))
  }
}

adopt_layer <- function(layer, inner, name = "") {
  if (!is.na(position_of(layer, parts_of(inner)))) abort_input("A layer can't contain itself.")
  if (is.na(position_of(inner, layer$sublayers))) {
    names <- names_or_blanks(layer$sublayers)
    layer$sublayers <- stats::setNames(
      c(layer$sublayers, inner), c(replace(names, names == name, ""), name)
    )
  }
}
