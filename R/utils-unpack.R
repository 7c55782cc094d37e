#' Assign the parts of a list
#'
#' The left side is names within `c()`, which can be nested. The name `.` skips a part.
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
  list2env(unpacked(substitute(x), value), parent.frame())
  invisible(value)
}

# All is checked before anything is assigned.
unpacked <- function(pattern, value) {
  # zeallot's `...rest` would otherwise pass for a name.
  if (is.name(pattern) && !startsWith(as.character(pattern), "...")) {
    return(if (!identical(pattern, quote(.))) stats::setNames(list(value), as.character(pattern)))
  }
  if (!is.call(pattern) || !identical(pattern[[1]], quote(c))) {
    abort_input(sprintf("Can't assign to `%s`.", deparse1(pattern)), "Use names within `c()`.")
  }
  targets <- as.list(pattern)[-1]
  if (length(targets) != length(value) || is.function(value)) {
    abort_input(sprintf(
      "`%s` has %s, but its value has %s.", deparse1(pattern), counted(length(targets), "place"),
      counted(length(value), "part")
    ))
  }
  parts <- unlist(unname(Map(unpacked, targets, as.list(value))), recursive = FALSE)
  parts %||% list()
}
