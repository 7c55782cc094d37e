# Arrays in HDF5 files, through hdf5r. That reverses the axes, so its values are in row-major order.

need_hdf5 <- function() {
  if (!has_package("hdf5r")) {
    abort_file(
      "Keras's files need the hdf5r package.",
      "Install it. To save a model without it, use a \".safetensors\" path."
    )
  }
}

# Calls `read(file)`.
read_hdf5 <- function(path, read) {
  if (!hdf5r::is_hdf5(path)) stop("It is not an HDF5 file.")
  tryCatch(
    {
      file <- hdf5r::H5File$new(path, "r")
      on.exit(file$close_all())
      read(file)
    },
    error = function(error) {
      if (grepl("HDF5-API", conditionMessage(error))) stop("Its HDF5 data is damaged or cut short.")
      if (grepl("unknown encoding mask", conditionMessage(error))) {
        stop("It has a name that is not ASCII, which hdf5r can't read.\nSave it as a .keras file.")
      }
      stop(error)
    }
  )
}

hdf5_has <- function(file, path) isTRUE(file$path_valid(path))

hdf5_names <- function(object, attribute) {
  # Keras cuts a long list into numbered pieces.
  present <- hdf5r::h5attr_names(object)
  pieces <- intersect(c(attribute, paste0(attribute, seq_along(present) - 1)), present)
  values <- lapply(pieces, function(piece) {
    stored <- object$attr_open(piece)
    on.exit(stored$close())
    if (stored$get_storage_size() > 0) stored$read()
  })
  text <- as.character(unlist(values))
  Encoding(text) <- "UTF-8"
  text
}

# The `shape` of an array, and a function that reads its `values` as float32 bytes.
hdf5_array <- function(file, path) {
  if (!hdf5_has(file, path)) stop(sprintf("It lacks the weight '%s'.", path))
  data <- file[[path]]
  list(shape = as.double(rev(data$dims)), values = function() {
    values <- hdf5_numbers(data, path)
    if (!isTRUE(all(abs(values) <= largest_float))) {
      stop(sprintf("Its weight '%s' is not finite in float32.", path))
    }
    writeBin(values, raw(), size = 4)
  })
}

# hdf5r corrupts memory when it reads some other types.
hdf5_numbers <- function(data, path) {
  type <- data$get_type(native = FALSE)
  class <- tolower(sub("H5T_", "", as.character(type$get_class()), fixed = TRUE))
  size <- type$get_size()
  # Integers of one byte are quantized, and mean nothing without their scale.
  if (class == "float" || (class == "integer" && size > 1)) {
    return(as.double(data$read_low_level(mem_type = hdf5r::h5types$H5T_NATIVE_DOUBLE)))
  }
  # HDF5 lacks bfloat16, so Keras stores its bytes, in one piece.
  is_plain <- data$get_create_plist()$get_layout() == hdf5r::h5const$H5D_CONTIGUOUS
  if (class != "opaque" || size != 2 || !is_plain) {
    stop(sprintf(
      "Its weight '%s' is of the %s type, which minnow can't read.\n%s", path,
      if (is.finite(size)) paste0(8 * size, "-bit ", class) else class,
      "Save the model with float32 weights."
    ))
  }
  connection <- file(data$get_filename(), "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, as.double(data$get_offset()))
  count <- prod(data$dims)
  bytes <- readBin(connection, "raw", 2 * count)
  if (length(bytes) != 2 * count) stop("Its HDF5 data is damaged or cut short.")
  decode_floats(bytes, "BF16")
}

# The bytes of a file of `arrays`, which are named by path. Each has a `shape`, which may be empty,
# and `values`: float32 bytes, or a whole number. `attributes` has a named list of text for each of
# some groups, in which I() marks a single string that is not an array of one. `links` gives
# arrays a second path, which is its name.
hdf5_bytes <- function(arrays, attributes = list(), links = character()) {
  texts <- as.character(c(unlist(attributes), names(links)))
  most_bytes <- max_hdf5_bytes(arrays) + 2^12 * length(attributes) +
    2 * sum(nchar(texts, "bytes") + 2^6)
  # HDF5 does not survive a failed write, so zeros prove first that there is room.
  with_scratch_file(rep(list(raw(2^14)), ceiling(most_bytes / 2^14)), function(path) {
    file <- hdf5r::H5File$new(path, "w")
    tryCatch(fill_hdf5(file, arrays, attributes, links), finally = file$close_all())
    read_bytes(path)
  })
}

max_hdf5_bytes <- function(arrays) {
  values <- as.double(lengths(lapply(arrays, `[[`, "values")))
  2^13 + sum(values + 2^12 + 2^10) + 2^11 * length(hdf5_groups(arrays))
}

hdf5_groups <- function(arrays) {
  folders <- strsplit(c("vars", dirname(as.character(names(arrays)))), "/", fixed = TRUE)
  unique(unlist(lapply(folders, function(steps) Reduce(file.path, steps, accumulate = TRUE))))
}

write_hdf5_attributes <- function(group, attributes) {
  for (name in names(attributes)) {
    text <- attributes[[name]]
    space <- if (inherits(text, "AsIs")) hdf5r::H5S$new("scalar")
    if (length(text) > 0) group$create_attr(name, unclass(text), space = space)$close()
  }
}

fill_hdf5 <- function(file, arrays, attributes, links) {
  for (group in union(hdf5_groups(arrays), setdiff(names(attributes), "/"))) {
    file$create_group(group)$close()
  }
  for (group in names(attributes)) write_hdf5_attributes(file[[group]], attributes[[group]])
  for (path in names(arrays)) {
    shape <- arrays[[path]]$shape
    values <- arrays[[path]]$values
    type <- hdf5r::h5types[[if (is.raw(values)) "H5T_IEEE_F32LE" else "H5T_STD_I64LE"]]
    if (is.raw(values)) values <- readBin(values, "double", length(values) / 4, size = 4)
    storage <- hdf5r::H5P_DATASET_CREATE$new()
    if (length(shape) == 0) {
      space <- hdf5r::H5S$new("scalar")
    } else {
      space <- hdf5r::H5S$new(dims = rev(shape), maxdims = rev(shape))
      # Only a chunk can have a checksum.
      storage$set_chunk(rev(shape))$set_fletcher32()
    }
    data <- file$create_dataset(
      path, dtype = type, space = space, chunk_dims = NULL, dataset_create_pl = storage
    )
    data$write_low_level(values)
    data$close()
  }
  for (path in names(links)) file$link_create_hard(file, links[[path]], path)
}
