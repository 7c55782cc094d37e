# Sizes of memory: numbers of bytes that print readably.

as_bytes <- function(x) structure(as.double(x), names = names(x), class = "minnow_bytes")

byte_units <- c("B", "KiB", "MiB", "GiB", "TiB")

# MB means MiB, as in nvidia-smi.
check_bytes <- function(x, arg = deparse(substitute(x))) {
  bytes <- if (is_string(x)) parse_bytes(x) else if (is.numeric(x) && length(x) == 1) as.double(x)
  if (length(bytes) == 0 || is.na(bytes) || bytes < 0) {
    abort_argument(arg, "a size such as \"512MB\", or a number of bytes", x)
  }
  if (bytes < 2^20) {
    abort_input(
      sprintf("`%s` is %s, which is under 1 MiB.", arg, counted(bytes, "byte")),
      small_size_remedy(suppressWarnings(as.double(x)), arg)
    )
  }
  floor(bytes)
}

# `number` is NA if the size had a unit.
small_size_remedy <- function(number, arg) {
  if (isTRUE(number > 0 && number < 1) && grepl("limit", arg, ignore.case = TRUE)) {
    share <- sub("LIMIT", "FRACTION", sub("limit", "fraction", arg, fixed = TRUE), fixed = TRUE)
    sprintf("For a share of the memory, use `%s`.", share)
  } else if (isTRUE(number >= 1 && number < 2^18)) {
    sprintf(
      "A number counts bytes, where TensorFlow counts MiB. Did you mean \"%sMB\"?", whole(number)
    )
  } else {
    "Give \"1MB\" or more."
  }
}

parse_bytes <- function(text) {
  parts <- regmatches(text, regexec("^ *(.*?) *(([kmgt])i?b?|b)? *$", text, TRUE, perl = TRUE))[[1]]
  power <- match(tolower(parts[4]), c("", "k", "m", "g", "t")) - 1
  suppressWarnings(as.numeric(parts[2])) * 1024^power
}

#' @export
format.minnow_bytes <- function(x, ...) {
  bytes <- as.double(x)
  power <- pmin(pmax(floor(log(pmax(bytes, 1), 1024)), 0), length(byte_units) - 1)
  number <- sub(".0", "", sprintf("%.1f", bytes / 1024^power), fixed = TRUE)
  text <- paste(number, byte_units[power + 1])
  stats::setNames(ifelse(is.finite(bytes), text, sprintf("%.0f", bytes)), names(x))
}

#' @export
print.minnow_bytes <- function(x, ...) {
  print(format(x), quote = FALSE)
  invisible(x)
}

#' @export
`[.minnow_bytes` <- function(x, ...) as_bytes(unclass(x)[...])

#' @export
as.data.frame.minnow_bytes <- as.data.frame.vector

# A ratio of sizes is no size, so arithmetic gives plain numbers.
#' @export
Ops.minnow_bytes <- function(e1, e2) {
  operator <- get(.Generic) # nolint: object_usage_linter.
  if (missing(e2)) operator(unclass(e1)) else operator(unclass(e1), unclass(e2))
}
