# A search's `preprocess` is the user's code, which may go by position. So it gets later data in the
# form of the `template`, which is its training data without the rows, as far as names allow.

like_template <- function(x, template) {
  if (!is_bare_list(template)) {
    return(with_template_levels(with_template_columns(x, template), template))
  }
  if (!is_bare_list(x) || length(x) != length(template)) {
    return(x)
  }
  is_named <- !is.null(names(x)) && are_distinct(names(x))
  if (is_named && setequal(names(x), names(template))) x <- x[names(template)]
  Map(like_template, x, template)
}

with_template_columns <- function(x, template) {
  wanted <- column_names(template)
  is_sample <- is.vector(x, "numeric")
  given <- if (is_sample) names(x) else column_names(x)
  places <- match(wanted, given)
  if (length(wanted) == 0 || anyNA(places) || anyDuplicated(given[given %in% wanted]) ||
    identical(given, wanted)) {
    return(x)
  }
  if (is_sample) x[places] else take_columns_at(x, places)
}

with_template_levels <- function(x, template) {
  factors <- if (is.data.frame(x) && is.data.frame(template)) Filter(is.factor, as.list(template))
  for (name in intersect(names(x), names(factors))) {
    codes <- match(as.character(x[[name]]), levels(factors[[name]]))
    if (is_labels(x[[name]]) && !anyNA(codes[!is.na(x[[name]])])) {
      attributes(codes) <- attributes(unname(factors[[name]]))
      x[[name]] <- codes
    }
  }
  x
}
