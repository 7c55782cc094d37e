# Where each weight lies in Keras's files.

# Keras takes named inputs and outputs in the order of their names.
keras_order <- function(x) {
  if (is.null(names(x))) seq_along(x) else order(names(x), method = "radix")
}

layers_for_keras <- function(model) {
  if (!is.unsorted(keras_order(model$outputs))) {
    return(model$layers)
  }
  ends <- c(model$outputs[keras_order(model$outputs)], model$inputs)
  unique(c(order_layers(walk_graph(lapply(unname(ends), `[[`, "node"))), model$layers))
}

# Each layer with the `path` of its group. Keras names that by class, and not by the layer's name.
# `inner` adds the layers within one of the user's own.
keras_groups <- function(state, path = "", seen = utils::hashtab("address"), inner = TRUE) {
  if (!is.null(seen[[state]])) {
    return(list())
  }
  seen[[state]] <- TRUE
  own <- if (!is_model_state(state)) list(list(layer = state, path = path))
  paths_within <- layer_type(state$kind)$keras_within
  layers <- if (is_model_state(state)) {
    layers_for_keras(state)
  } else if (inner || !is.null(paths_within)) {
    state$sublayers
  }
  groups <- if (is.null(paths_within)) groups_of_layers(layers) else paths_within(state)
  groups <- paste0(path, groups, recycle0 = TRUE)
  within <- lapply(seq_along(layers), function(i) keras_groups(layers[[i]], groups[i], seen, inner))
  do.call(c, c(list(as.list(own)), within))
}

groups_of_layers <- function(layers) {
  kinds <- vapply(layers, function(layer) {
    if (isTRUE(layer$config$time_distributed)) "time_distributed" else layer$kind
  }, "")
  paste0("layers/", make.unique(kinds, "_"), "/", recycle0 = TRUE)
}

# The path of each weight, in the order of weight_entries().
keras_paths <- function(state) {
  paths <- as.character(unlist(lapply(keras_groups(state), function(group) {
    layer <- group$layer
    groups <- layer_type(layer$kind)$keras_groups
    within <- paste0(
      if (is.function(groups)) groups(layer) else groups,
      if (isTRUE(layer$config$time_distributed)) "layer/"
    )
    numbers <- seq_len(sum(!vapply(layer$weights, is_state, NA)) / length(within)) - 1
    if (repeats_weight(group)) numbers <- numbers + 1
    paste0(group$path, rep(within, each = length(numbers)), "vars/", numbers, recycle0 = TRUE)
  })))
  paths[order(keras_weight_order(state, weight_entries(state)))]
}

repeats_weight <- function(group) !is.null(layer_type(group$layer$kind)$keras_repeats)

repeated_arrays <- function(state) {
  groups <- Filter(repeats_weight, keras_groups(state))
  arrays <- lapply(groups, function(group) {
    layer_type(group$layer$kind)$keras_repeats(group$layer)[c("shape", "values")]
  })
  stats::setNames(arrays, paste0(vapply(groups, `[[`, "", "path"), "vars/0", recycle0 = TRUE))
}

# The places of `entries` in the order that Keras lists them.
keras_weight_order <- function(state, entries) {
  layers <- lapply(keras_groups(state), `[[`, "layer")
  order(positions_of(lapply(entries, `[[`, "layer"), layers))
}

# For each of the weights of `state`, its `shape` in the file and a function for its `values`.
stored_keras_weights <- function(state, file) {
  # In minnow's own, that group only links to the weights, for Keras.
  is_own <- "minnow" %in% hdf5r::h5attr_names(file)
  root <- if (!is_own && hdf5_has(file, "model_weights")) file[["model_weights"]] else file
  old <- any(startsWith(hdf5r::h5attr_names(root), "layer_names"))
  paths <- if (old) old_keras_paths(state, root) else path_within(root, keras_paths(state))
  lapply(paths, function(path) {
    stored <- hdf5_array(root, path)
    if (length(stored$shape) == 0) stored$shape <- 1
    stored
  })
}

# Keras 2.13 had another name for it.
layers_group <- function(file) {
  former <- "_layer_checkpoint_dependencies"
  if (hdf5_has(file, former) && !hdf5_has(file, "layers")) former else "layers"
}

path_within <- function(file, paths) {
  gsub("(^|/)layers/", paste0("\\1", layers_group(file), "/"), paths)
}

# Old files list the layers that have weights in order, and within each, the trained ones first.
old_keras_paths <- function(state, root) {
  stored <- lapply(hdf5_names(root, "layer_names"), function(name) {
    paste0(name, "/", hdf5_names(root[[name]], "weight_names"), recycle0 = TRUE)
  })
  stored <- stored[lengths(stored) > 0]
  groups <- Filter(length, lapply(legacy_layers(state), legacy_entries))
  if (!identical(lengths(stored), lengths(groups))) {
    stop("Its layers do not have the model's weights.")
  }
  listed <- unlist(groups, recursive = FALSE)
  as.character(unlist(stored))[slot_places(listed, weight_entries(state))]
}
