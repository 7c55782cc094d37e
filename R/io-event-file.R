# TensorBoard's event files: protocol buffers, in records that each have two checksums.

varint_bytes <- function(n) {
  digits <- n %/% 128^(0:7) %% 128
  digits <- digits[seq_len(max(which(digits > 0), 1))]
  as.raw(digits + 128 * (seq_along(digits) < length(digits)))
}

float_bytes <- function(x, size) writeBin(as.double(x), raw(), size, endian = "little")

proto_whole <- function(field, n) c(varint_bytes(8 * field), varint_bytes(n))

proto_double <- function(field, x) c(varint_bytes(8 * field + 1), float_bytes(x, 8))

proto_float <- function(field, x) c(varint_bytes(8 * field + 5), float_bytes(x, 4))

# For text, a message, or packed numbers.
proto_bytes <- function(field, bytes) {
  if (is.character(bytes)) bytes <- charToRaw(as_utf8(bytes))
  c(varint_bytes(8 * field + 2), varint_bytes(length(bytes)), bytes)
}

# R's integers can't hold every 32-bit pattern, so a checksum is its four bytes, lowest first.
crc32c_table <- vapply(0:255, function(byte) {
  bits <- intToBits(byte)
  for (round in 1:8) {
    bits <- xor(c(bits[-1], as.raw(0)), bits[1] & rawToBits(as.raw(c(0x78, 0x3b, 0xf6, 0x82))))
  }
  packBits(bits)
}, raw(4))

crc32c <- function(bytes) {
  zero <- as.raw(0)
  crc <- as.raw(rep(255, 4))
  for (byte in bytes) {
    crc <- xor(c(crc[-1], zero), crc32c_table[, as.integer(xor(crc[1], byte)) + 1])
  }
  !crc
}

masked_checksum <- function(bytes) {
  crc <- sum(as.integer(crc32c(bytes)) * 256^(0:3))
  little_endian(crc %/% 2^15 + crc %% 2^15 * 2^17 + 0xa282ead8, 4)
}

event_record <- function(step, content) {
  event <- c(proto_double(1, Sys.time()), proto_whole(2, step), content)
  size <- little_endian(length(event), 8)
  c(size, masked_checksum(size), event, masked_checksum(event))
}

scalar_summary <- function(tag, value) c(proto_bytes(1, tag), proto_float(2, value))

histogram_summary <- function(tag, values, bins = 30) {
  edges <- unique(seq(min(values), max(values), length.out = bins + 1)[-1])
  counts <- tabulate(findInterval(values, edges, left.open = TRUE) + 1, length(edges))
  totals <- c(range(values), length(values), sum(values), sum(values^2))
  c(proto_bytes(1, tag), proto_bytes(5, c(
    unlist(Map(proto_double, 1:5, totals)),
    proto_bytes(6, float_bytes(edges, 8)), proto_bytes(7, float_bytes(counts, 8))
  )))
}

# `json` is Keras's description of a model.
graph_summary <- function(json) {
  string_type <- 7
  plugin <- c(proto_bytes(1, "graph_keras_model"), proto_bytes(2, "1"))
  tensor <- c(proto_whole(1, string_type), proto_bytes(2, raw()), proto_bytes(8, json))
  c(proto_bytes(1, "keras"), proto_bytes(9, proto_bytes(1, plugin)), proto_bytes(8, tensor))
}

# Returns a function that adds summaries at a step. The file is made when it is first called.
event_writer <- function(folder) {
  path <- NULL
  function(step, summaries) {
    if (is.null(path)) {
      make_folder(folder)
      # TensorBoard reads a folder's files in the order of their names.
      stem <- sprintf("events.out.tfevents.%.6f.", as.double(Sys.time()))
      path <<- tempfile(stem, folder, ".v2")
      engine_write_file(path, list(event_record(0, proto_bytes(3, "brain.Event:2"))))
    }
    values <- unlist(lapply(summaries, proto_bytes, field = 1), use.names = FALSE)
    if (!try_append(path, event_record(step, proto_bytes(5, values))) && first_time(path)) {
      warn_minnow(
        sprintf("Can't add to the log '%s'. The disk may be full.", path),
        "Training goes on, and `get_history()` has every epoch."
      )
    }
  }
}
