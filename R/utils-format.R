# Values as text, for messages and printing.

say <- function(...) cat(..., "\n", sep = "")

lines_of <- function(text) strsplit(text, "\n", fixed = TRUE)[[1]]

code <- function(x) paste0("`", x, "`")

quoted <- function(x) encodeString(as.character(x), quote = "\"")

listing <- function(x, most = 8) {
  paste(c(utils::head(x, most), if (length(x) > most) "..."), collapse = ", ")
}

# This loads cli, which takes longer than a small fit, so it is only for text that is being shown.
counted <- function(n, noun, ending = "s") {
  # cli would cut 1.5 down to 1, and fails beyond the integers.
  quantity <- if (n %in% 0:1) n else 2
  paste(whole(n), cli::format_inline(sprintf("{cli::qty(%d)}%s{?%s}", quantity, noun, ending)))
}

whole <- function(n) format(n, scientific = FALSE, trim = TRUE, decimal.mark = ".")

format_shape <- function(shape) paste0("(", paste(whole(shape), collapse = ", "), ")")

describe <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.object(x) || !is.atomic(x)) {
    paste0("an object of class <", class(x)[1], ">")
  } else if (length(x) != 1) {
    paste("a", mode(x), "vector of length", length(x))
  } else if (is.character(x)) {
    quoted(x)
  } else {
    format(x)
  }
}
