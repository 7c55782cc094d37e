# The user's `...`, which as in keras3 may end with a comma or splice a list with `!!!`. Exported
# functions read theirs with list_dots() or check_dots(), and never with list().

list_dots <- function(...) {
  given <- as.list(substitute(list(...)))
  for (i in seq_along(given)[-1]) {
    # Most calls have neither, and so need not load rlang.
    if (is_empty_argument(given[i]) || is_splice(given[[i]])) {
      return(rlang::list2(...))
    }
  }
  list(...)
}

# The empty argument can't be a variable's value, so it comes in a list.
is_empty_argument <- function(held) identical(held[[1]], substitute())

is_splice <- function(expression, depth = 3) {
  depth == 0 || (is.call(expression) && identical(expression[[1]], quote(`!`)) &&
    is_splice(expression[[2]], depth - 1))
}

# Found without evaluating the arguments.
dots_names <- function(...) {
  given <- as.list(substitute(list(...)))[-1]
  if (length(given) > 0 && is_empty_argument(given[length(given)])) given <- given[-length(given)]
  names_or_blanks(if (any(vapply(given, is_splice, NA))) rlang::list2(...) else given)
}
