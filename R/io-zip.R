# Zip archives, as .keras and .npz files are. R can't write one without an outside program, and does
# not verify what it reads.

read_bytes <- function(path) readBin(path, "raw", file.size(path))

little_endian <- function(values, widths) {
  as.raw(
    unlist(Map(function(value, width) value %/% 256^(seq_len(width) - 1) %% 256, values, widths))
  )
}

number_in <- function(bytes, offset, width) {
  sum(as.double(bytes[offset + seq_len(width)]) * 256^(seq_len(width) - 1))
}

is_zip <- function(path) identical(readBin(path, "raw", 2), charToRaw("PK"))

# `members` are raw vectors by name. They are stored without compression.
write_zip <- function(members, path) {
  if (sum(as.double(lengths(members))) > 2^31) {
    abort_file(sprintf("'%s' would exceed 2 GiB.", path), "Use a \".safetensors\" path.")
  }
  pieces <- directory <- list()
  offset <- 0
  for (name in names(members)) {
    bytes <- members[[name]]
    # Version, flags, method, time, date (1980-01-01), CRC, both sizes, and the lengths that follow.
    common <- little_endian(
      c(20, 0, 0, 0, 33, engine_crc32(0, bytes), length(bytes), length(bytes), nchar(name), 0),
      c(2, 2, 2, 2, 2, 4, 4, 4, 2, 2)
    )
    header <- c(charToRaw("PK\3\4"), common, charToRaw(name))
    directory[[name]] <- c(
      charToRaw("PK\1\2"), little_endian(20, 2), common, raw(10), little_endian(offset, 4),
      charToRaw(name)
    )
    pieces <- c(pieces, list(header, bytes))
    offset <- offset + length(header) + length(bytes)
  }
  count <- length(members)
  end <- little_endian(c(0, count, count, sum(lengths(directory)), offset, 0), c(4, 2, 2, 4, 4, 2))
  engine_write_file(path, c(pieces, unname(directory), list(charToRaw("PK\5\6"), end)))
}

# Returns a function that gives a member's bytes, or NULL if there is no such member.
read_zip <- function(path) {
  entries <- zip_directory(path)
  function(name) {
    entry <- entries[[name]]
    if (is.null(entry)) {
      return(NULL)
    }
    if (entry$size > min(1100 * file.size(path), 2^31)) stop("It claims an impossible size.")
    connection <- unz(path, name, "rb")
    on.exit(close(connection))
    bytes <- readBin(connection, "raw", entry$size)
    if (length(bytes) != entry$size || engine_crc32(0, bytes) != entry$crc) {
      stop(sprintf("Its part '%s' has been altered.", name))
    }
    bytes
  }
}

zip_directory <- function(path) {
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  read_from <- function(offset) {
    seek(connection, offset)
    readBin(connection, "raw", min(file.size(path) - offset, 2^24))
  }
  last <- read_from(max(file.size(path) - 2^16 - 22, 0))
  end <- utils::tail(grepRaw("PK\5\6", last, fixed = TRUE, all = TRUE), 1) - 1
  if (length(end) == 0) stop("It is not a zip archive, or it is cut short.")
  bytes <- read_from(min(number_in(last, end + 16, 4), file.size(path)))
  entries <- list()
  at <- 0
  for (i in seq_len(number_in(last, end + 10, 2))) {
    if (!identical(bytes[at + 1:4], charToRaw("PK\1\2"))) stop("Its list of contents is damaged.")
    sizes <- vapply(c(28, 30, 32), function(offset) number_in(bytes, at + offset, 2), 0)
    entries[[rawToChar(bytes[at + 46 + seq_len(sizes[1])])]] <- list(
      crc = number_in(bytes, at + 16, 4), size = number_in(bytes, at + 24, 4)
    )
    at <- at + 46 + sum(sizes)
  }
  entries
}
