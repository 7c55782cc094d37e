# Writes that engine_write_file() does not cover. R's own do not report a failure of their last
# buffer, so the size of the file is the proof.

# Gives FALSE, and leaves the file as it was, if the bytes could not be added.
try_append <- function(path, bytes) {
  size <- file.size(path)
  try(silent = TRUE, suppressWarnings({
    connection <- file(path, "ab", raw = TRUE)
    tryCatch(writeBin(bytes, connection), finally = close(connection))
  }))
  growth <- file.size(path) - max(size, 0, na.rm = TRUE)
  if (isTRUE(growth > 0 && growth < length(bytes))) cut_file(path, max(size, 0, na.rm = TRUE))
  isTRUE(growth >= length(bytes))
}

cut_file <- function(path, size) {
  connection <- file(path, "r+b", raw = TRUE)
  on.exit(close(connection))
  seek(connection, size, rw = "write")
  truncate(connection)
}

# Calls `use(path)` on a temporary file that holds the pieces.
with_scratch_file <- function(pieces, use) {
  path <- tempfile(tmpdir = tempdir(check = TRUE))
  on.exit(unlink(path))
  tryCatch(engine_write_file(path, pieces), minnow_file_error = function(error) {
    abort_file(
      sprintf("There is no room for a temporary file in '%s'.", tempdir()),
      c(error$lines[1], "Free some space, or start R with `TMPDIR` on another disk.")
    )
  })
  use(path)
}

make_folder <- function(path) {
  dir.create(path, showWarnings = FALSE, recursive = TRUE)
  if (!dir.exists(path) || file.access(path, 2) != 0) {
    abort_file(sprintf("Can't write in the folder '%s'.", path))
  }
}
