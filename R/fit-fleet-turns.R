# The calls for models that train side by side are interleaved. A function that they share would mix
# them up if it kept something between calls and acted on it, such as the best loss so far. Such
# models take turns. One that only collects, as in `seen <<- c(seen, epoch)`, holds nobody up.

# `callbacks` has a list for each model.
must_take_turns <- function(callbacks) {
  functions <- unlist(lapply(unname(callbacks[lengths(callbacks) > 0]), functions_in))
  shared <- functions[unique(names(functions)[duplicated(names(functions))])]
  kept <- steering_variables(functions = shared)
  if (length(kept) > 0) {
    message(sprintf(
      "The models train one at a time, since a callback that they share changes `%s` and %s",
      kept[1], "acts on it. To train them together, give each functions of its own in `fit_many()`."
    ))
  }
  length(kept) > 0
}

# Each once, named by its address, since unique() takes closures with one body to be the same.
functions_in <- function(callbacks) {
  fields <- as.list(unlist(lapply(callbacks[needs_r(callbacks)], fields_in)))
  functions <- Filter(function(field) typeof(field) == "closure", fields)
  names(functions) <- vapply(functions, rlang::obj_address, "")
  functions[!duplicated(names(functions))]
}

steers <- function(callbacks) length(callbacks) > 0 && length(steering_variables(callbacks)) > 0

# The outer variables that the functions change, and read other than to change them.
steering_variables <- function(callbacks, functions = functions_in(callbacks)) {
  uses <- mutable_record(changed = NULL, read = NULL)
  for (one in functions) note_uses(body(one), environment(one), NULL, uses)
  intersect(uses$changed, uses$read)
}

# `changing` are the variables whose new values `code` is part of.
note_uses <- function(code, outside, changing, uses) {
  if (is.name(code)) uses$read <- c(uses$read, setdiff(as.character(code), changing))
  if (!is.call(code)) {
    return()
  }
  target <- outer_target(code, outside)
  uses$changed <- c(uses$changed, target)
  parts <- as.list(code)
  if (identical(code[[1]], quote(`$`))) parts <- parts[2]
  for (i in seq_along(parts)) note_uses(parts[[i]], outside, c(changing, target), uses)
}

# The variable that a call changes, by `<<-` or because it is an environment.
outer_target <- function(code, outside) {
  head <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  name <- if (head %in% c("<<-", "<-", "=")) utils::head(all.vars(code[[2]]), 1)
  in_place <- length(name) > 0 && is.call(code[[2]]) && is.environment(get0(name, outside))
  if (head == "<<-" || in_place) name
}
