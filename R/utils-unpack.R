#' Assign the parts of a list
#'
#' The left side is names within `c()`, which can be nested. The name `.` skips a part, and
#' `name = default` may lack one.
#'
#' @param x The names.
#' @param value A list or a vector, with a part for each.
#' @return `value`, invisibly.
#' @examples
#' c(c(x, y), .) %<-% list(train = list(1:3, 4:6), test = NULL)
#' y
#' @name unpack
#' @export
`%<-%` <- function(x, value) {
  list2env(unpacked(substitute(x), value, parent.frame()), parent.frame())
  invisible(value)
}

# All is checked before anything is assigned.
unpacked <- function(pattern, value, frame) {
  # zeallot's `...rest` would otherwise pass for a name.
  if (is.name(pattern) && !startsWith(as.character(pattern), "...")) {
    return(if (!identical(pattern, quote(.))) stats::setNames(list(value), as.character(pattern)))
  }
  if (!is.call(pattern) || !identical(pattern[[1]], quote(c))) {
    abort_input(sprintf("Can't assign to `%s`.", deparse1(pattern)), "Use names within `c()`.")
  }
  targets <- as.list(pattern)[-1]
  # keras3's steps give `c(x, y = NULL)` one tensor where there are no targets.
  has_default <- nzchar(names_or_blanks(targets)) & !vapply(targets, is_pattern, NA)
  if (any(has_default) && is_any_tensor(value)) value <- list(value)
  lacking <- seq_along(targets) > length(value)
  if (any(lacking) && all(has_default[lacking])) {
    value <- c(as.list(value), lapply(targets[lacking], eval, frame))
  }
  targets[has_default] <- lapply(names(targets)[has_default], as.name)
  if (length(targets) != length(value) || is.function(value)) {
    abort_input(sprintf(
      "`%s` has %s, but its value has %s.", deparse1(pattern), counted(length(targets), "place"),
      counted(length(value), "part")
    ))
  }
  parts <- unlist(unname(Map(unpacked, targets, as.list(value), list(frame))), recursive = FALSE)
  parts %||% list()
}

is_pattern <- function(x) is.name(x) || (is.call(x) && identical(x[[1]], quote(c)))
