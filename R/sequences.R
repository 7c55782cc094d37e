#' Bring sequences to one length
#'
#' @param sequences A list of vectors, or of matrices with a row for each step.
#' @param maxlen The length. By default, that of the longest.
#' @param dtype `"int32"` or `"int64"` for whole numbers, which drops fractions, or `"float32"` or
#'   `"float64"`.
#' @param padding,truncating Where to pad and where to cut: `"pre"` or `"post"`.
#' @param value The value of padding.
#' @return An array with a row for each sequence.
#' @examples
#' pad_sequences(list(1:2, 3:7), maxlen = 4)
#' @export
pad_sequences <- function(sequences, maxlen = NULL, dtype = "int32", padding = "pre",
                          truncating = "pre", value = 0) {
  if (is.matrix(sequences)) sequences <- asplit(sequences, 1)
  if (!is.list(sequences) || is.object(sequences)) {
    abort_argument("sequences", "a list of vectors or matrices", sequences)
  }
  whole_numbers <- startsWith(check_choice(dtype, c("int32", "int64", "float32", "float64")), "int")
  check_choice(padding, c("pre", "post"))
  check_choice(truncating, c("pre", "post"))
  sequences <- lapply(sequences, function(one) if (is_bare_list(one)) unlist(one) else one)
  counts <- ifelse(lengths(sequences) == 0, 0, vapply(sequences, NROW, 0))
  features <- check_sequences(sequences, counts)
  maxlen <- check_whole(maxlen, null = TRUE) %||% max(counts, 0)
  padded <- array(check_number(value), c(length(sequences), maxlen, prod(features)))
  for (i in which(counts > 0)) {
    kept <- seq_len(min(counts[i], maxlen))
    from <- if (truncating == "pre") counts[i] - length(kept) + kept else kept
    to <- if (padding == "pre") maxlen - length(kept) + kept else kept
    padded[i, to, ] <- matrix(sequences[[i]], counts[i])[from, ]
  }
  dim(padded) <- c(length(sequences), maxlen, features)
  if (whole_numbers) storage.mode(padded) <- "integer"
  padded
}

# Returns the shape of one step.
check_sequences <- function(sequences, counts) {
  filled <- which(counts > 0)
  features <- if (length(filled) > 0) dim(sequences[[filled[1]]])[-1]
  for (i in filled) {
    if (!is_numeric_data(sequences[[i]]) || !same_shape(dim(sequences[[i]])[-1], features)) {
      abort_argument(
        sprintf("sequences[[%d]]", i), "numbers, with as many in each step as the first has",
        sequences[[i]]
      )
    }
  }
  features
}
