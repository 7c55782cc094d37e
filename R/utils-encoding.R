# Text and paths that are the same in every locale.

# Names and levels are kept in UTF-8, so that they match in any locale. In the C locale, R does not
# know what its own text is.
as_utf8 <- function(x) {
  x <- as.character(x)
  unknown <- Encoding(x) == "unknown"
  if (!any(unknown)) {
    return(enc2utf8(x))
  }
  converted <- iconv(x[unknown], "", "UTF-8")
  as_given <- is.na(converted) & !is.na(x[unknown])
  converted[as_given] <- x[unknown][as_given]
  if (!all(validUTF8(converted))) {
    abort_input(
      sprintf(
        "The text %s is not valid in this locale.", quoted(converted[!validUTF8(converted)][1])
      ),
      "Declare its encoding with `Encoding()`, or convert it with `iconv()`."
    )
  }
  Encoding(converted) <- "UTF-8"
  enc2utf8(replace(x, unknown, converted))
}

# The C locale can't express other scripts, so there, as in a UTF-8 locale, they go as UTF-8.
native_text <- function(x) {
  marked <- Encoding(x) %in% c("UTF-8", "latin1")
  native <- iconv(enc2utf8(x[marked]), "UTF-8", "")
  x[marked] <- ifelse(is.na(native), enc2utf8(x[marked]), native)
  Encoding(x) <- "unknown"
  x
}

# A path as the file system has it.
path_bytes <- function(paths) path.expand(native_text(paths))

# Bytes from the file system as UTF-8 text, with an escape for each that makes no sense.
readable_text <- function(bytes) {
  Encoding(bytes) <- "unknown"
  text <- iconv(bytes, "", "UTF-8")
  text[is.na(text)] <- iconv(bytes[is.na(text)], "UTF-8", "UTF-8", sub = "byte")
  text
}

# Whether some of `x` is beyond ASCII and has no declared encoding, as read.csv() leaves it.
is_native_text <- function(x) any(Encoding(x) == "unknown" & Encoding(as_utf8(x)) == "UTF-8")
