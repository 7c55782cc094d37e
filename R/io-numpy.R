# NumPy's files, and its random order.

from_row_major <- function(values, shape) aperm(array(values, rev(shape)))

read_npz <- function(path, names) {
  # A failed download has its own message.
  force(path)
  with_file_errors(path, {
    member <- read_zip(path)
    lapply(paste0(names, ".npy"), function(name) {
      read_npy(member(name) %||% stop(sprintf("It has no part '%s'.", name)))
    })
  })
}

# An array of numbers, or a list of integer vectors for an array of Python's lists.
read_npy <- function(bytes) {
  start <- 10 + number_in(bytes, 8, 2)
  header <- rawToChar(bytes[11:start])
  type <- sub(".*'descr': '([^']*)'.*", "\\1", header)
  shape <- as.double(strsplit(sub(".*'shape': \\(([^)]*)\\).*", "\\1", header), "L?, *|L$")[[1]])
  data <- bytes[(start + 1):length(bytes)]
  if (startsWith(type, "|O")) {
    return(lapply(pickled_items(read_pickle(data)$state[[5]]), \(x) as.integer(pickled_items(x))))
  }
  if (!grepl("^(\\|u1|<[if][48])$", type)) stop(sprintf("It has an array of the type '%s'.", type))
  values <- readBin(
    data, if (grepl("f", type)) "double" else "integer", prod(shape),
    size = as.integer(substring(type, 3)), signed = type != "|u1", endian = "little"
  )
  is_in_columns <- grepl("'fortran_order': True", header)
  if (is_in_columns) array(values, shape) else from_row_major(values, shape)
}

# The orders, from 1, that one RandomState(seed) gives by a shuffle() of each of `counts`.
numpy_orders <- function(counts, seed) {
  former <- swap_random_state(numpy_state(seed))
  on.exit(swap_random_state(former))
  lapply(counts, function(count) {
    order <- seq_len(count)
    for (size in rev(order[-1])) {
      range <- 2^ceiling(log2(size))
      while ((other <- floor(stats::runif(1) * 2^32) %% range + 1) > size) next
      order[c(size, other)] <- order[c(other, size)]
    }
    order
  })
}

# R has NumPy's generator, the Mersenne Twister, but fills its state from a seed in another way.
numpy_state <- function(seed) {
  words <- c(seed, numeric(623))
  for (i in 1:623) {
    low <- bitwXor(words[i] %% 2^16, words[i] %/% 2^30)
    high <- words[i] %/% 2^16
    words[i + 1] <- (1812433253 * low + (1812433253 * high) %% 2^16 * 2^16 + i) %% 2^32
  }
  # The bits of 2^31 are those of NA.
  words[words == 2^31] <- NA
  c(10403L, 624L, as.integer(words - 2^32 * (words > 2^31)))
}
