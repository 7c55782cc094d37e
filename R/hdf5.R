# Arrays in HDF5 files, through hdf5r. That reverses the axes, so its values are in row-major order.

need_hdf5 <- function() {
  if (!has_package("hdf5r")) {
    abort_file(
      "Keras's files need the hdf5r package.", "Install it, or use a \".safetensors\" path."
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
    values <- as.double(data$read(drop = FALSE))
    if (!all(is.finite(values))) stop(sprintf("Its weight '%s' is not finite.", path))
    writeBin(values, raw(), size = 4)
  })
}

# The bytes of a file of `arrays`, which are named by path. Each has a `shape`, which may be empty,
# and `values`: float32 bytes, or a whole number.
hdf5_bytes <- function(arrays) {
  path <- tempfile(fileext = ".h5")
  on.exit(unlink(path))
  file <- hdf5r::H5File$new(path, "w")
  tryCatch(fill_hdf5(file, arrays), finally = file$close_all())
  read_bytes(path)
}

fill_hdf5 <- function(file, arrays) {
  folders <- strsplit(c("vars", dirname(as.character(names(arrays)))), "/", fixed = TRUE)
  groups <- lapply(folders, function(steps) Reduce(file.path, steps, accumulate = TRUE))
  for (group in unique(unlist(groups))) file$create_group(group)$close()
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
}
