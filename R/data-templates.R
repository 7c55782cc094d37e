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
  shared <- if (is.data.frame(x) && is.data.frame(template)) intersect(names(x), names(template))
  for (name in shared) {
    model <- template[[name]]
    if (is.factor(model)) {
      x[[name]] <- like_factor(x[[name]], model, name)
    } else if (is.numeric(model) && (is.factor(x[[name]]) || is.character(x[[name]]))) {
      warn_of_other_type(name, "a factor or text", "numbers")
    }
  }
  x
}

# New levels go last, so that the others keep their codes.
like_factor <- function(column, model, name) {
  if (!is.atomic(column) || length(dim(column)) > 1) {
    return(column)
  }
  levels <- as_utf8(levels(model))
  values <- as_utf8(as.character(column_values(column, levels)))
  new <- setdiff(values[!is.na(values)], levels)
  fields <- attributes(unname(model))
  if (length(new) > 0) {
    if (!is_labels(column)) {
      warn_of_other_type(name, "numbers", "a factor")
      return(column)
    }
    warn_minnow(
      sprintf("Column `%s` has the level %s, which the search's data lacks.", name, quoted(new[1])),
      "Results for those rows mean little, unless `preprocess` provides for new levels."
    )
    fields <- list(levels = c(levels(model), new), class = class(model))
  }
  `attributes<-`(match(values, c(levels, new)), fields)
}

warn_of_other_type <- function(name, given, wanted) {
  warn_minnow(
    sprintf("Column `%s` is %s, but in the search's data it was %s.", name, given, wanted),
    "Convert it, or `preprocess` may take codes for values."
  )
}
