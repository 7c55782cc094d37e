# PyTorch's models, as Hugging Face keeps them.

hub_address <- function(repository, revision, file) {
  hub <- sub("/+$", "", Sys.getenv("HF_ENDPOINT"))
  paste(if (nzchar(hub)) hub else "https://huggingface.co", repository, "resolve", revision, file,
    sep = "/"
  )
}

# `published` has a `repository`, a `revision` and the `hashes` of its files. `weights` is the last
# part of the repository's name, or else a folder that has those files.
model_folder <- function(weights, published) {
  name <- basename(published$repository)
  files <- names(published$hashes)
  if (identical(weights, name)) {
    paths <- Map(function(file, hash) {
      get_file(
        file, hub_address(published$repository, published$revision, file),
        file_hash = hash, cache_subdir = file.path("models", name)
      )
    }, files, published$hashes)
    return(dirname(paths[[1]]))
  }
  folder <- check_model_path(weights)
  absent <- files[!file.exists(file.path(folder, files))]
  if (length(absent) > 0) {
    abort_file(
      sprintf(
        "There is no %s.",
        if (dir.exists(folder)) sprintf("%s in '%s'", absent[1], folder) else
          sprintf("folder '%s'", folder)
      ),
      sprintf("`weights` is \"%s\", or a folder with %s.", name, listing(files))
    )
  }
  folder
}

# The settings in one of a folder's JSON files, if it has that. Those that `wanted` names must be
# absent or have its values.
hub_settings <- function(folder, file, wanted = list()) {
  path <- file.path(folder, file)
  if (!file.exists(path)) {
    return(list())
  }
  spelled <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE)
  with_file_errors(path, {
    settings <- compact(jsonlite::read_json(path))
    for (key in intersect(names(wanted), names(settings))) {
      if (!identical(settings[[key]], wanted[[key]])) {
        stop(sprintf(
          "Its `%s` is %s, and this function needs %s.", key, spelled(settings[[key]]),
          spelled(wanted[[key]])
        ))
      }
    }
    settings
  })
}

# The `defaults`, with the numbers that the folder's config.json has in their place.
hub_config <- function(folder, defaults, wanted) {
  settings <- hub_settings(folder, "config.json", wanted)
  with_file_errors(file.path(folder, "config.json"), Map(
    function(default, key) check_number(settings[[key]] %||% default, min = 0, arg = key),
    defaults, names(defaults)
  ))
}

hub_tensors <- function(folder) {
  path <- file.path(folder, "model.safetensors")
  read_foreign_tensors(path) %||%
    abort_file(sprintf("'%s' is one of minnow's own files.", path), "Use `load_model()`.")
}

# PyTorch puts a weight's outputs first, and then its inputs.
take_tensors <- function(x, tensors, name, parts) {
  if (is.null(tensors)) {
    return()
  }
  layer <- x$node$layer
  assign_weights(layer, unname(Map(function(part, weight) {
    axes <- switch(length(weight$shape), 1, 2:1, NULL, c(4, 3, 1, 2))
    aperm(tensors(paste0(name, ".", part), weight$shape[axes]), rev(seq_along(axes))[order(axes)])
  }, parts, layer$weights)))
}

# For weights that lie otherwise. Each of `arrays` has the values of one, in row-major order.
take_arrays <- function(x, arrays) {
  layer <- x$node$layer
  assign_weights(layer, Map(array_reshape, arrays, lapply(layer$weights, `[[`, "shape")))
}
